"""An exporter that names no pod for a GPU has not shown it to be free. What the node's pods ask for is the check."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from .._hardware.mig.cards import as_in_mig
from .._hardware.model import DiscoveredNode
from .._hardware.offers import GPU, MIG, RENAMED
from .._kube.client import Client
from .._kube.pod_requests import requests_of
from .exporters import Answer
from .gpus import allocation
from .model import (
    Gpu,
    Unattributed,
    Workload,
)

Demand = Mapping[str, Counter[str]]
"""By node, what its running pods ask for."""


def read_demand(client: Client, answers: Iterable[Answer]) -> Demand:
    """Only of the nodes that have a GPU with no pod."""

    def of_node(name: str) -> Counter[str]:
        # Version 0 is answered from the API server's cache, which has the pods by node.
        found = client.get(
            "/api/v1/pods", fieldSelector=f"spec.nodeName={name},status.phase=Running", resourceVersion=0
        )
        return sum((Counter(requests_of(pod)) for pod in found["items"]), Counter())

    names = {each.exporter.node for each in answers if each.exporter.node and not all(it.pods for it in each.devices)}
    with ThreadPoolExecutor(client.connections) as threads:
        return dict(zip(names, threads.map(of_node, names), strict=True))


def demand_of(workloads: Iterable[Workload]) -> Demand:
    demand: dict[str, Counter[str]] = defaultdict(Counter)
    for workload in workloads:
        if workload["node"] and workload["status"] in ("Running", "Terminating"):
            demand[workload["node"]].update({each["resource"]: each["count"] for each in workload["requests"]})
    return demand


def reconcile(
    gpus: Iterable[Gpu], demand: Demand, nodes: Sequence[DiscoveredNode], idle_below: float
) -> list[Unattributed]:
    """Corrects the GPUs that only look free, and returns where that was needed."""
    on_node = defaultdict(list)
    for gpu in gpus:
        if gpu["node"]:
            on_node[gpu["node"]].append(gpu)
    flavors = {node["name"]: node["flavors"] for node in nodes}
    found: list[Unattributed] = []
    for node, own in on_node.items():
        for resource, asked, kind in _by_kind(own, demand.get(node, {})):
            unnamed = [gpu for gpu in kind if not gpu["pods"]]
            named = len(kind) - len(unnamed)
            is_shared = resource.endswith(RENAMED) or asked > len(kind) or any(gpu["shared"] for gpu in kind)
            # Of the pods that share a GPU only one is named, so there the counts cannot be compared.
            if not unnamed or named >= (1 if is_shared else asked):
                continue
            shares = next((each["total"] for each in flavors.get(node, ()) if each["resource"] == resource), 0)
            are_all_held = len(kind) == 1 or (len(kind) < shares <= asked if is_shared else asked == len(kind))
            for gpu in unnamed:
                corrected = allocation(are_all_held or None, gpu["utilization_percent"], idle_below)
                gpu["allocated"], gpu["idle"] = corrected["allocated"], corrected["idle"]
            found.append({"node": node, "resource": resource, "requested": asked, "attributed": named})
    return found


def in_words(case: Unattributed) -> str:
    return (
        f"running pods ask for {case['requested']} {case['resource']}, "
        f"but the exporter names a pod for {case['attributed']}"
    )


def _by_kind(gpus: Sequence[Gpu], requests: Mapping[str, int]) -> Iterator[tuple[str, int, list[Gpu]]]:
    """By the resource's name alone, since the node may have been carved since it was discovered."""
    kinds: dict[str | None, tuple[str, int]] = {}
    for resource, count in sorted(requests.items()):
        name = resource.removesuffix(RENAMED)
        if name == GPU or name.startswith(MIG):
            profile = None if name == GPU else _plain(as_in_mig(name.removeprefix(MIG)))
            first, asked = kinds.get(profile, (resource, 0))
            kinds[profile] = first, asked + count
    slices = [gpu for gpu in gpus if gpu["is_slice"]]
    for profile, (resource, asked) in kinds.items():
        if profile:
            yield resource, asked, [gpu for gpu in slices if _plain(gpu["profile"] or profile) == profile]
        else:
            # Under the strategy single, the slices have the name of a card.
            yield resource, asked, [gpu for gpu in gpus if not gpu["is_slice"]] or slices


def _plain(profile: str) -> str:
    """DCGM cannot tell 1g.10gb+me from 1g.10gb."""
    return profile.partition("gb")[0]
