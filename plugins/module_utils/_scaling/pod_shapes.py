"""Pods as the API gives them, cut down to what a plan needs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

from .._base.dig import dig
from .._kube.eviction import PodOnNode, pod_on_node
from .._kube.pod_requests import requests_of
from .._kube.pods import condition
from .._kube.tenancy import is_borrower
from .disruption import kept_by_pod
from .matching import equalities, expressions, label_selector, selects
from .model import HOSTNAME, NODE_NAME, PODS, Pod, Rules, Selector, Shape, Toleration, Why

Json = Mapping[str, Any]
Value = TypeVar("Value", bound=Hashable)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ANTI_AFFINITY = "pod anti-affinity"
_VOLUMES_WITH_A_PLACE = {
    *("persistentVolumeClaim", "ephemeral", "awsElasticBlockStore", "azureDisk", "cinder", "gcePersistentDisk"),
    *("iscsi", "rbd", "vsphereVolume"),
}
# The scheduler says these before it looks at any node.
_NO_VOLUME = re.compile(
    r'persistentvolumeclaim "[^"]+" (not found|is being deleted)|unbound immediate PersistentVolumeClaims'
)


class _AntiAffinity(NamedTuple):
    """A term of required anti-affinity. With no `namespaces`, it may reach any."""

    namespaces: tuple[str, ...]
    selector: Selector
    topology: str


def read_pods(pods: Iterable[Json]) -> list[Pod]:
    """Pods that are alike share their parts, so that a large cluster fits in memory."""
    seen: dict[Hashable, Hashable] = {}

    def shared(value: Value) -> Value:
        return cast(Value, seen.setdefault((type(value), value), value))

    read, anti_affinities = [], []
    for pod in pods:
        metadata, spec = pod["metadata"], pod["spec"]
        nominee = None if spec.get("nodeName") else dig(pod, "status", "nominatedNodeName")
        owner: Any = next((each for each in metadata.get("ownerReferences", ()) if each.get("controller")), {})
        found = pod_on_node(pod)
        # It gives way to any other pod, so its room is as good as free.
        if found.borrows and found.is_evictable and (found.node or nominee):
            continue
        read.append(
            Pod(
                metadata["namespace"],
                metadata["name"],
                shared(shape_of(pod)),
                node=spec.get("nodeName") or nominee or "",
                labels=shared(tuple(sorted(metadata.get("labels", {}).items()))),
                nominated=bool(nominee),
                is_fixture=not found.is_evictable or found.is_ending,
                daemon_set=owner.get("uid") if owner.get("kind") == "DaemonSet" else None,
                not_modelled=tuple(_not_modelled(spec)),
                unhelped=_unhelped(pod),
                stays=shared(kept_by_pod(found)),
                may_move=_may_move(found),
            )
        )
        anti_affinities.append(shared(_anti_affinities(metadata["namespace"], spec)))
    return _kept_apart(read, anti_affinities)


def shape_of(pod: Json) -> Shape:
    """Of a pod, or of a template for pods."""
    spec = pod["spec"]
    requests = {name: amount for name, amount in requests_of(pod).items() if amount > 0} | {PODS: 1}
    return Shape(tuple(sorted(requests.items())), _rules(spec), frozenset(_host_ports(spec)), spec.get("priority", 0))


def _rules(spec: Json) -> Rules:
    terms = dig(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    tolerations = (
        Toleration(
            each.get("key", ""),
            None if each.get("operator") == "Exists" else each.get("value", ""),
            each.get("effect", ""),
        )
        for each in spec.get("tolerations", ())
    )
    affinity = None if terms is None else tuple(map(_node_term, terms))
    return Rules(equalities(spec.get("nodeSelector")), affinity, tuple(tolerations))


def _node_term(term: Json) -> Selector:
    fields = (each._replace(key=NODE_NAME) for each in expressions(term.get("matchFields")))
    return (*expressions(term.get("matchExpressions")), *fields)


def _host_ports(spec: Json) -> Iterator[str]:
    """Whatever the address: two pods that use one port on different addresses are kept apart needlessly."""
    sidecars = (each for each in spec.get("initContainers", ()) if each.get("restartPolicy") == "Always")
    for container in (*spec.get("containers", ()), *sidecars):
        for port in container.get("ports", ()):
            if number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")):
                yield f"port {number}/{port.get('protocol', 'TCP')}"


def _not_modelled(spec: Json) -> Iterator[str]:
    if dig(spec, "affinity", "podAffinity", _REQUIRED):
        yield "pod affinity"
    if any(each.get("whenUnsatisfiable") != "ScheduleAnyway" for each in spec.get("topologySpreadConstraints", ())):
        yield "topology spread"
    if any(_VOLUMES_WITH_A_PLACE & volume.keys() for volume in spec.get("volumes", ())):
        yield "volume topology"
    if spec.get("resourceClaims"):
        yield "resource claims"
    if spec.get("schedulingGates"):
        yield "scheduling gates"
    if _other_scheduler(spec):
        yield "another scheduler"


def _other_scheduler(spec: Json) -> bool:
    return bool(spec.get("schedulerName", "default-scheduler") != "default-scheduler")


def _unhelped(pod: Json) -> Why | None:
    spec = pod["spec"]
    if is_borrower(pod):
        return Why("borrows", "It borrows, so it gets only a card that is idle. Nothing is bought for it.")
    if spec.get("schedulingGates"):
        return Why("gated", "It has scheduling gates, so no node would get it. It is planned once they are lifted.")
    if _other_scheduler(spec):
        return Why("other_scheduler", f"It waits for the scheduler {spec['schedulerName']}, whose rules are unknown.")
    if spec.get("resourceClaims"):
        return Why("not_modelled", "It has resource claims, and no catalog says which machines could serve them.")
    if any(term.get("topologyKey") == HOSTNAME for term in dig(spec, "affinity", "podAffinity", _REQUIRED) or ()):
        return Why("not_modelled", "Its pod affinity asks for a node with certain pods, and a new node has none.")
    is_waiting = not spec.get("nodeName") and pod.get("status")
    if is_waiting and (said := _NO_VOLUME.search(condition(pod, "PodScheduled").get("message", ""))):
        return Why("no_volume", f"It waits for a volume, which no machine would bring: {said[0]}.")
    return None


def _may_move(pod: PodOnNode) -> bool:
    """K3s's CoreDNS has a topology spread, and would keep for good whichever node it lands on."""
    return pod.safe_to_evict or (pod.namespace == "kube-system" and not pod.has_claims)


