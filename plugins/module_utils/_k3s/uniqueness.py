"""What no two nodes of a cluster may share. Cloned images have one hostname, and twin networks one address."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from .._base.findings import Finding
from .config import Config

_REMEDIES = {"node-name": "Give each its own k3s_node_name.", "node-ip": "Give each its own address, or k3s_node_ip."}
_MOST_NAMED = 5


def check(configs: Mapping[str, Config], joined: Collection[str], lead: str) -> dict[str, list[Finding]]:
    """Findings by host. The leading server keeps what it has, and so does a node that has joined, against new ones."""
    holders = defaultdict(list)
    for host, config in configs.items():
        for key, values in (("node-name", [config.get("node-name")]), ("node-ip", config.get("node-ip", []))):
            for value in filter(None, dict.fromkeys(values)):
                holders[key, value.lower()].append(host)
    findings = defaultdict(list)
    for (key, value), hosts in holders.items():
        members = [host for host in hosts if host in joined]
        keeper = lead if lead in hosts else members[0] if len(members) == 1 else None
        more = f" and {len(hosts) - _MOST_NAMED} more" * (len(hosts) > _MOST_NAMED)
        problem = f"{', '.join(hosts[:_MOST_NAMED])}{more} have the same {key}, {value}"
        for host in hosts:
            # Nodes behind NAT can run with one address, but never with one name.
            blocking = key == "node-name" or host not in joined
            if host != keeper and len(hosts) > 1:
                findings[host].append(Finding("nodes", problem, _REMEDIES[key], blocking, "conflict"))
    return findings
