"""An integer program whose goals are minimised one after another, by HiGHS."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

# HiGHS computes in floating point, so a bound of 12.0000001 means 12.
_TOLERANCE = 1e-4
_QUICK_BRANCHES = 200
_QUICK_CHOICES = 50
# The jump heuristic looks for any solution at all, and we always have one.
_OPTIONS = {"output_flag": False, "mip_rel_gap": 0.0, "mip_heuristic_run_feasibility_jump": False}


@dataclass(frozen=True)
class _Outcome:
    proved: float
    values: Sequence[float] = ()
    reduced_costs: Sequence[float] = ()

    @property
    def bound(self) -> int:
        return math.ceil(max(self.proved, -sys.maxsize) - _TOLERANCE)


class Program:
    """Columns are whole numbers from 0, and rows are sums of them. Any row can be minimised.

    `values` always satisfies every row, if the columns' `start` did: a search that is cut short loses nothing.
    """

    def __init__(self) -> None:
        self.values: list[int] = []
        self._most: list[int] = []
        self._rows: dict[Hashable, dict[int, int]] = {}
        self._ranges: dict[Hashable, tuple[float, float]] = {}

    def column(self, most: int, entries: Mapping[Hashable, int], start: int = 0) -> int:
        index = len(self.values)
        self.values.append(start)
        self._most.append(most)
        for row, factor in entries.items():
            if factor:
                self._rows.setdefault(row, {})[index] = factor
        return index

    def limit(self, row: Hashable, least: float = -math.inf, most: float = math.inf) -> None:
        self._ranges[row] = least, most

    def total(self, row: Hashable) -> int:
        return self._total(row, self.values)

    def minimise(self, goal: Hashable, seconds: float, prove: bool = True) -> int:
        """Lower the row as far as time allows, and keep it from rising again. Returns a proven lower bound.

        Without `prove`, the search is short, and ends by a count of branches: at the same point on every run.
        """
        deadline = time.monotonic() + seconds
        bound = sum(factor * self._most[index] for index, factor in self._rows.get(goal, {}).items() if factor < 0)
        everything = [(0, most) for most in self._most]

        def is_open() -> bool:
            return self.total(goal) > bound and time.monotonic() < deadline

        if is_open():
            relaxed = self._search(goal, everything, deadline, solve_relaxation=True)
            bound = max(bound, relaxed.bound)
            # That bound can nearly always be reached, and such a solution is found much sooner near the relaxed one.
            if is_open() and relaxed.reduced_costs:
                near = self._near(relaxed)
                self._search(goal, near, deadline, mip_max_nodes=_QUICK_BRANCHES, objective_target=bound + 0.5)
        if is_open() and prove:
            bound = max(bound, self._search(goal, everything, deadline).bound)
        self.limit(goal, most=self.total(goal))
        return bound

    def try_merging(self, source: int, target: int) -> None:
        """Move all of one column's value to another that is in use, if every row still holds."""
        values = self.values.copy()
        values[source], values[target] = 0, values[source] + values[target]
        if self.values[source] and self.values[target] and self._satisfies(values):
            self.values = values

    def _total(self, row: Hashable, values: list[int]) -> int:
        return sum(factor * values[index] for index, factor in self._rows.get(row, {}).items())

    def _satisfies(self, values: list[int]) -> bool:
        return all(least <= self._total(row, values) <= most for row, (least, most) in self._ranges.items())

    def _near(self, relaxed: _Outcome) -> list[tuple[int, int]]:
        """Ranges that pin the yes-or-no columns about which the relaxation is surest."""
        choices = [index for index, most in enumerate(self._most) if most == 1]
        choices.sort(key=lambda index: (abs(relaxed.reduced_costs[index]), relaxed.values[index] in (0, 1)))
        pinned = {index: round(relaxed.values[index]) for index in choices[_QUICK_CHOICES:]}
        return [(pinned.get(index, 0), pinned.get(index, most)) for index, most in enumerate(self._most)]

    def _search(self, goal: Hashable, ranges: list[tuple[int, int]], deadline: float, **options: float) -> _Outcome:
        """Keeps what it finds, if that is better and holds in exact integers."""
        import highspy

        rows, width = [self._rows.get(row, {}) for row in self._ranges], len(self.values)
        model = highspy.HighsLp()
        model.num_col_, model.num_row_ = width, len(rows)
        model.col_cost_ = [self._rows[goal].get(index, 0) for index in range(width)]
        model.col_lower_, model.col_upper_ = map(list, zip(*ranges, strict=True))
        model.row_lower_, model.row_upper_ = map(list, zip(*self._ranges.values(), strict=True))
        model.integrality_ = [highspy.HighsVarType.kInteger] * width
        model.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
        model.a_matrix_.start_ = [0, *accumulate(map(len, rows))]
        model.a_matrix_.index_ = [index for row in rows for index in row]
        model.a_matrix_.value_ = [factor for row in rows for factor in row.values()]

        solver = highspy.Highs()  # type: ignore[no-untyped-call]
        seconds = max(0.0, deadline - time.monotonic())
        for option, value in {**_OPTIONS, "time_limit": seconds, **options}.items():
            solver.setOptionValue(option, value)
        solver.passModel(model)
        relaxed = options.get("solve_relaxation")
        within = all(least <= value <= most for value, (least, most) in zip(self.values, ranges, strict=True))
        if within and not relaxed:
            start = highspy.HighsSolution()
            start.col_value = list(map(float, self.values))
            solver.setSolution(start)
        solver.run()

        solution, info = solver.getSolution(), solver.getInfo()
        found = [round(value) for value in solution.col_value]
        if solution.value_valid and self._total(goal, found) < self.total(goal) and self._satisfies(found):
            self.values = found
        if not relaxed:
            return _Outcome(info.mip_dual_bound)
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return _Outcome(-math.inf)
        return _Outcome(info.objective_function_value, solution.col_value, solution.col_dual)
