"""Shapes and machines as arrays, without the machines that another beats in every way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..free_capacity import Array, FreeCapacity
from ..model import Shape, Spend

# How many pods of each shape, by its index.
Pattern = dict[int, int]
# Each one's bin, and what it holds.
Machines = list[tuple[int, Pattern]]


@dataclass(frozen=True)
class Problem:
    """A bin is a kind of machine, and the cheapest comes first. `templates` has each one's index among all on offer."""

    shapes: Sequence[Shape]
    resources: Sequence[str]
    counts: Array
    # shape x resource
    sizes: Array
    # shape x bin: whether one such pod could run there.
    allowed: Array
    # Equal for two shapes that are welcome in the same bins, whatever their size.
    welcomes: Sequence[bytes]
    # bin x resource
    capacity: Array
    # bin x the fields of Spend
    spends: Array
    templates: Array

    @cached_property
    def costs(self) -> Array:
        """In millionths. Free machines cost a little by their size, so that no more is taken than is needed."""
        costs: Array = np.maximum(self.spends[:, 2], self.spends[:, 1])
        return costs

    @cached_property
    def unit_costs(self) -> Array:
        """Roughly what one of each resource costs: its price in the bin where it is cheapest."""
        unit_costs: Array = 1 / (self.capacity / self.costs[:, None]).max(axis=0)
        return unit_costs

    @cached_property
    def tiers(self) -> Array:
        """0 for the shapes of the highest priority."""
        return np.unique([-shape.priority for shape in self.shapes], return_inverse=True)[1]

    def used(self, pattern: Pattern) -> Array:
        used: Array = np.array(list(pattern.values())) @ self.sizes[list(pattern)]
        return used

    def holding(self, pattern: Pattern) -> Array:
        """Which bins do."""
        return np.asarray(self.allowed[list(pattern)].all(axis=0) & (self.used(pattern) <= self.capacity).all(axis=1))

    def spent(self, machines: Machines) -> Array:
        spent: Array = self.spends[[index for index, _ in machines]].sum(axis=0)
        return spent


def problem_of(demand: dict[Shape, int], offered: FreeCapacity, spends: Sequence[Spend], budget: Array) -> Problem:
    """`offered` has the machines on offer, each with its DaemonSets on it."""
    shapes, counts = list(demand), np.array(list(demand.values()))
    resources = sorted({name for shape in shapes for name, _ in shape.requests})
    sizes = _sizes(shapes, resources)
    capacity = offered.table(resources)
    kinds = {(shape.rules, shape.claims): shape for shape in shapes}
    welcome = {kind: offered.welcoming(shape) for kind, shape in kinds.items()}
    distinct = np.array(list({mask.tobytes(): mask for mask in welcome.values()}.values()))
    table = np.array(spends, dtype=float).reshape(-1, len(budget))
    # Room beyond all that is asked for is no merit.
    merits = np.column_stack([np.minimum(capacity, counts @ sizes), distinct.T, -table[:, 1] * np.isfinite(budget[1])])
    kept = _unbeaten(merits, [each for each in np.lexsort((table[:, 1], table[:, 2])) if distinct[:, each].any()])
    welcomed = np.array([welcome[shape.rules, shape.claims][kept] for shape in shapes])
    allowed = welcomed & fits(sizes, capacity[kept])
    useful = allowed.any(axis=0)
    kept = kept[useful]
    welcomes = [np.packbits(row).tobytes() for row in welcomed]
    return Problem(shapes, resources, counts, sizes, allowed[:, useful], welcomes, capacity[kept], table[kept], kept)


def _sizes(shapes: Sequence[Shape], resources: Sequence[str]) -> Array:
    asked = (dict(shape.requests) for shape in shapes)
    return np.array([[each.get(name, 0) for name in resources] for each in asked], dtype=float)


def fits(sizes: Array, room: Array) -> Array:
    """size x room"""
    found = np.ones((len(sizes), len(room)), dtype=bool)
    for column in range(sizes.shape[1]):
        found &= sizes[:, column, None] <= room[:, column]
    return found


def _unbeaten(merits: Array, cheapest_first: Sequence[int]) -> Array:
    kept: list[int] = []
    best = np.empty_like(merits)
    for index in cheapest_first:
        if not (best[: len(kept)] >= merits[index]).all(axis=1).any():
            best[len(kept)] = merits[index]
            kept.append(index)
    return np.array(kept, dtype=int)
