"""What to buy for the pending pods and the headroom."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .model import HEADROOM, Blank, Pod, Shape, Spend, Why, spend_of, summed
from .packing.pack import Packing, pack
from .reasons import Reasons
from .rooms import Array, Load, Rooms

_LIMITS = ("max_nodes", "max_vcpus", "max_hourly_cost")


@dataclass
class Share:
    """What one node gets."""

    pods: list[Pod] = field(default_factory=list)
    headroom: Load = field(default_factory=Counter)


@dataclass
class ScaleUp:
    """`placed` is by the index of a room. `missing` counts the units of headroom that there is no room for."""

    placed: dict[int, Share]
    bought: list[tuple[Blank, Share]]
    unschedulable: list[tuple[Pod, Why]]
    missing: Counter[Why]


class Shop:
    """The machines on offer, each with the DaemonSets that it would run."""

    def __init__(self, blanks: Sequence[Blank], daemons: Iterable[Shape], defined: Collection[str] = ()) -> None:
        self.blanks = blanks
        self.shelf = Rooms(blanks)
        for daemon in daemons:
            for index in np.flatnonzero(self.shelf.admitted(daemon.rules) & self._has_devices_of(daemon)):
                self.shelf.take(int(index), daemon)
        self.shelf.open &= np.array([not blank.barred for blank in blanks], dtype=bool)
        self.shelf.foreign = np.array([blank.foreign for blank in blanks], dtype=bool)
        self.spends = [spend_of(blank.vcpus, blank.price) for blank in blanks]
        self.reasons = Reasons(blanks, self.shelf, defined)

    def _has_devices_of(self, daemon: Shape) -> Array:
        """Elsewhere its pod would stay pending, and take nothing."""
        names = [name for name, _ in daemon.requests if "/" in name]
        return np.array([all(map(blank.allocatable.get, names)) for blank in self.blanks], dtype=bool)


def scale_up(
    pending: Sequence[Pod],
    headroom: Load,
    rooms: Rooms,
    shop: Shop,
    budget: Spend,
    joining: Mapping[int, tuple[str, str]],
) -> ScaleUp:
    """`joining` has the type and zone of the rooms that are not there yet. `rooms` is left with what remains free."""
    waiting: dict[Shape, list[Pod]] = defaultdict(list)
    for pod in pending:
        waiting[pod.shape].append(pod)
    demand = Counter({shape: len(pods) for shape, pods in waiting.items()}) + headroom
    packing = pack(demand, rooms, shop.shelf, shop.spends, budget)
    if joining and (packing.bought or any(shop.shelf.fitting(shape).any() for shape in packing.left)):
        again = _as_bought(demand, rooms, shop, budget, joining)
        packing = min(packing, again, key=lambda each: _rank(each, shop, demand))
    queues = {shape: iter(pods) for shape, pods in waiting.items()}

    def share_of(load: Load) -> Share:
        pods = [next(queues[shape]) for shape in load.elements() if shape.priority != HEADROOM]
        return Share(pods, Counter({shape: count for shape, count in load.items() if shape.priority == HEADROOM}))

    _occupy(rooms, packing.placed)
    plan = ScaleUp(
        {index: share_of(load) for index, load in sorted(packing.placed.items())},
        [(shop.blanks[index], share_of(load)) for index, load in packing.bought],
        [],
        Counter(),
    )
    spare = np.array(budget) - _spent(packing, shop)
    spends = np.array(shop.spends).reshape(-1, len(spare))
    for shape, count in packing.left.items():
        hosts = spends[shop.shelf.fitting(shape)]
        why = _limited(hosts > spare) if len(hosts) else shop.reasons.unhostable(shape)
        if shape.priority == HEADROOM:
            plan.missing[why] += count
        else:
            plan.unschedulable += [(pod, why) for pod in queues[shape]]
    return plan


def _as_bought(
    demand: Load, rooms: Rooms, shop: Shop, budget: Spend, joining: Mapping[int, tuple[str, str]]
) -> Packing:
    """First fit seldom finds again the packing for which the joining nodes were bought, and would buy more.

    So this plans as though they had not been bought, and lets them stand for the same machines in that plan.
    """
    offers = {(blank.instance_type, blank.zone): index for index, blank in enumerate(shop.blanks)}
    standing: dict[int, list[int]] = defaultdict(list)
    for room, kind in joining.items():
        if kind in offers:
            standing[offers[kind]].append(room)
    without, rooms = rooms.copy(), rooms.copy()
    without.open[[room for each in standing.values() for room in each]] = False
    refund = [shop.spends[index] for index, each in standing.items() for _ in each]
    first = pack(demand, without, shop.shelf, shop.spends, summed(budget, *refund))
    _occupy(rooms, first.placed)
    for index, load in first.bought:
        if standing[index]:
            only = np.arange(len(rooms.hosts)) == (room := standing[index].pop())
            for shape, count in load.items():
                first.placed[room] += Counter({shape: rooms.put(shape, count, only).get(room, 0)})
    rest = demand.copy()
    for load in first.placed.values():
        rest.subtract(load)
    packing = pack(+rest, rooms, shop.shelf, shop.spends, budget)
    for room, load in first.placed.items():
        if load:
            packing.placed[room].update(load)
    return packing


def _occupy(rooms: Rooms, placed: Mapping[int, Load]) -> None:
    for index, load in placed.items():
        for shape, count in load.items():
            rooms.take(index, shape, count)


def _spent(packing: Packing, shop: Shop) -> Spend:
    return summed(*(shop.spends[index] for index, _ in packing.bought))


def _rank(packing: Packing, shop: Shop, demand: Load) -> tuple[float, ...]:
    left = dict.fromkeys(sorted({shape.priority for shape in demand}, reverse=True), 0)
    for shape, count in packing.left.items():
        left[shape.priority] += count
    return (*left.values(), *reversed(_spent(packing, shop)))


def _limited(over: Array) -> Why:
    """`over` says which limits each machine that could host it would pass."""
    passed = np.asarray(over.all(axis=0) if over.all(axis=0).any() else over.any(axis=0))
    names = " or ".join(name for name, is_passed in zip(_LIMITS, passed, strict=True) if is_passed)
    return Why("limit", f"A machine for it would pass {names or 'the limits'}. Raise that, or wait for room.")
