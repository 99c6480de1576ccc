"""The one rule for what a node would take with it: when it is drained, and when it goes for good."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .eviction import PodOnNode
from .selectors import meets

NO_CONTROLLER, EMPTY_DIR, HOST_PATH, LOCAL_VOLUME = "no_controller", "empty_dir", "host_path", "local_volume"
DO_NOT_EVICT, RUNNING_WORK, CUT_OFF = "do_not_evict", "running_work", "cut_off"
_HOSTNAME, _NAME = "kubernetes.io/hostname", "metadata.name"
# Labels that a new node can have as well. Each storage driver has its own for the zone.
_NOT_OF_ONE_NODE = re.compile(r"(.*[/.-])?(zone|region)(-id)?|(beta\.)?kubernetes\.io/(os|arch)")

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Drain:
    """What kind of drain it is.

    `for_good`: the node does not come back. `automatic`: nobody asked for this node, so a pod's wish to stay counts,
    and so does work that would start again; `is_accelerator` tells those among the extended resources.
    `fenced`: the node's pods are stopped whatever its kubelet does, as when its machine is ended.
    """

    for_good: bool = False
    automatic: bool = False
    fenced: bool = True
    is_accelerator: Callable[[str], bool] = lambda _: False


@dataclass(frozen=True)
class Loss:
    cause: str
    subject: str
    reason: str

    def __str__(self) -> str:
        return f"{self.subject} {self.reason}"


@dataclass(frozen=True)
class LocalVolume:
    """`homes` are the nodes that can have it."""

    claim: str
    homes: frozenset[str]


def losses(
    drain: Drain,
    node: str,
    pods: Iterable[PodOnNode],
    volumes: Iterable[LocalVolume] = (),
    *,
    ready: bool = True,
    leaving: Collection[str] = (),
) -> list[Loss]:
    """`pods` are the node's, and `volumes` may be the whole cluster's. `leaving` are other nodes that go too."""
    found = [loss for pod in pods for loss in pod_losses(drain, pod, ready=ready)]
    return found + [
        Loss(LOCAL_VOLUME, f"the volume of {volume.claim}", "can be on no other node")
        for volume in volumes
        if drain.for_good and node in volume.homes and all(home == node or home in leaving for home in volume.homes)
    ]


def pod_losses(drain: Drain, pod: PodOnNode, *, ready: bool = True) -> list[Loss]:
    """A node that goes while it is not `ready` is not drained: its pods are deleted without being stopped."""
    if ready or not drain.for_good:
        # A borrower has agreed to be ended at any time.
        found = _by_eviction(drain, pod) if pod.is_evictable and not (pod.is_ending or pod.borrows) else ()
        return [Loss(cause, str(pod), reason) for cause, reason in found]
    if not drain.fenced and (pod.owner == "StatefulSet" or pod.has_claims):
        what = "has a volume claim" if pod.has_claims else "belongs to a StatefulSet"
        return [Loss(CUT_OFF, str(pod), f"{what} and may still run there, as the node is not Ready and not reached")]
    return []


def _by_eviction(drain: Drain, pod: PodOnNode) -> Iterator[tuple[str, str]]:
    # K3s's own pods keep only scratch files, and would hold whichever node they land on.
    if not (pod.safe_to_evict or (pod.owner and pod.namespace == "kube-system")):
        if not pod.owner:
            yield NO_CONTROLLER, "has no controller to start it again"
        if pod.local_data:
            yield EMPTY_DIR, "has data in an emptyDir"
        if pod.host_data and drain.for_good:
            yield HOST_PATH, "has data on the node, in a hostPath"
        if drain.automatic and pod.owner == "Job":
            yield RUNNING_WORK, "belongs to a Job, whose work would start again"
        elif drain.automatic and (held := next(filter(drain.is_accelerator, pod.devices), None)):
            yield RUNNING_WORK, f"holds {held}, and its work would start again"
    if drain.automatic and pod.pinned_by:
        yield DO_NOT_EVICT, f"has the annotation {pod.pinned_by}"


def local_volumes(volumes: Iterable[Json], nodes: Iterable[Json], machines: Iterable[str] = ()) -> list[LocalVolume]:
    """The PersistentVolumes that hold someone's data and are tied to some of these Nodes, not just to a zone.

    `machines` count by their names even if they have no Node, since deleting that leaves the data on the disk.
    """
    labels: dict[str, dict[str, str]] = {}
    having: dict[tuple[str, str], list[str]] = defaultdict(list)
    given = {node["metadata"]["name"]: node["metadata"].get("labels") for node in nodes}
    for name in dict.fromkeys((*given, *machines)):
        labels[name] = {_HOSTNAME: name, **(given.get(name) or {}), _NAME: name}
        for label in labels[name].items():
            having[label].append(name)

    def selected(rules: list[Json]) -> Iterator[str]:
        narrow = (
            [name for value in rule["values"] for name in having.get((rule["key"], value), ())]
            for rule in rules
            if rule["operator"] == "In"
        )
        wanted = [(rule["key"], rule["operator"], rule.get("values") or ()) for rule in rules]
        for name in min(narrow, key=len, default=list(labels)):
            if all(meets(labels[name].get(each[0]), each) for each in wanted):
                yield name

    found = []
    for volume in filter(_is_claimed, volumes):
        required = (volume["spec"].get("nodeAffinity") or {}).get("required") or {}
        terms = [
            rules
            for term in required.get("nodeSelectorTerms", ())
            if (rules := [*term.get("matchExpressions", ()), *term.get("matchFields", ())])
        ]
        if all(map(_ties_to_nodes, terms)) and (homes := frozenset(name for each in terms for name in selected(each))):
            claim = volume["spec"]["claimRef"]
            found.append(LocalVolume(f"{claim.get('namespace')}/{claim.get('name')}", homes))
    return found


def _is_claimed(volume: Json) -> bool:
    """One that is retained after its claim was deleted still has data that someone meant to keep."""
    is_released = (volume.get("status") or {}).get("phase") == "Released"
    is_discarded = is_released and volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete"
    return bool(volume["spec"].get("claimRef")) and not is_discarded


def _ties_to_nodes(rules: Iterable[Json]) -> bool:
    return any(not _NOT_OF_ONE_NODE.fullmatch(rule["key"]) for rule in rules)
