"""Granted against used, for the pool, each tenant and each project."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, TypedDict

from ..._capacity.amounts import GPUS, Amounts, group_of
from ..._capacity.devices import USUAL_GPUS
from ..._capacity.resource_quotas import divided
from ..._hardware.model import DiscoveredNode
from ..._hardware.shares import flavor_shares, share_by_name
from ..availability import is_schedulable
from ..dcgm import PodName
from ..figures import in_cards
from ..model import Gpu
from ..resources import kind_of
from .tally import Ask, Tally

FIGURES: Final = ("granted", "used", "idle", "free", "borrowed", "waiting")
ByFlavor = dict[str, int | None]


class Use(TypedDict):
    """Devices by flavor, and in `cards` each figure's total. `idle` and `borrowed` are parts of `used`."""

    granted: ByFlavor
    used: ByFlavor
    idle: ByFlavor
    free: ByFlavor
    borrowed: ByFlavor
    waiting: ByFlavor
    cards: dict[str, float | None]


class PoolUse:
    """`gpus` is None if the pods could not be read: then only what is granted is known."""

    def __init__(self, tally: Tally, gpus: Sequence[Gpu] | None) -> None:
        self._ledger, self._devices, self._is_known = tally.ledger, tally.devices, gpus is not None
        self._shares = flavor_shares(tally.devices.nodes)
        self._gpus_of: dict[PodName, list[Gpu]] = defaultdict(list)
        for gpu in gpus or ():
            for pod in gpu["pods"]:
                self._gpus_of[pod["namespace"], pod["pod"]].append(gpu)
        self._asks_of: dict[str, list[Ask]] = defaultdict(list)
        for ask in tally.asks:
            self._asks_of[ask.pod.namespace].append(ask)
        self._of_pool = [ask for ask in tally.asks if not ask.pod.node or self._devices.in_pool(ask.pod.node)]
        self._free = self._free_in_pool(gpus or ())
        # A holder gets what is lent, too.
        nodes = {name for name, node in self._devices.pool.items() if is_open(node)}
        self._within_reach = self._free + _sum(
            ask for ask in self._of_pool if ask.pod.borrows and ask.pod.node in nodes
        )

    def of_pool(self) -> Use:
        granted = dict.fromkeys(self._devices.offered, 0) | group_of(self._ledger.granted(), GPUS)
        return self._use(granted, self._of_pool, self._free)

    def of_tenant(self, tenant: str) -> Use:
        return self._of_holder(self._ledger.envelopes[tenant], self._ledger.quotas_of(tenant))

    def of_project(self, project: str) -> Use:
        return self._of_holder(self._ledger.quotas[project].amounts, [project])

    def share_of(self, flavor: str) -> float | None:
        return self._shares.get(flavor) or (None if kind_of(flavor) else share_by_name(flavor))

    def _of_holder(self, amounts: Amounts, projects: Iterable[str]) -> Use:
        granted, asks = group_of(amounts, GPUS), [ask for name in projects for ask in self._asks_of[name]]
        own = [ask for ask in asks if ask.pod.node and not ask.pod.borrows]
        # The quota on a resource name also counts the pods that hold a flavor beyond its grant.
        room, offered = Counter[str](), self._devices.offered
        for flavor, count in granted.items():
            room.update(divided(count, offered[flavor]) if flavor in offered else {})
        for ask in own:
            room[ask.resource] -= ask.count
        admitted = Counter({it: sum(max(room[name], 0) for name in offered.get(it, ())) for it in granted})
        return self._use(granted, asks, (Counter(granted) - _sum(own)) & admitted & self._within_reach)

    def _use(self, granted: Mapping[str, int], asks: Sequence[Ask], free: Mapping[str, int]) -> Use:
        flavors, held = sorted({*granted, *(ask.flavor for ask in asks)}), [ask for ask in asks if ask.pod.node]

        def by_flavor(counts: Mapping[str, int | None]) -> ByFlavor:
            return {flavor: counts.get(flavor, 0) if self._is_known else None for flavor in flavors}

        use: Use = {
            "granted": {flavor: granted.get(flavor, 0) for flavor in flavors},
            "used": by_flavor(_sum(held)),
            "idle": by_flavor(self._idle(held)),
            "free": by_flavor(free),
            "borrowed": by_flavor(_sum(ask for ask in held if ask.pod.borrows)),
            "waiting": by_flavor(_sum(ask for ask in asks if not ask.pod.node)),
            "cards": {},
        }
        use["cards"] = {figure: self._cards(use[figure]) for figure in FIGURES}
        return use

    def _cards(self, counts: ByFlavor) -> float | None:
        """A sum with a part that is not known is not known."""
        parts = [(count, self.share_of(flavor)) for flavor, count in counts.items() if count != 0]
        known = [count * share for count, share in parts if count and share]
        return in_cards(known) if len(known) == len(parts) else None

    def _idle(self, held: Iterable[Ask]) -> ByFlavor:
        """None for a flavor of which nothing that is held was measured."""
        idle: ByFlavor = {}
        for ask in held:
            gpus = [gpu for gpu in self._gpus_of[ask.pod.namespace, ask.pod.name] if gpu["flavor"] == ask.flavor]
            if known := [gpu["idle"] for gpu in gpus if gpu["idle"] is not None]:
                is_all_idle = all(known) and gpus[0]["shared"]
                idle[ask.flavor] = (idle.get(ask.flavor) or 0) + (ask.count if is_all_idle else sum(known))
            idle.setdefault(ask.flavor, None)
        return idle

    def _free_in_pool(self, gpus: Iterable[Gpu]) -> Counter[str]:
        held: Counter[tuple[str | None, str]] = Counter()
        for ask in self._of_pool:
            held[ask.pod.node, ask.flavor] += ask.count
        free: Counter[str] = Counter()
        for (_, flavor), count in free_by_node(self._devices.pool.values(), held, gpus).items():
            free[flavor] += count
        return free


def free_by_node(
    nodes: Iterable[DiscoveredNode], held: Counter[tuple[str | None, str]], gpus: Iterable[Gpu]
) -> Counter[tuple[str, str]]:
    """By node and flavor, what the scheduler has room for, less the broken cards that the plugin still offers."""
    broken: Counter[tuple[str | None, str | None]] = Counter()
    for gpu in gpus:
        if gpu["fault"] and not gpu["allocated"]:
            broken[gpu["node"], gpu["flavor"]] += gpu["replicas"] or 1
    free: Counter[tuple[str, str]] = Counter()
    for node in filter(is_open, nodes):
        for offer in node["flavors"]:
            key = node["name"], offer["flavor"]
            free[key] += max(min(offer["allocatable"], offer["total"] - broken[key]) - held[key], 0)
    return free


def is_open(node: DiscoveredNode) -> bool:
    """A taint that is named after a device only keeps other pods off, and GPU pods tolerate it."""
    own = {*node["gpu_resources"], *USUAL_GPUS}
    return is_schedulable(node) and all(it["effect"] == "PreferNoSchedule" or it["key"] in own for it in node["taints"])


def _sum(asks: Iterable[Ask]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for ask in asks:
        counts[ask.flavor] += ask.count
    return counts
