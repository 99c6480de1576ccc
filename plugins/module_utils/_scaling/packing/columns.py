"""The configuration LP: how often to buy each way of filling a bin. The ways are found as they are needed.

Every loop ends by a count and never by the clock, so that the same pods always get the same plan.
"""

from __future__ import annotations

from collections.abc import Iterable

import highspy
import numpy as np

from ..free_capacity import Array
from .classes import Classes
from .problem import Problem, fits

_ITERATIONS = 80
_TRIALS = 128
_NEW_COLUMNS = 60
# It stops when this many iterations have together saved less than that share.
_PATIENCE, _PROGRESS = 4, 0.001

# A bin, and how many pods of each class it holds.
Column = tuple[int, Array]


def relax(
    problem: Problem, classes: Classes, penalties: Array, budget: Array, known: Iterable[Column]
) -> tuple[list[Column], Array]:
    """The columns, and how often each is bought. `penalties` is what a pod left out costs, in dearest bins."""
    master = _Master(problem, classes, penalties, budget)
    affordable = np.flatnonzero((problem.spends <= budget).all(axis=1))
    master.add(each for each in (*known, *_unmixed(problem, classes, affordable)) if each[0] in affordable)
    random, history = np.random.default_rng(0), []
    trials = np.resize(affordable, max(len(affordable), _TRIALS))
    while True:
        cost, values, prices = master.solve()
        history.append(cost)
        stalled = len(history) > _PATIENCE and history[-_PATIENCE - 1] - cost < _PROGRESS * master.scale()
        if stalled or len(history) > _ITERATIONS:
            return master.columns, master.amounts()
        # Blurred values make the trials of one bin differ.
        blur = random.normal(1, random.choice([0.0, 0.02, 0.1, 0.3], (len(trials), 1)), (len(trials), len(values)))
        patterns = _filled(problem.capacity[trials], classes, classes.allowed[trials], values * np.abs(blur))
        worth = patterns @ values / np.maximum(prices[trials], 1e-12)
        order = np.argsort(-worth, kind="stable")
        master.add((int(trials[each]), patterns[each]) for each in order[:_NEW_COLUMNS] if worth[each] > 1.0001)
        promising = trials[order[: _TRIALS // 4]]
        trials = np.concatenate([promising, promising, np.resize(random.permutation(affordable), _TRIALS // 2)])


class _Master:
    """A row for each class and each limit. The first columns leave a pod out."""

    def __init__(self, problem: Problem, classes: Classes, penalties: Array, budget: Array) -> None:
        self.columns: list[Column] = []
        self._seen: set[tuple[int, bytes]] = set()
        self._costs, self._count = problem.costs / problem.costs.max(), len(classes.counts)
        limited = np.isfinite(budget)
        self._shares = problem.spends[:, limited] / np.maximum(budget[limited], 1)
        self._solver = highspy.Highs()  # type: ignore[no-untyped-call]
        self._solver.setOptionValue("output_flag", False)
        self._solver.setOptionValue("presolve", "off")
        self._solver.setOptionValue("simplex_strategy", 4)
        none = np.array([], dtype=np.int32)
        for least, most in [*((count, np.inf) for count in classes.counts), *[(-np.inf, 1)] * limited.sum()]:
            self._solver.addRow(least, most, 0, none, np.array([]))
        for row, penalty in enumerate(penalties):
            self._solver.addCol(penalty, 0, np.inf, 1, np.array([row], dtype=np.int32), np.ones(1))

    def add(self, columns: Iterable[Column]) -> None:
        for index, pattern in columns:
            if pattern.any() and (key := (index, pattern.tobytes())) not in self._seen:
                self._seen.add(key)
                self.columns.append((index, pattern))
                entries = np.concatenate([pattern, self._shares[index]])
                rows = np.flatnonzero(entries).astype(np.int32)
                self._solver.addCol(self._costs[index], 0, np.inf, len(rows), rows, entries[rows])

    def solve(self) -> tuple[float, Array, Array]:
        """The cost, what one more pod of each class would add to it, and each bin's price with its use of limits."""
        self._solver.run()
        duals = np.array(self._solver.getSolution().row_dual)
        prices = self._costs - self._shares @ duals[self._count :]
        return self._solver.getObjectiveValue(), np.maximum(duals[: self._count], 0), prices

    def amounts(self) -> Array:
        return np.array(self._solver.getSolution().col_value)[self._count :]

    def scale(self) -> float:
        """What progress is measured against: the machines' cost, and a mild penalty for each pod that is left out."""
        left_out = sum(self._solver.getSolution().col_value[: self._count])
        return float(self.amounts() @ self._costs[[index for index, _ in self.columns]] + left_out)


def _unmixed(problem: Problem, classes: Classes, bins: Array) -> Iterable[Column]:
    """For each class, the bin that hosts it alone at the least cost."""
    costs = problem.costs[bins]
    for number, size in enumerate(classes.sizes):
        space = (problem.capacity[bins][:, size > 0] // size[size > 0]).min(axis=1)
        space = np.minimum(space, 1 if classes.clashes[number, number] else classes.most[number])
        space *= classes.allowed[bins, number]
        best = (space / costs).argmax()
        yield int(bins[best]), (np.arange(len(classes.sizes)) == number) * space[best]


def _filled(capacity: Array, classes: Classes, allowed: Array, values: Array) -> Array:
    """Fills every bin at once, each with the pods that are worth most for what they take of the room that is left."""
    patterns, free, sizes = np.zeros(allowed.shape), capacity.copy(), classes.sizes
    wanted, rows = allowed & (values > 0), np.arange(len(capacity))
    while True:
        possible = wanted[rows] & fits(sizes, free[rows]).T
        unfinished = possible.any(axis=1)
        rows, possible = rows[unfinished], possible[unfinished]
        if not len(rows):
            return patterns
        taken = (1 / np.maximum(free[rows], 1)) @ sizes.T
        chosen = np.where(possible, values[rows] / taken, -1).argmax(axis=1)
        size = sizes[chosen]
        space = np.where(size > 0, free[rows] // np.maximum(size, 1e-9), np.inf).min(axis=1)
        # A part at a time, since what is scarce changes as the bin fills.
        count = np.clip(space // 3, 1, classes.most[chosen] - patterns[rows, chosen])
        count[classes.clashes[chosen, chosen]] = 1
        patterns[rows, chosen] += count
        free[rows] -= size * count[:, None]
        wanted[rows] &= ~classes.clashes[chosen]
        wanted[rows, chosen] &= patterns[rows, chosen] < classes.most[chosen]
