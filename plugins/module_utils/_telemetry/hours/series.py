"""Seconds of use, summed by the hour. Each sample adds only what lies after the last, so nothing counts twice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..._capacity.ledger import Ledger
from ..gpu_pods import NodeOffers, held_as
from .reading import Reading

HOUR, DAY = 3600, 86_400
# How long before it a sample speaks for: of utilization, and of the pods if it could not watch them.
SAMPLE_SECONDS = 900
COVERAGE = "coverage"

Series = dict[str, dict[str, list[float]]]
"""By `Holder.key` and the start of the hour, a `Held`. Under COVERAGE, the covered, watched and sampled seconds."""
Moves = Mapping[str, Sequence[tuple[float, str]]]
"""By project, each time at which it left a tenant, and that tenant. The oldest are first."""


class Holder(NamedTuple):
    """Outside any project, `tenant` is empty and `project` the namespace."""

    tenant: str
    project: str
    flavor: str

    @property
    def key(self) -> str:
        return " ".join(self)


class Held(NamedTuple):
    """Seconds times devices, and times cards. `unsized` are the devices whose share of a card is not known."""

    devices: float = 0
    unsized: float = 0
    cards: float = 0
    borrowed: float = 0
    measured: float = 0
    busy: float = 0


def add_reading(
    series: Series, reading: Reading, start: float, ledger: Ledger, earlier_offers: NodeOffers | None, moves: Moves
) -> None:
    """From `start` to the reading's time. `earlier_offers` are the last sample's, and None for the first."""
    now, recent = reading.time, max(start, reading.time - SAMPLE_SECONDS)
    if earlier_offers is not None:
        _spread(series, COVERAGE, start, now, (reading.watched or recent == start, reading.watched, 1))
    for pod in reading.pods.values():
        quota = ledger.quotas.get(pod.namespace)
        first, end = max(pod.start, start), now if pod.end is None else min(pod.end, now)
        busy = reading.busy.get((pod.namespace, pod.name)) if pod.end is None else None
        for left, tenant in (*moves.get(pod.namespace, ()), (end, quota.tenant if quota else "")):
            last = min(left, end)
            for resource, count in pod.requests.items() if tenant or pod.node in ledger.pool else ():
                flavor, share = held_as(pod, resource, reading.offers, earlier_offers or {})
                key, cards = Holder(tenant, pod.namespace, flavor).key, count * (share or 0)
                _spread(series, key, first, last, Held(count, 0 if share else count, cards, cards * pod.borrows))
                if busy is not None:
                    _spread(series, key, max(first, recent), last, Held(measured=cards, busy=cards * busy / 100))
            first = max(first, last)


def by_day(series: Series) -> Series:
    days: Series = {}
    for key, hours in series.items():
        for start, seconds in hours.items():
            _add(days, key, int(start) - int(start) % DAY, seconds)
    return days


def added(some: Sequence[float], others: Sequence[float]) -> list[float]:
    return [one + other for one, other in zip_longest(some, others, fillvalue=0)]


def _spread(series: Series, key: str, start: float, end: float, rates: Sequence[float]) -> None:
    for hour, seconds in _hours(start, end):
        _add(series, key, hour, [rate * seconds for rate in rates])


def _hours(start: float, end: float) -> Iterator[tuple[int, float]]:
    while start < end:
        hour = int(start - start % HOUR)
        yield hour, min(end, hour + HOUR) - start
        start = hour + HOUR


def _add(series: Series, key: str, start: int, seconds: Sequence[float]) -> None:
    own = series.setdefault(key, {})
    own[str(start)] = [round(each, 2) for each in added(own.get(str(start), ()), seconds)]
