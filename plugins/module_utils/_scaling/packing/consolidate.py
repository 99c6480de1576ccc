"""Fewer and larger machines. Rounding an LP can miss them, and the scheduler leaves fewer pods pending on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..free_capacity import Array
from ..model import CPU, MEMORY
from .problem import Machines, Pattern, Problem

# Merging tries every pair.
_MOST_MERGED = 150


@dataclass
class _Open:
    """A machine whose type is not settled: `bins` are all that hold its pods, the cheapest first."""

    bins: Array
    used: Array
    pattern: Counter[int] = field(default_factory=Counter)
    claims: frozenset[str] = frozenset()


def first_fits(problem: Problem) -> list[Machines]:
    """First fit decreasing, with all pods together, and with a pool for each set of devices."""
    asked = [dict(shape.requests) for shape in problem.shapes]
    order = sorted(range(len(asked)), key=lambda each: (-asked[each].get(CPU, 0), -asked[each].get(MEMORY, 0)))
    pools: dict[tuple[str, ...], list[int]] = {}
    for shape in order:
        pools.setdefault(tuple(name for name in asked[shape] if "/" in name), []).append(shape)
    apart = [machine for pool in pools.values() for machine in _first_fit(problem, pool)]
    return [apart, _first_fit(problem, order)] if len(pools) > 1 else [apart]


def _first_fit(problem: Problem, shapes: Iterable[int]) -> Machines:
    machines: list[_Open] = []
    # The most of each resource that a machine could still take, to pass over the full ones at once.
    ceilings = np.zeros((problem.counts.sum(), len(problem.resources)))
    for shape in shapes:
        size, claims, left = problem.sizes[shape], problem.shapes[shape].claims, int(problem.counts[shape])
        likely = iter(np.flatnonzero((ceilings[: len(machines)] >= size).all(axis=1)))
        while left:
            if (number := next(likely, len(machines))) == len(machines):
                machines.append(_Open(np.arange(len(problem.capacity)), np.zeros(len(size))))
            machine = machines[number]
            if claims & machine.claims:
                continue
            free = (problem.capacity[machine.bins] - machine.used)[:, size > 0]
            space = (free // size[size > 0]).min(axis=1) * problem.allowed[shape, machine.bins]
            if count := int(min(space.max(), 1 if claims else left)):
                machine.bins, machine.used = machine.bins[space >= count], machine.used + size * count
                machine.pattern[shape], machine.claims, left = count, machine.claims | claims, left - count
                ceilings[number] = problem.capacity[machine.bins].max(axis=0) - machine.used
    return [(int(each.bins[0]), dict(each.pattern)) for each in machines]


def merged(problem: Problem, machines: Machines) -> Machines:
    """Two machines become one wherever that costs no more. Of many, only the smallest are tried."""
    by_cost = sorted(machines, key=lambda machine: machine[0])
    waiting, done = [_opened(problem, pattern) for _, pattern in by_cost[:_MOST_MERGED]], by_cost[_MOST_MERGED:]
    while waiting:
        one = waiting.pop(0)
        offers = [(number, both) for number, other in enumerate(waiting) if (both := _joined(problem, one, other))]
        if offers:
            costs = problem.costs
            number, both = min(offers, key=lambda offer: costs[offer[1].bins[0]] - costs[waiting[offer[0]].bins[0]])
            waiting[number] = both
        else:
            done.append((int(one.bins[0]), dict(one.pattern)))
    return done


def _opened(problem: Problem, pattern: Pattern) -> _Open:
    bins = np.flatnonzero(problem.holding(pattern))
    claims = frozenset(claim for shape in pattern for claim in problem.shapes[shape].claims)
    return _Open(bins, problem.used(pattern), Counter(pattern), claims)


def _joined(problem: Problem, one: _Open, other: _Open) -> _Open | None:
    used, costs = one.used + other.used, problem.costs
    bins = np.intersect1d(one.bins, other.bins, assume_unique=True)
    bins = bins[(problem.capacity[bins] >= used).all(axis=1)]
    if one.claims & other.claims or not len(bins) or costs[bins[0]] > costs[one.bins[0]] + costs[other.bins[0]]:
        return None
    return _Open(bins, used, one.pattern + other.pattern, one.claims | other.claims)
