"""A GPU is free only if a pod could get it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from .._hardware.dra import DRA
from .._hardware.model import DiscoveredNode
from .._hardware.offers import GPU, MIG
from .._hardware.shares import profile_of, replicas_of
from .allocation import Demand, plain_profile
from .model import Gpu, Workload


def is_schedulable(node: DiscoveredNode) -> bool:
    return node["ready"] and not node["cordoned"]


def mark_free(gpus: Iterable[Gpu], demand: Demand, nodes: Sequence[DiscoveredNode]) -> None:
    """Where fewer are free than look it, the node does not say which, so each is unknown."""
    kinds: dict[tuple[str | None, str | None], list[Gpu]] = defaultdict(list)
    for gpu in gpus:
        gpu["free"] = False if gpu["allocated"] or gpu["fault"] else None
        kinds[gpu["node"], plain_profile(gpu["profile"] or "unknown") if gpu["is_slice"] else None].append(gpu)
    by_name: dict[str | None, DiscoveredNode] = {node["name"]: node for node in nodes}
    for (name, profile), kind in kinds.items():
        unheld = [gpu for gpu in kind if gpu["free"] is None]
        room = _room(by_name[name], profile, kind, demand.get(name or "", ())) if name in by_name else None
        for gpu in unheld:
            if room is not None and room <= 0:
                gpu["free"] = False
            elif room is not None and room >= len(unheld) and gpu["allocated"] is False:
                gpu["free"] = True


def _room(node: DiscoveredNode, profile: str | None, kind: Sequence[Gpu], pods: Sequence[Workload]) -> int | None:
    """For how many more cards, or slices of that profile, the scheduler has room. None if that is not known."""
    if not is_schedulable(node):
        return 0
    held = sum(gpu["allocated"] is True for gpu in kind)
    if way := node.get("offered_through"):
        named = {(pod["namespace"], pod["pod"]) for gpu in kind for pod in gpu["pods"]}
        are_named = all((pod["namespace"], pod["pod"]) in named for pod in pods if pod["claims"])
        return len(kind) - held if way == DRA and are_named else None
    if profile == "unknown":
        return None
    asked: Counter[str] = Counter()
    for pod in pods:
        asked.update({each["resource"]: each["count"] for each in pod["requests"]})
    offered = taken = 0
    for offer in node["flavors"]:
        own = profile_of(offer["flavor"])
        if offer["resource"].startswith((GPU, MIG)) and (own and plain_profile(own)) == profile:
            replicas = replicas_of(node, offer) or max(offer["total"] // len(kind), 1)
            offered += offer["allocatable"] // replicas
            # A pod that is bound and has not started is named by no exporter yet.
            taken += -(-asked.pop(offer["resource"], 0) // replicas)
    return offered - max(held, taken)
