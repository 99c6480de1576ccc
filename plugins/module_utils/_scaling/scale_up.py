"""What to buy for the pending pods and the headroom."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .free_capacity import Array, FreeCapacity, Load
from .model import HEADROOM, NodeTemplate, Pod, Shape, Spend, Why, spend_of, summed
from .packing.pack import Packing, pack
from .reasons import Reasons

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
    bought: list[tuple[NodeTemplate, Share]]
    unschedulable: list[tuple[Pod, Why]]
    missing: Counter[Why]


class Candidates:
    """The machines on offer, each with the DaemonSets that it would run."""

    def __init__(
        self, templates: Sequence[NodeTemplate], daemons: Iterable[Shape], defined: Collection[str] = ()
    ) -> None:
        self.templates = templates
        self.capacity = FreeCapacity(templates)
        for daemon in daemons:
            for index in np.flatnonzero(self.capacity.admitted(daemon.rules) & self._has_devices_of(daemon)):
                self.capacity.take(int(index), daemon)
        self.capacity.open &= np.array([not template.barred for template in templates], dtype=bool)
        self.capacity.foreign = np.array([template.foreign for template in templates], dtype=bool)
        self.spends = [spend_of(template.vcpus, template.price) for template in templates]
        self.reasons = Reasons(templates, self.capacity, defined)

    def _has_devices_of(self, daemon: Shape) -> Array:
        """Elsewhere its pod would stay pending, and take nothing."""
        names = [name for name, _ in daemon.requests if "/" in name]
        return np.array([all(map(template.allocatable.get, names)) for template in self.templates], dtype=bool)


def scale_up(
    pending: Sequence[Pod],
    headroom: Load,
    rooms: FreeCapacity,
    candidates: Candidates,
    budget: Spend,
    joining: Mapping[int, tuple[str, str]],
) -> ScaleUp:
    """`joining` has the type and zone of the rooms that are not there yet. `rooms` is left with what remains free."""
    waiting: dict[Shape, list[Pod]] = defaultdict(list)
    for pod in pending:
        waiting[pod.shape].append(pod)
    demand = Counter({shape: len(pods) for shape, pods in waiting.items()}) + headroom
    packing = pack(demand, rooms, candidates.capacity, candidates.spends, budget)
    if joining and (packing.bought or any(candidates.capacity.fitting(shape).any() for shape in packing.left)):
        again = _as_bought(demand, rooms, candidates, budget, joining)
        packing = min(packing, again, key=lambda each: _rank(each, candidates, demand))
    queues = {shape: iter(pods) for shape, pods in waiting.items()}

    def share_of(load: Load) -> Share:
        pods = [next(queues[shape]) for shape in load.elements() if shape.priority != HEADROOM]
        return Share(pods, Counter({shape: count for shape, count in load.items() if shape.priority == HEADROOM}))

    _occupy(rooms, packing.placed)
    plan = ScaleUp(
        {index: share_of(load) for index, load in sorted(packing.placed.items())},
        [(candidates.templates[index], share_of(load)) for index, load in packing.bought],
        [],
        Counter(),
    )
    spare = np.array(budget) - _spent(packing, candidates)
    spends = np.array(candidates.spends).reshape(-1, len(spare))
    for shape, count in packing.left.items():
        hosts = spends[candidates.capacity.fitting(shape)]
        why = _limited(hosts > spare) if len(hosts) else candidates.reasons.unhostable(shape)
        if shape.priority == HEADROOM:
            plan.missing[why] += count
        else:
            plan.unschedulable += [(pod, why) for pod in queues[shape]]
    return plan


def _as_bought(
    demand: Load, rooms: FreeCapacity, candidates: Candidates, budget: Spend, joining: Mapping[int, tuple[str, str]]
) -> Packing:
    """First fit seldom finds again the packing for which the joining nodes were bought, and would buy more.

    So this plans as though they had not been bought, and lets them stand for the same machines in that plan.
    """
    offers = {(template.instance_type, template.zone): index for index, template in enumerate(candidates.templates)}
    node_state: dict[int, list[int]] = defaultdict(list)
    for room, kind in joining.items():
        if kind in offers:
            node_state[offers[kind]].append(room)
    without, rooms = rooms.copy(), rooms.copy()
    without.open[[room for each in node_state.values() for room in each]] = False
    refund = [candidates.spends[index] for index, each in node_state.items() for _ in each]
    first = pack(demand, without, candidates.capacity, candidates.spends, summed(budget, *refund))
    _occupy(rooms, first.placed)
    for index, load in first.bought:
        if node_state[index]:
            only = np.arange(len(rooms.hosts)) == (room := node_state[index].pop())
            for shape, count in load.items():
                first.placed[room] += Counter({shape: rooms.put(shape, count, only).get(room, 0)})
    rest = demand.copy()
    for load in first.placed.values():
        rest.subtract(load)
    packing = pack(+rest, rooms, candidates.capacity, candidates.spends, budget)
    for room, load in first.placed.items():
        if load:
            packing.placed[room].update(load)
    return packing


def _occupy(rooms: FreeCapacity, placed: Mapping[int, Load]) -> None:
    for index, load in placed.items():
        for shape, count in load.items():
            rooms.take(index, shape, count)


def _spent(packing: Packing, candidates: Candidates) -> Spend:
    return summed(*(candidates.spends[index] for index, _ in packing.bought))


def _rank(packing: Packing, candidates: Candidates, demand: Load) -> tuple[float, ...]:
    left = dict.fromkeys(sorted({shape.priority for shape in demand}, reverse=True), 0)
    for shape, count in packing.left.items():
        left[shape.priority] += count
    return (*left.values(), *reversed(_spent(packing, candidates)))


def _limited(over: Array) -> Why:
    """`over` says which limits each machine that could host it would pass."""
    passed = np.asarray(over.all(axis=0) if over.all(axis=0).any() else over.any(axis=0))
    names = " or ".join(name for name, is_passed in zip(_LIMITS, passed, strict=True) if is_passed)
    return Why("limit", f"A machine for it would pass {names or 'the limits'}. Raise that, or wait for room.")
