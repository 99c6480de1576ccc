"""Where pods go: in the room that there is, and then on the cheapest machines that hold the rest.

A few pods are packed exactly. For more, the configuration LP is solved, rounded down, and solved again for the rest.
First fit decreasing is tried as well, machines are merged where that costs no more, and the cheapest result counts.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..free_capacity import Array, FreeCapacity, Load
from ..model import UNLIMITED, Shape, Spend
from .consolidate import first_fits, merged
from .exact import is_small, solve_exactly
from .problem import Machines, Pattern, Problem, problem_of
from .rounds import PartialSolution


@dataclass
class Packing:
    """`placed` is by the index of a room, and each of `bought` has the index of a node template."""

    placed: dict[int, Load] = field(default_factory=lambda: defaultdict(Counter))
    bought: list[tuple[int, Load]] = field(default_factory=list)
    left: Load = field(default_factory=Counter)


def pack(
    demand: Load, rooms: FreeCapacity, capacity: FreeCapacity, spends: Sequence[Spend], budget: Spend = UNLIMITED
) -> Packing:
    """Changes neither `rooms` nor `capacity`."""
    buyable = {shape for shape in demand if capacity.fitting(shape).any()}
    packing, budgets = _first_fit(demand, rooms.copy(), capacity, buyable), np.array(budget, dtype=float)
    hopeful = {shape: count for shape, count in demand.items() if shape in buyable or rooms.fitting(shape).any()}
    if not hopeful.keys() & packing.left.keys():
        return packing
    if usable := _usable(rooms, hopeful):
        problem = problem_of(hopeful, capacity, spends, budgets)
        free, welcome = rooms.table(problem.resources), np.array(list(map(rooms.welcoming, problem.shapes)))
        offered = {index: (free[index], welcome[:, index]) for index in usable}
        placed, machines = solve_exactly(problem, problem.counts, budgets, offered)
        packing = Packing()
        packing.placed.update({index: _load(problem, pattern) for index, pattern in placed.items()})
    elif rest := {shape: count for shape, count in packing.left.items() if shape in buyable}:
        problem = problem_of(rest, capacity, spends, budgets)
        machines = _bought(problem, budgets)
    else:
        return packing
    packing.bought = [(int(problem.templates[index]), _load(problem, pattern)) for index, pattern in machines]
    left = demand.copy()
    for load in (*packing.placed.values(), *(load for _, load in packing.bought)):
        left.subtract(load)
    packing.left = +left
    return packing


def _first_fit(demand: Load, rooms: FreeCapacity, capacity: FreeCapacity, buyable: set[Shape]) -> Packing:
    """By priority, then what only the present room can host, and then by size."""
    totals = {name: max(free.sum(), 1) for name, free in (rooms.free | capacity.free).items()}

    def order(shape: Shape) -> tuple[int, bool, float]:
        return -shape.priority, shape in buyable, -sum(amount / totals.get(name, 1) for name, amount in shape.requests)

    packing = Packing()
    for shape in sorted(demand, key=order):
        taken = rooms.put(shape, demand[shape])
        for index, count in taken.items():
            packing.placed[index][shape] += count
        if left := demand[shape] - sum(taken.values()):
            packing.left[shape] = left
    return packing


def _usable(rooms: FreeCapacity, demand: Mapping[Shape, int]) -> list[int]:
    """The rooms that could take any of the pods, if the whole is small enough to be solved exactly."""
    counts = np.array(list(demand.values()))
    if not is_small(counts):
        return []
    usable = np.flatnonzero(np.any([rooms.fitting(shape) for shape in demand], axis=0))
    return list(map(int, usable)) if is_small(counts, len(usable)) else []


def _bought(problem: Problem, budget: Array) -> Machines:
    if is_small(problem.counts):
        return solve_exactly(problem, problem.counts, budget, {})[1]
    found = [PartialSolution(problem, np.array(UNLIMITED)).fill().machines, *first_fits(problem)]
    best = min((merged(problem, each) for each in found), key=lambda machines: tuple(problem.spent(machines)[::-1]))
    if (problem.spent(best) <= budget).all():
        return best
    modes = (False, True) if problem.tiers.any() else (False,)
    return min((PartialSolution(problem, budget, strict).fill() for strict in modes), key=PartialSolution.rank).machines


def _load(problem: Problem, pattern: Pattern) -> Load:
    return Counter({problem.shapes[shape]: count for shape, count in pattern.items()})
