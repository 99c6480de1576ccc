"""Shapes gathered into few enough classes for a linear program. A class stands for the mean of its pods."""

from __future__ import annotations

import heapq
from dataclasses import dataclass

import numpy as np

from ..free_capacity import Array
from .problem import Problem

_CLASSES = 100
# Shapes that differ in more than size are never merged. Those beyond this many kinds wait for a later round.
_KINDS = 300


@dataclass(frozen=True)
class Classes:
    """`members` are indexes of shapes. `most` is how many of a class could share a node, whatever its size."""

    members: list[Array]
    counts: Array
    sizes: Array
    # bin x class
    allowed: Array
    most: Array
    # class x class: whether one keeps the other off its node.
    clashes: Array


def classes_of(problem: Problem, counts: Array, by_priority: bool) -> Classes:
    live = np.flatnonzero(counts)
    members = list(live[:, None]) if len(live) <= _CLASSES else _gathered(problem, counts, live, by_priority)
    claims = [[problem.shapes[shape].claims for shape in each] for each in members]
    most = [
        len(set(filter(None, own))) + counts[each][[not claim for claim in own]].sum()
        for each, own in zip(members, claims, strict=True)
    ]
    common = [frozenset.intersection(*own) for own in claims]
    return Classes(
        members,
        np.array([counts[each].sum() for each in members]),
        np.array([np.average(problem.sizes[each], axis=0, weights=counts[each]) for each in members]),
        np.column_stack([problem.allowed[each].any(axis=0) for each in members]),
        np.array(most),
        np.array([[bool(one & other) for other in common] for one in common]),
    )


def _gathered(problem: Problem, counts: Array, live: Array, by_priority: bool) -> list[Array]:
    """Starts from the kinds, and keeps halving the class whose pods differ most."""
    kinds: dict[tuple[int, int, bytes], list[int]] = {}
    devices = ["/" in name for name in problem.resources]
    for index in live:
        shape = problem.shapes[index]
        kind = -shape.priority * by_priority, problem.welcomes[index], problem.sizes[index, devices].tobytes()
        kinds.setdefault(kind, []).append(index)
    scaled = problem.sizes * problem.unit_costs
    heap: list[tuple[float, int, Array, Array]] = []

    def push(members: Array) -> None:
        offsets = scaled[members] - np.average(scaled[members], axis=0, weights=counts[members])
        spread = counts[members] @ offsets**2
        lower = offsets[:, spread.argmax()] < 0
        divisible = lower.any() and not lower.all()
        heapq.heappush(heap, (-float(spread.sum()) * divisible, int(members[0]), members, lower))

    for kind in sorted(kinds)[:_KINDS]:
        push(np.array(kinds[kind]))
    wanted = max(_CLASSES, len(heap) * 3 // 2)
    while len(heap) < wanted and heap[0][0] < 0:
        *_, members, lower = heapq.heappop(heap)
        push(members[lower])
        push(members[~lower])
    return [members for _, _, members, _ in sorted(heap, key=lambda entry: entry[1])]
