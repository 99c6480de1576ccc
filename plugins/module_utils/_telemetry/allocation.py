"""An exporter that names no pod for a GPU has not shown it to be free. What the node's pods ask for is the check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .._hardware.mig.cards import as_in_mig
from .._hardware.model import DiscoveredNode
from .._hardware.offers import GPU, MIG, RENAMED
from .dcgm import PodName
from .gpus import allocation
from .model import Gpu, Unattributed, Workload

Demand = Mapping[str, Sequence[Workload]]
"""By node, the pods that are bound to it."""


@dataclass
class _Kind:
    """A node's whole cards, or its slices of one profile, with what its running pods ask of them."""

    resource: str
    gpus: Sequence[Gpu]
    asked: int = 0
    pods: list[PodName] = field(default_factory=list)


def demand_of(workloads: Iterable[Workload]) -> Demand:
    demand = defaultdict(list)
    for workload in workloads:
        if workload["node"]:
            demand[workload["node"]].append(workload)
    return demand


def reconcile(
    gpus: Iterable[Gpu], demand: Demand, nodes: Sequence[DiscoveredNode], idle_below: float
) -> list[Unattributed]:
    """Corrects the GPUs that only look free, or like one namespace's, and returns where that was needed."""
    on_node = defaultdict(list)
    for gpu in gpus:
        if gpu["node"]:
            on_node[gpu["node"]].append(gpu)
    flavors = {node["name"]: node["flavors"] for node in nodes}
    found: list[Unattributed] = []
    for node, own in on_node.items():
        for kind in _kinds(own, demand.get(node, ())):
            offered = next((each["total"] for each in flavors.get(node, ()) if each["resource"] == kind.resource), 0)
            named = sum(bool(gpu["pods"]) for gpu in kind.gpus)
            is_short = _correct_unnamed(kind, named, offered, idle_below)
            if (unnamed := _note_sharers(kind)) or is_short:
                found.append(
                    Unattributed(
                        node=node, resource=kind.resource, requested=kind.asked, attributed=named, namespaces=unnamed
                    )
                )
    return found


def in_words(case: Unattributed) -> str:
    if case["namespaces"]:
        return f"pods of {', '.join(case['namespaces'])} share {case['resource']}, but the exporter names none of them"
    return (
        f"running pods ask for {case['requested']} {case['resource']}, "
        f"but the exporter names a pod for {case['attributed']}"
    )


def plain_profile(profile: str) -> str:
    """DCGM cannot tell 1g.10gb+me from 1g.10gb."""
    return profile.partition("gb")[0]


def _correct_unnamed(kind: _Kind, named: int, offered: int, idle_below: float) -> bool:
    count, asked = len(kind.gpus), kind.asked
    is_shared = kind.resource.endswith(RENAMED) or asked > count or any(gpu["shared"] for gpu in kind.gpus)
    # Of the pods that share a GPU only one is named, so there the counts cannot be compared.
    if named == count or named >= (1 if is_shared else asked):
        return False
    are_all_held = count == 1 or (count < offered <= asked if is_shared else asked == count)
    for gpu in kind.gpus:
        if not gpu["pods"]:
            corrected = allocation(are_all_held or None, gpu["utilization_percent"], idle_below)
            gpu["allocated"], gpu["idle"] = corrected["allocated"], corrected["idle"]
    return True


def _note_sharers(kind: _Kind) -> list[str]:
    """Unless the exporter measures each pod, any that asks for a share may be on any GPU. Returns who is not named."""
    shared = [gpu for gpu in kind.gpus if gpu["shared"] and gpu["pods"]]
    named = {(pod["namespace"], pod["pod"]) for gpu in shared for pod in gpu["pods"]}
    asking = {namespace for namespace, _ in kind.pods}
    unmeasured = [gpu for gpu in shared if all(pod["vram_used_mib"] is None for pod in gpu["pods"])]
    for gpu in unmeasured:
        gpu["namespaces"] = sorted({*gpu["namespaces"], *asking})
        if len(kind.gpus) == 1:
            gpu["pods"] += [
                {"namespace": namespace, "pod": pod, "utilization_percent": None, "vram_used_mib": None}
                for namespace, pod in sorted(set(kind.pods) - named)
            ]
    return sorted(asking - {namespace for namespace, _ in named}) if unmeasured else []


def _kinds(gpus: Sequence[Gpu], pods: Iterable[Workload]) -> Iterator[_Kind]:
    """By the resource's name alone, since the node may be in the middle of a change."""
    kinds: dict[str | None, _Kind] = {}
    for pod in pods:
        for request in pod["requests"] if pod["status"] in ("Running", "Terminating") else ():
            name = request["resource"].removesuffix(RENAMED)
            if name == GPU or name.startswith(MIG):
                profile = None if name == GPU else plain_profile(as_in_mig(name.removeprefix(MIG)))
                if profile not in kinds:
                    kinds[profile] = _Kind(request["resource"], _of_profile(gpus, profile))
                kinds[profile].asked += request["count"]
                kinds[profile].pods.append((pod["namespace"], pod["pod"]))
    yield from sorted(kinds.values(), key=lambda kind: kind.resource)


def _of_profile(gpus: Sequence[Gpu], profile: str | None) -> list[Gpu]:
    slices = [gpu for gpu in gpus if gpu["is_slice"]]
    if profile:
        return [gpu for gpu in slices if plain_profile(gpu["profile"] or profile) == profile]
    # Under the strategy single, the slices have the name of a card.
    return [gpu for gpu in gpus if not gpu["is_slice"]] or slices
