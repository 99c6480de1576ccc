"""Which nodes a removal means, and whether their devices allow it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from ..._base.findings import Finding
from ..._base.names import is_subdomain, shown, suggestion
from ..._input.variables import invalid, items
from ..._k3s.servers import States, check_rotation
from ..site.targets import Member
from .devices import Device

MAX_NAMES = 1000


@dataclass(frozen=True)
class Request:
    findings: list[Finding] = field(default_factory=list)
    cluster: str = ""
    # By Node, its host, or None if the inventory has none.
    targets: dict[str, str | None] = field(default_factory=dict)
    leaving: list[str] = field(default_factory=list)
    # The hosts to read.
    involved: list[str] = field(default_factory=list)
    gateways: dict[str, list[str]] = field(default_factory=dict)
    # The rest is known once they are read: the leaving hosts that answered, whether each server is healthy, by its
    # Node, and the address in the config of each host that stays.
    reached: list[str] = field(default_factory=list)
    healthy: dict[str, bool] = field(default_factory=dict)
    joined_through: dict[str, str | None] = field(default_factory=dict)


def gateways_in_use(hosts: Sequence[Member], leaving: Collection[str]) -> dict[str, list[str]]:
    """Of the hosts that leave, those through which others that stay are reached, each with these."""
    gateways: dict[str, list[str]] = {}
    for each in hosts:
        if each.gateway and each.gateway in leaving and each.host not in leaving:
            gateways.setdefault(each.gateway, []).append(each.host)
    return gateways


def read_request(names: Any, cluster: Any, hosts: Sequence[Member], play: Collection[str]) -> Request:
    typed = names_in(names)
    if not 0 < len(typed) <= MAX_NAMES:
        problem = f"has more than {MAX_NAMES:,} names" if typed else "is not set"
        return _refusal(problem, "Name the hosts or Nodes to remove, as in -e remove_nodes_names=edge-3,edge-4.")
    chosen = _cluster(typed, str(cluster or "").strip(), hosts, play)
    if isinstance(chosen, Finding):
        return Request([chosen])
    own = [each for each in hosts if each.cluster == chosen]
    by_name = {**{each.node: each for each in own}, **{each.host.lower(): each for each in own}}
    elsewhere = {each.host.lower(): each.cluster for each in hosts}
    for name in (name for name in typed if name not in by_name):
        if name in elsewhere:
            return _refusal(f"holds {name}, of the cluster {elsewhere[name]}", "Remove from one cluster at a time.")
        if not is_subdomain(name):
            return _refusal(f"holds {shown(name)}, which is no host and cannot name a Node", suggestion(name, by_name))
    targets = {each.node if (each := by_name.get(name)) else name: each.host if each else None for name in typed}
    leaving = [host for host in targets.values() if host]
    if outside := [host for host in leaving if host not in play]:
        return _refusal(f"holds {outside[0]}, which --limit leaves out", "Run without --limit.")
    servers = {each.host for each in own if each.role == "server"}
    if servers.issubset(leaving):
        remedy = f"To end the whole cluster, run the playbook reset with -e reset_confirm={chosen}."
        return Request([Finding("servers", f"{chosen} would lose its last server", remedy)])
    # Any host's config may lead to a server that goes, and a name outside the inventory may be a server's.
    everyone = any(not host or host in servers for host in targets.values())
    needed = servers.union(leaving)
    involved = [each.host for each in own if each.host in play and (everyone or each.host in needed)]
    return Request([], chosen, targets, leaving, involved, gateways_in_use(hosts, leaving))


def resolve(names: Any, cluster: str, hosts: Sequence[Member], play: Collection[str], states: States) -> Request:
    """The request again, once the devices have said what their Nodes are called: an adopted one kept its own name."""
    configs = {host: k3s["config"] for host, k3s in states.items() if k3s}
    hosts = [
        replace(each, node=str(configs.get(each.host, {}).get("node-name") or each.node).lower()) for each in hosts
    ]
    request = read_request(names, cluster, hosts, play)
    servers = [each for each in hosts if each.role == "server" and each.cluster == cluster]
    return replace(
        request,
        reached=[host for host in request.leaving if host in configs],
        healthy={each.node: bool((states.get(each.host) or {}).get("healthy")) for each in servers},
        joined_through={
            host: urlsplit(config.get("server") or "").hostname
            for host, config in configs.items()
            if host not in request.leaving
        },
    )


def check_devices(server: str, leaving: Sequence[Device], states: States, force: bool) -> list[Finding]:
    """`server` is the best of those that stay."""
    staying = states[server]
    if not (staying and staying["healthy"]) or any(each.host == server for each in leaving):
        remedy = "Mend one, or bring the cluster back with the playbook restore. reset ends it."
        return [Finding("servers", "none of those that are to stay is healthy", remedy, code="unreachable")]
    findings = []
    for device in leaving:
        host, k3s = device.host, states[device.host]
        if not k3s:
            if device.unread and device.state != "unreachable":
                findings.append(Finding(host, device.unread["msg"], "", code=device.unread["code"]))
        elif units := [path for path in k3s["foreign_files"] if path.endswith(".service")]:
            remedy = "Adopt the cluster with onboard first."
            findings.append(Finding(host, f"{units[0]} came from another installer", remedy, code="conflict"))
        elif k3s["ca_hash"] not in (None, staying["ca_hash"]) and not force:
            remedy = "Correct the inventory, or set remove_nodes_force to uninstall it all the same."
            findings.append(Finding(host, f"it belongs to another cluster than {server}", remedy, code="conflict"))
        elif not force:
            # Its journal would go with it. Any other server may leave, since a dead one holds the rotation up.
            findings += check_rotation({host: k3s})
    return findings


def names_in(value: Any) -> list[str]:
    parts = (part.strip("\ufeff'\"").lower() for item in items(value) for part in item.split(";"))
    return list(dict.fromkeys(filter(None, parts)))


def _cluster(typed: Sequence[str], given: str, hosts: Sequence[Member], play: Collection[str]) -> str | Finding:
    in_play = sorted({each.cluster for each in hosts if each.host in play})
    if given:
        named = [name for name in in_play if name == given] or [
            name for name in in_play if name.lower() == given.lower()
        ]
        return named[0] if named else invalid("remove_nodes_cluster", f"is {shown(given)}", suggestion(given, in_play))
    wanted = set(typed)
    possible = sorted({each.cluster for each in hosts if wanted & {each.host.lower(), each.node}}) or in_play
    if len(possible) > 1:
        problem = f"may mean nodes of {' or '.join(possible[:10])}"
        return invalid("remove_nodes_names", problem, "Remove from one at a time, and name it in remove_nodes_cluster.")
    return possible[0]


def _refusal(problem: str, remedy: str) -> Request:
    return Request([invalid("remove_nodes_names", problem, remedy)])
