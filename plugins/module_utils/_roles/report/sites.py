"""The rows of sites: the devices that the store has for each, against the Nodes that its cluster has."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..._base.names import registered_name, some_of
from ..._hardware.model import DiscoveredNode
from ..._providers.devices.model import GATEWAY, Device
from .facts import Facts, Providers, Source

SITE_LABEL, _REGION = "accelfleet.io/site", "topology.kubernetes.io/region"


def site_rows(providers: Providers, fleet: Sequence[Facts]) -> Iterator[Source]:
    """A site that only files describe is known by its Nodes' label. One with several clusters has a row for each."""
    clusters = {facts.cluster["name"]: facts for facts in fleet}
    profiles = {each["name"]: each for each in providers.profiles}
    nodes: dict[tuple[str, str], list[DiscoveredNode]] = defaultdict(list)
    devices: dict[tuple[str, str], list[Device]] = defaultdict(list)
    # A cluster that was registered by hand may have another name than its devices know it by.
    homes = {(node["name"], node["internal_ip"]): name for name, facts in clusters.items() for node in facts.nodes}
    sites = {}
    for device in providers.devices:
        cluster = homes.get((device.name, device.private_ip), registered_name(device.cluster_name))
        if providers.whole or cluster in clusters:
            devices[device.provider, cluster].append(device)
            sites[cluster, device.name] = device.provider
    for name, facts in clusters.items():
        for node in facts.nodes:
            if site := sites.get((name, node["name"])) or node["labels"].get(SITE_LABEL):
                nodes[site, name].append(node)
    for site, cluster in sorted({*nodes, *devices}):
        own, declared, profile = nodes[site, cluster], devices[site, cluster], profiles.get(site)
        absent = sorted({each.name for each in declared} - {node["name"] for node in own})
        ready, reason = _readiness(clusters.get(cluster), own, absent)
        yield {
            "site": site,
            "cluster": cluster,
            "platform": profile and profile["platform"],
            "region": profile["region"] if profile else own[0]["labels"].get(_REGION) if own else None,
            "gateways": [each.name for each in declared if each.type == GATEWAY],
            "devices": len(declared) or None,
            "nodes": len(own),
            "nodes_ready": None if ready is None else sum(node["ready"] for node in own),
            "gpu_cards": sum(node["gpu_cards"] or 0 for node in own),
            "ready": ready,
            "reason": reason,
        }


def _readiness(facts: Facts | None, nodes: Sequence[DiscoveredNode], absent: Sequence[str]) -> tuple[bool | None, str]:
    if not facts:
        return None, "Its cluster is not registered. Run the onboard playbook."
    if facts.live.nodes is None:
        return None, "Its cluster does not answer." if facts.live.failure else "Its cluster was not read."
    lacking = {"Not ready": [node["name"] for node in nodes if not node["ready"]], "Not onboarded": absent}
    reason = " ".join(f"{what}: {some_of(names)}." for what, names in lacking.items() if names)
    return not reason, reason
