"""The best packing of a few pods: every way to fill each room and bin is listed, and HiGHS chooses among them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import combinations

import numpy as np

from ..._base.integer_program import Program
from ..free_capacity import Array
from .problem import Machines, Pattern, Problem, fits

_MOST_SUBSETS = 1024
_MOST_ROOMS = 100
# A search of this size takes a fraction of a second. The limit only bounds a freak.
_SECONDS = 20

# A room's free resources, and which shapes it welcomes.
Room = tuple[Array, Array]
Solution = tuple[dict[int, Pattern], Machines]
# Whether it is a room or a bin, its index, and what it holds.
_Choice = tuple[bool, int, Pattern]


def is_small(counts: Array, rooms: int = 0) -> bool:
    return rooms <= _MOST_ROOMS and float(np.log2(counts + 1).sum()) <= math.log2(_MOST_SUBSETS)


def solve_exactly(problem: Problem, counts: Array, budget: Array, rooms: Mapping[int, Room]) -> Solution:
    """What goes in each room, and the bins to buy: most pods by priority, then least money, machines and vCPUs."""
    live = np.flatnonzero(counts)
    subsets = _Subsets(problem, live, counts[live])
    program, choices = Program(), list[_Choice]()
    for room, (free, welcome) in rooms.items():
        for number, pattern in enumerate(subsets.fullest(subsets.hosted(free[None], welcome[:, None])[:, 0])):
            program.column(1, {**_serving(pattern), ("room", room): 1}, start=int(not number))
            choices.append((True, room, pattern))
        program.limit(("room", room), 1, 1)
    for index, pattern in _worthwhile(problem, subsets, budget):
        spend: dict[Hashable, int] = {("spend", field): int(each) for field, each in enumerate(problem.spends[index])}
        program.column(int(counts[list(pattern)].max()), _serving(pattern) | spend)
        choices.append((False, index, pattern))
    tiers = problem.tiers
    for shape in map(int, live):
        program.column(int(counts[shape]), {shape: 1, ("left", tiers[shape]): 1}, start=int(counts[shape]))
        program.limit(shape, least=int(counts[shape]))
    for field, most in enumerate(budget):
        program.limit(("spend", field), most=most)
    ties = (0, 1) if problem.spends[:, 2].all() else (1, 0)
    for goal in (*(("left", tier) for tier in sorted(set(tiers[live]))), *(("spend", each) for each in (2, *ties))):
        program.minimise(goal, _SECONDS)
    return _shared_out(counts, zip(choices, program.values, strict=False))


def _shared_out(counts: Array, chosen: Iterable[tuple[_Choice, int]]) -> Solution:
    """The patterns may have places for more pods than there are."""
    placed, bought, left = {}, [], counts.copy()
    for (is_room, index, pattern), times in chosen:
        for _ in range(times):
            share = {shape: int(min(count, left[shape])) for shape, count in pattern.items() if left[shape]}
            left[list(share)] -= np.array(list(share.values()), dtype=int)
            if share and is_room:
                placed[index] = share
            elif share:
                bought.append((index, share))
    return placed, bought


class _Subsets:
    """Every part of the pods that could share a host."""

    def __init__(self, problem: Problem, live: Array, counts: Array) -> None:
        self._live, self._grid = live, tuple(counts + 1)
        self._parts = np.indices(self._grid).reshape(len(live), -1).T
        self._used = self._parts @ problem.sizes[live]
        claims = [problem.shapes[shape].claims for shape in live]
        self._peaceful = (self._parts[:, [bool(each) for each in claims]] <= 1).all(axis=1)
        for one, other in combinations(range(len(live)), 2):
            if claims[one] & claims[other]:
                self._peaceful &= self._parts[:, one] * self._parts[:, other] == 0

    def hosted(self, free: Array, welcome: Array) -> Array:
        """subset x host"""
        unwelcome = self._parts @ ~welcome[self._live]
        hosted: Array = fits(self._used, free) & (unwelcome == 0) & np.expand_dims(self._peaceful, 1)
        return hosted

    def fullest(self, hosted: Array, wanted: Array | bool = True) -> list[Pattern]:
        """Those to which no pod can be added."""
        grid = hosted.reshape(self._grid)
        full = grid.copy()
        for axis in range(grid.ndim):
            np.moveaxis(full, axis, 0)[:-1] &= ~np.moveaxis(grid, axis, 0)[1:]
        parts = self._parts[full.ravel() & wanted]
        return [{int(shape): int(n) for shape, n in zip(self._live, part, strict=True) if n} for part in parts]


def _worthwhile(problem: Problem, subsets: _Subsets, budget: Array) -> Machines:
    """A dearer bin is worth a set of pods only if vCPUs are limited, and it has fewer."""
    hosted = subsets.hosted(problem.capacity, problem.allowed)
    fewest = np.full(len(hosted), np.inf)
    found = []
    for index in map(int, np.flatnonzero((problem.spends <= budget).all(axis=1))):
        vcpus = problem.spends[index, 1] if np.isfinite(budget[1]) else 0
        if (better := hosted[:, index] & (vcpus < fewest)).any():
            fewest[better] = vcpus
            found += [(index, pattern) for pattern in subsets.fullest(hosted[:, index], better) if pattern]
    return found


def _serving(pattern: Pattern) -> dict[Hashable, int]:
    return dict(pattern.items())
