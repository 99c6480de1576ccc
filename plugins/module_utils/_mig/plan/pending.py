"""The demand of the pods that wait for GPUs, as far as their projects' grants cover it. No I/O."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._capacity.amounts import GPUS, group_of
from ..._capacity.devices import PRODUCT, Devices, flavor_label, flavors_by_resource
from ..._capacity.ledger import Ledger
from ..._hardware.mig.cards import as_in_mig
from ..._hardware.offers import GPU, MIG
from ..._kube.pod_requests import requests_of
from ..._kube.pods import condition
from ..._kube.tenancy import is_borrower

PENDING = "pending"
Pod = Mapping[str, Any]


@dataclass
class Pending:
    """`held` is by the pods that run in the pool. `passed_over` names the waiting pods that are not served, by why."""

    held: Counter[str] = field(default_factory=Counter)
    awaited: Counter[str] = field(default_factory=Counter)
    passed_over: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def demand(self, present: Mapping[str, int]) -> dict[str, int]:
        """What is held stays, so that a pod which a new layout stops can start again."""
        kept = Counter({flavor: min(count, present.get(flavor, 0)) for flavor, count in self.held.items()})
        return dict(kept + self.awaited) if self.awaited else {}


def pending_in(pods: Iterable[Pod], ledger: Ledger, devices: Devices, possible: Collection[str]) -> Pending:
    """The oldest pods are served first. On a cluster with no projects there are no grants to keep to."""
    found, waiting = Pending(), []
    left = {project: Counter(group_of(quota.amounts, GPUS)) for project, quota in ledger.quotas.items()}
    for pod in pods:
        if is_borrower(pod) or not (asked := _gpus_asked(pod)):
            continue
        if node := devices.by_name.get(pod["spec"].get("nodeName")):
            flavors = flavors_by_resource(node)
            held = {flavors[name]: count for name, count in asked.items() if name in flavors}
            left.get(pod["metadata"]["namespace"], Counter()).subtract(held)
            found.held.update(held if node["name"] in ledger.pool else {})
        elif condition(pod, "PodScheduled").get("reason") == "Unschedulable":
            waiting.append(pod)
    for pod in sorted(waiting, key=lambda pod: (pod["metadata"]["creationTimestamp"], _name(pod))):
        grant = left.get(pod["metadata"]["namespace"])
        if grant is None and ledger.quotas:
            found.passed_over["are in no project"].append(_name(pod))
        elif (wanted := _flavors(pod, possible, None)) is None:
            found.passed_over["ask for what no card of the pool can offer"].append(_name(pod))
        elif grant is not None and (wanted := _flavors(pod, possible, grant)) is None:
            found.passed_over["ask for more than their projects are granted"].append(_name(pod))
        else:
            found.awaited.update(wanted)
            (grant or Counter()).subtract(wanted)
    return found


def _gpus_asked(pod: Pod) -> dict[str, int]:
    return {name: count for name, count in requests_of(pod).items() if count and (name == GPU or name.startswith(MIG))}


def _flavors(pod: Pod, possible: Collection[str], grant: Mapping[str, int] | None) -> dict[str, int] | None:
    """One for each resource that it asks for, or None."""
    selector, wanted = pod["spec"].get("nodeSelector") or {}, {}
    for resource, count in _gpus_asked(pod).items():
        fitting = (flavor for flavor in sorted(possible) if _serves(flavor, resource, selector))
        if not (flavor := next((it for it in fitting if grant is None or grant.get(it, 0) >= count), None)):
            return None
        wanted[flavor] = count
    return wanted


def _serves(flavor: str, resource: str, selector: Mapping[str, str]) -> bool:
    product, _, profile = flavor.partition("/")
    key, value = flavor_label(resource, flavor)
    if key in selector:
        return selector[key] == value
    # Under the strategy `single` a slice is nvidia.com/gpu, and its profile is in the product's label.
    named, _, in_label = selector.get(PRODUCT, product).partition("-MIG-")
    return named == product and profile == as_in_mig(in_label if resource == GPU else resource.removeprefix(MIG))


def _name(pod: Pod) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
