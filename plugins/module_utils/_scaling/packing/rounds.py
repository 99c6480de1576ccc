"""From the LP's fractions to whole machines with real pods: round down, and solve the rest again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..free_capacity import Array
from .classes import Classes, classes_of
from .columns import Column, relax
from .exact import is_small, solve_exactly
from .problem import Machines, Pattern, Problem

# Between the lowest priority's penalty and the highest's. More would be lost in the solver's tolerance.
_PENALTY_RANGE = 1e6


class PartialSolution:
    """The machines chosen so far. With `strict`, a priority gets nothing until those above it have all they can get."""

    def __init__(self, problem: Problem, budget: Array, strict: bool = False) -> None:
        self.machines: Machines = []
        self.left, self.budget = problem.counts.copy(), budget.copy()
        self._problem, self._strict, self._limited = problem, strict, bool(np.isfinite(budget).any())
        self._tiers = problem.tiers * self._limited
        self._worth = problem.sizes @ problem.unit_costs
        self._known: Machines = []
        self._holders: dict[str, list[int]] = {}
        for index, shape in enumerate(problem.shapes):
            for claim in shape.claims:
                self._holders.setdefault(claim, []).append(index)

    def fill(self) -> PartialSolution:
        problem = self._problem
        while (wanted := self.left * problem.allowed[:, self._affordable()].any(axis=1)).any():
            if is_small(wanted):
                for index, pattern in solve_exactly(problem, wanted, self.budget, {})[1]:
                    self._buy(index, pattern)
                break
            if self._strict:
                wanted *= self._tiers == self._tiers[wanted > 0].min()
            before = len(self.machines)
            self._round(wanted)
            if len(self.machines) == before:
                shape = int(np.flatnonzero(wanted)[self._tiers[wanted > 0].argmin()])
                self._buy(int((problem.allowed[shape] & self._affordable()).argmax()), {shape: 1})
            for number in range(before, len(self.machines)):
                self._top_up(*self.machines[number])
                self._shrink(number)
        return self

    def rank(self) -> tuple[float, ...]:
        """The lower, the better."""
        cost = self._problem.costs[[index for index, _ in self.machines]].sum()
        return (*np.bincount(self._tiers, self.left), cost, len(self.machines))

    def _round(self, wanted: Array) -> None:
        classes = classes_of(self._problem, wanted, self._limited)
        tiers = self._tiers[[members[0] for members in classes.members]]
        ranks = np.unique(-tiers, return_inverse=True)[1]
        penalties = 4 * _PENALTY_RANGE ** (ranks / max(ranks.max(), 2))
        columns, amounts = relax(self._problem, classes, penalties, self.budget, self._recalled(classes))
        order = [each for each in np.argsort(-amounts, kind="stable") if amounts[each] > 1e-6]
        self._known = [
            (index, {int(classes.members[each][0]): int(pattern[each]) for each in np.flatnonzero(pattern)})
            for index, pattern in (columns[each] for each in order)
        ]
        times = np.floor(amounts + 1e-6).astype(int)
        if times.sum() < (least := len(order) // 8 + 1):
            # Hardly anything is whole, so the largest fractions are rounded up.
            times[order[:least]] = np.maximum(times[order[:least]], 1)
        counts = classes.counts.copy()
        for each in order:
            index, pattern = columns[each]
            for _ in range(times[each]):
                is_first = (counts == classes.counts).all()
                if self._affordable()[index] and (is_first or (pattern <= counts).all()):
                    counts = counts - pattern
                    self._buy(index, self._chosen(classes, index, pattern))

    def _recalled(self, classes: Classes) -> Iterator[Column]:
        """The last round's columns, as far as their pods are left."""
        class_of = {int(shape): number for number, members in enumerate(classes.members) for shape in members}
        for index, pattern in self._known:
            counts = np.zeros(len(classes.counts))
            for shape in pattern.keys() & class_of.keys():
                counts[class_of[shape]] += pattern[shape]
            counts = np.minimum(counts, classes.most)
            if (counts @ classes.sizes <= self._problem.capacity[index]).all():
                yield index, counts

    def _chosen(self, classes: Classes, index: int, counts: Array) -> Pattern:
        """Real pods for a column, the large first. Each makes up for how far those before it were from the mean."""
        sizes, unit_costs = self._problem.sizes, self._problem.unit_costs
        pattern: Counter[int] = Counter()
        free, to_come = self._problem.capacity[index].copy(), counts @ classes.sizes
        spare = self.left * self._problem.allowed[:, index]
        for number in sorted(np.flatnonzero(counts), key=lambda each: -classes.sizes[each] @ unit_costs):
            members = classes.members[number]
            own = sizes[members]
            for _ in range(int(counts[number])):
                to_come -= classes.sizes[number]
                possible = (spare[members] > 0) & (own <= free).all(axis=1)
                if possible.any():
                    over = (own - np.minimum(free - to_come, own.max(axis=0))) * unit_costs
                    miss = np.where(over > 0, 3 * over, -over).sum(axis=1)
                    shape = int(members[np.where(possible, miss, np.inf).argmin()])
                    pattern[shape] += 1
                    free -= sizes[shape]
                    spare[shape] -= 1
                    spare[self._rivals(shape)] = 0
        return dict(pattern)

    def _top_up(self, index: int, pattern: Pattern) -> None:
        problem = self._problem
        free = problem.capacity[index] - problem.used(pattern)
        possible = (self.left > 0) & problem.allowed[:, index]
        for shape in pattern:
            possible[self._rivals(shape)] = False
        shapes = np.flatnonzero(possible)
        while len(shapes := shapes[(problem.sizes[shapes] <= free).all(axis=1) & (self.left[shapes] > 0)]):
            first = shapes[self._tiers[shapes] == self._tiers[shapes].min()]
            # Within limits it is the number of pods that counts.
            shape = int(first[self._worth[first].argmin() if self._limited else self._worth[first].argmax()])
            pattern[shape] = pattern.get(shape, 0) + 1
            self.left[shape] -= 1
            free -= problem.sizes[shape]
            shapes = shapes[~np.isin(shapes, self._rivals(shape))]

    def _shrink(self, number: int) -> None:
        """To the cheapest bin that holds the same."""
        problem, (index, pattern) = self._problem, self.machines[number]
        no_more = (problem.spends <= problem.spends[index])[:, np.isfinite(self.budget)].all(axis=1)
        cheapest = int((problem.holding(pattern) & no_more).argmax())
        self.budget += problem.spends[index] - problem.spends[cheapest]
        self.machines[number] = cheapest, pattern

    def _buy(self, index: int, pattern: Pattern) -> None:
        if pattern:
            self.machines.append((index, pattern))
            self.left[list(pattern)] -= list(pattern.values())
            self.budget -= self._problem.spends[index]

    def _affordable(self) -> Array:
        return np.asarray((self._problem.spends <= self.budget).all(axis=1))

    def _rivals(self, shape: int) -> list[int]:
        return [each for claim in self._problem.shapes[shape].claims for each in self._holders[claim]]
