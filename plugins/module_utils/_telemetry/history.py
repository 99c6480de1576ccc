"""A cluster's recorded samples, in one record of bounded size. Old ones are averaged by the hour, then by the day."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from .._clusters.records import write_dependant
from .._store.backends.contract import Content
from .._store.store import Kind, Store
from .._store.wrapper import retrying
from .model import (
    Sample,
)

# A sample is no change of anyone's, so the audit trail shows none.
HISTORY = Kind("gpu-history", lambda _: None)
FIGURES = (
    *("gpus", "allocated", "utilization_percent", "vram_used_mib", "power_watts", "partial"),
    *("cards", "cards_allocated"),
)
# Each tier's name, the seconds that a point covers, and how many it keeps. 576 samples of 5 minutes are two days.
TIERS = (("samples", 0, 576), ("hours", 3600, 30 * 24), ("days", 86_400, 730))

Point = list[Any]
"""Its time in seconds, then each figure's sum, then how many samples had each figure."""


def record_sample(store: Store, cluster: str, time: str, summary: Mapping[str, Any]) -> None:
    def attempt() -> None:
        old = store.get(HISTORY, cluster)
        body = with_sample(old.body if old else {"cluster": cluster}, time, summary)
        write_dependant(store, HISTORY, cluster, old, body)

    retrying(attempt)


def stored_history(store: Store, cluster: str) -> list[Sample]:
    record = store.get(HISTORY, cluster)
    return timeline(record.body) if record else []


def with_sample(body: Content, time: str, summary: Mapping[str, Any]) -> Content:
    unknown = ("allocated", "cards_allocated") if summary.get("allocation_unknown") else ()
    values = [None if name in unknown else summary.get(name) for name in FIGURES]
    seconds = int(datetime.fromisoformat(time).timestamp())
    arriving = [[seconds, [+(value or 0) for value in values], [int(value is not None) for value in values]]]
    body = dict(body)
    for tier, width, most in TIERS:
        points = [*body.get(tier, ()), *arriving]
        points = sorted(_merged(points, width) if width and arriving else points, key=lambda point: point[0])
        arriving, body[tier] = points[:-most], points[-most:]
    return body


def timeline(body: Content) -> list[Sample]:
    """Oldest first. An average has the time at which its hour or day starts."""
    points = sorted((point for tier, _, _ in reversed(TIERS) for point in body[tier]), key=lambda point: point[0])
    return [_shown(*point) for point in points]


def _shown(seconds: int, sums: Sequence[float], counts: Sequence[int]) -> Sample:
    """A mean is partial if any of its samples was. A point of an earlier release lacks the last figures."""
    means = dict(zip_longest(FIGURES, map(_mean, sums, counts)))
    partial = None if means["partial"] is None else sums[FIGURES.index("partial")] > 0
    return {
        "time": datetime.fromtimestamp(seconds, UTC).isoformat(),
        "cards": means["cards"],
        "cards_allocated": means["cards_allocated"],
        "gpus": means["gpus"],
        "allocated": means["allocated"],
        "utilization_percent": means["utilization_percent"],
        "vram_used_mib": means["vram_used_mib"],
        "power_watts": means["power_watts"],
        "partial": partial,
    }


def _merged(points: Sequence[Point], width: int) -> list[Point]:
    periods: dict[int, Point] = {}
    for seconds, sums, counts in points:
        start = seconds - seconds % width
        if earlier := periods.get(start):
            sums, counts = _added(earlier[1], sums), _added(earlier[2], counts)
        periods[start] = [start, sums, counts]
    return list(periods.values())


def _added(some: Sequence[float], others: Sequence[float]) -> list[float]:
    return [round(one + other, 3) for one, other in zip_longest(some, others, fillvalue=0)]


def _mean(total: float, count: int) -> float | None:
    return None if not count else total if count == 1 else round(total / count, 1)
