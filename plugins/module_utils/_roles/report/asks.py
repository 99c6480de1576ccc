"""What pods ask for, with those that have a node apart from those that wait. It takes the pods one at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

from ..._capacity.amounts import GPUS, key_of
from ..._capacity.devices import Devices, flavors_by_resource
from ..._capacity.ledger import Ledger, Quota
from ..._capacity.violations import flavors_of
from ..._hardware.shares import flavor_shares, share_by_name
from ..._kube.pod_requests import is_finished
from ..._kube.tenancy import is_borrower
from ..._telemetry.figures import in_cards
from ..._telemetry.resources import GPU_KINDS, kind_of

HELD, WAITING, BORROWED, WAITING_TO_BORROW = "held", "waiting", "borrowed", "waiting_to_borrow"
STATES: Final = (HELD, WAITING, BORROWED, WAITING_TO_BORROW)


@dataclass(frozen=True)
class DeviceAsk:
    """`flavors` has the one that the pod holds or selects, or else all that the resource could lead to."""

    node: str | None
    resource: str
    flavors: Sequence[str]
    count: int
    borrows: bool

    @property
    def flavor(self) -> str:
        """Where that is still open, the resource stands for it."""
        return self.flavors[0] if len(self.flavors) == 1 else self.resource


class Asks:
    """`sums` are by namespace and state. They have resource names, `pods`, and GPUs once more as `gpus:FLAVOR`."""

    def __init__(self, ledger: Ledger, devices: Devices) -> None:
        self._ledger, self._devices = ledger, devices
        self.sums: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.by_pod: dict[tuple[str, str], list[DeviceAsk]] = {}
        self.by_namespace: dict[str, list[DeviceAsk]] = defaultdict(list)

    def note(self, pod: Mapping[str, Any], requests: Mapping[str, int]) -> None:
        if is_finished(pod):
            return
        namespace, node = pod["metadata"]["namespace"], pod["spec"].get("nodeName")
        quota = self._ledger.quotas.get(namespace)
        borrows = bool(quota and is_borrower(pod))
        with_node, without = (BORROWED, WAITING_TO_BORROW) if borrows else (HELD, WAITING)
        sums = self.sums[namespace, with_node if node else without]
        sums.update(requests, pods=1)
        if names := [name for name in sorted(requests) if kind_of(name)]:
            known = self._flavors(pod, quota)
            flavors = {name: [known[name]] if name in known else self._behind.get(name, []) for name in names}
            asks = [DeviceAsk(node, name, flavors[name], requests[name], borrows) for name in names]
            self.by_pod[namespace, pod["metadata"]["name"]] = asks
            self.by_namespace[namespace] += asks
            for ask in asks:
                sums[key_of(GPUS, ask.flavor)] += ask.count

    def cards(self, asks: Iterable[DeviceAsk]) -> float | None:
        """None if one of them could be a device of several sizes."""
        cards = []
        for ask in (each for each in asks if kind_of(each.resource) in GPU_KINDS):
            shares = {self._shares.get(each) or share_by_name(each) for each in ask.flavors}
            if len(shares) != 1 or not (share := shares.pop()):
                return None
            cards.append(ask.count * share)
        return in_cards(cards)

    def _flavors(self, pod: Mapping[str, Any], quota: Quota | None) -> Mapping[str, str]:
        if node := self._devices.by_name.get(pod["spec"].get("nodeName")):
            return flavors_by_resource(node)
        return flavors_of(pod, quota or Quota(""), self._devices)

    @cached_property
    def _shares(self) -> dict[str, float]:
        return flavor_shares(self._devices.nodes)

    @cached_property
    def _behind(self) -> dict[str, list[str]]:
        found = defaultdict(set)
        for offer in (offer for node in self._devices.nodes for offer in node["flavors"]):
            found[offer["resource"]].add(offer["flavor"])
        return {resource: sorted(flavors) for resource, flavors in found.items()}
