"""Who holds and awaits which GPUs now, and which pods break a grant. It takes the pods one at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ..._capacity.amounts import GPUS, key_of
from ..._capacity.devices import Devices, flavors_by_resource
from ..._capacity.ledger import Ledger
from ..._capacity.violations import breaches, flavors_of, over_quota
from ..._kube.pod_requests import is_finished
from ..gpu_pods import GpuPod, gpu_pod

OVER_QUOTA, NO_PROJECT = "over_quota", "no_project"


class Violation(TypedDict):
    """`reason` follows the pod's name. Outside any project, `tenant` is None and `project` the namespace."""

    kind: str
    tenant: str | None
    project: str
    pod: str
    node: str | None
    reason: str


@dataclass(frozen=True)
class Ask:
    """What one pod holds or awaits of one resource. Where no node tells the flavor, the resource stands for it."""

    pod: GpuPod
    resource: str
    flavor: str
    count: int


@dataclass
class Tally:
    """`devices` are of the nodes as they are now."""

    ledger: Ledger
    devices: Devices
    default_class: str | None = None
    asks: list[Ask] = field(default_factory=list)
    _breaches: list[Violation] = field(default_factory=list)

    def note(self, raw: Mapping[str, Any], requests: Mapping[str, int]) -> None:
        if is_finished(raw):
            return
        metadata, node = raw["metadata"], raw["spec"].get("nodeName")
        quota = self.ledger.quotas.get(metadata["namespace"])
        for kind, reason in breaches(raw, quota, self.devices, self.default_class) if quota and node else ():
            self._breaches.append(self._violation(kind, metadata["namespace"], metadata["name"], node, reason))
        if (quota or (node and self.devices.in_pool(node))) and (pod := gpu_pod(raw, requests)):
            if node in self.devices.by_name:
                flavors = flavors_by_resource(self.devices.by_name[node])
            else:
                flavors = flavors_of(raw, quota, self.devices) if quota else {}
            self.asks += [Ask(pod, name, flavors.get(name, name), count) for name, count in pod.requests.items()]

    def violations(self) -> list[Violation]:
        return sorted([*self._breaches, *self._over_quota()], key=lambda each: (each["project"], each["pod"]))

    def outside_projects(self) -> list[Violation]:
        return [
            self._of_ask(NO_PROJECT, ask, f"holds {ask.count} x {ask.flavor} of the pool")
            for ask in self.asks
            if ask.pod.namespace not in self.ledger.quotas
        ]

    def _over_quota(self) -> Iterator[Violation]:
        asks = defaultdict(list)
        for ask in sorted(self.asks, key=lambda each: (each.pod.start, each.pod.name)):
            if ask.pod.node and ask.pod.namespace in self.ledger.quotas:
                asks[ask.pod.namespace].append((ask, ask.pod.borrows, key_of(GPUS, ask.flavor), ask.count))
        for project, its in asks.items():
            yield from (self._of_ask(OVER_QUOTA, *each) for each in over_quota(self.ledger.quotas[project], its))

    def _of_ask(self, kind: str, ask: Ask, reason: str) -> Violation:
        return self._violation(kind, ask.pod.namespace, ask.pod.name, ask.pod.node, reason)

    def _violation(self, kind: str, namespace: str, pod: str, node: str | None, reason: str) -> Violation:
        quota = self.ledger.quotas.get(namespace)
        tenant = quota.tenant if quota else None
        return {"kind": kind, "tenant": tenant, "project": namespace, "pod": pod, "node": node, "reason": reason}
