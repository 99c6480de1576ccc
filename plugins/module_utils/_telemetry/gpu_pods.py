"""The pods that ask for GPUs: which flavor they hold, and from when to when."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from .._base.dig import dig, text_at
from .._hardware.model import DiscoveredNode
from .._hardware.shares import card_share
from .._kube.pod_requests import is_finished
from .._kube.tenancy import is_borrower
from .resources import GPU_KINDS, kind_of

NodeOffers = Mapping[str, Mapping[str, Sequence[Any]]]
"""By node and resource, the flavor and one device's share of a card. It is stored, so the pair may be a list."""


@dataclass(frozen=True)
class GpuPod:
    """Times are in seconds. `end` is None while it holds its devices, or waits for them."""

    uid: str
    namespace: str
    name: str
    node: str | None
    requests: Mapping[str, int]
    borrows: bool
    start: float
    end: float | None


def gpu_pod(pod: Mapping[str, Any], requests: Mapping[str, int], *, deleted: bool = False) -> GpuPod | None:
    gpus = {name: count for name, count in requests.items() if kind_of(name) in GPU_KINDS}
    if not gpus:
        return None
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status") or {}
    changes = {each["type"]: each.get("lastTransitionTime") for each in status.get("conditions") or ()}
    start = _latest([changes.get("PodScheduled") or metadata.get("creationTimestamp")]) or 0
    end = None
    if is_finished(pod):
        states = (each for key in ("initContainerStatuses", "containerStatuses") for each in status.get(key) or ())
        ends = (text_at(each, "state", "terminated", "finishedAt") for each in states)
        # A pod that the kubelet refused or lost has no container that ended.
        end = _latest(ends) or _latest(changes.values()) or start
    elif deleted:
        end = _latest([metadata.get("deletionTimestamp")]) or start
    return GpuPod(
        uid=metadata["uid"],
        namespace=metadata["namespace"],
        name=metadata["name"],
        node=spec.get("nodeName"),
        requests=gpus,
        borrows=is_borrower(pod),
        start=start,
        end=end,
    )


def offers_of(nodes: Iterable[DiscoveredNode]) -> NodeOffers:
    """Of two flavors under one name, the first is the one that the labels describe."""
    return {
        node["name"]: {each["resource"]: [each["flavor"], card_share(node, each)] for each in reversed(node["flavors"])}
        for node in nodes
        if node["flavors"]
    }


def held_as(pod: GpuPod, resource: str, *offers: NodeOffers) -> tuple[str, float | None]:
    """By the first of `offers` that knows. If none does, as of a node that has gone, the resource stands for it."""
    flavor, share = next(filter(None, (dig(each, pod.node or "", resource) for each in offers)), (resource, None))
    return flavor, share


def _latest(times: Iterable[str | None]) -> float | None:
    return max((datetime.fromisoformat(each).timestamp() for each in times if each), default=None)