def _anti_affinities(namespace: str, spec: Json) -> frozenset[_AntiAffinity]:
    return frozenset(
        _AntiAffinity(
            () if "namespaceSelector" in term else tuple(sorted(term.get("namespaces") or [namespace])),
            label_selector(term["labelSelector"]),
            term.get("topologyKey", ""),
        )
        for term in dig(spec, "affinity", "podAntiAffinity", _REQUIRED) or ()
        if "labelSelector" in term
    )


def _kept_apart(pods: list[Pod], anti_affinities: list[frozenset[_AntiAffinity]]) -> list[Pod]:
    """A term by host name is a claim, if the pods that have it are those that it selects. No other is modelled."""
    holders: dict[_AntiAffinity, set[int]] = defaultdict(set)
    for index, own in enumerate(anti_affinities):
        for anti_affinity in own:
            holders[anti_affinity].add(index)
    by_label: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, pod in enumerate(pods if holders else ()):
        for label in pod.labels:
            by_label[label].append(index)
    for anti_affinity, having in holders.items():
        narrow = [
            [by_label[key, v] for v in values] for key, operator, values in anti_affinity.selector if operator == "In"
        ]
        likely = min(narrow, key=lambda lists: sum(map(len, lists)), default=[range(len(pods))])
        selected = {index for indexes in likely for index in indexes if _is_selected(pods[index], anti_affinity)}
        by_host = anti_affinity.topology == HOSTNAME and anti_affinity.namespaces
        is_exact = by_host and having == selected
        for index in having | selected:
            pod = pods[index]
            if by_host and index in having and index in selected:
                pod = replace(pod, shape=pod.shape._replace(claims=pod.shape.claims | {repr(anti_affinity)}))
            if not is_exact and _ANTI_AFFINITY not in pod.not_modelled:
                pod = replace(pod, not_modelled=(*pod.not_modelled, _ANTI_AFFINITY))
            pods[index] = pod
    return pods


def _is_selected(pod: Pod, anti_affinity: _AntiAffinity) -> bool:
    reached = not anti_affinity.namespaces or pod.namespace in anti_affinity.namespaces
    return reached and selects(anti_affinity.selector, dict(pod.labels))
