"""A cluster's GPU hours in the store.

Its head has the time up to which all is counted, and the hours of the last day, so one write adds a sample or does not.
Days that are over never change. They are copied to a record for their month, and only then leave the head.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from ..._capacity.ledger import Ledger
from ..._clusters.records import CLUSTER, write_dependant
from ..._store.backends.contract import Content
from ..._store.store import Kind, Record, Store
from ..._store.wrapper import retrying
from .granted import events_since, former_tenants
from .reading import Reading
from .series import DAY, HOUR, Series, add_reading, added, by_day

# A sample is no change of anyone's, so the audit trail shows none.
HOURS = Kind("gpu-hours", lambda _: None, large=True)
_KEPT_MONTHS, _MONTHS_BY_THE_HOUR = 24, 2
_MOST_SKEW = 300


def month_start(seconds: float, offset: int = 0) -> datetime:
    time = datetime.fromtimestamp(seconds, UTC)
    year, month = divmod(time.year * 12 + time.month - 1 + offset, 12)
    return datetime(year, month + 1, 1, tzinfo=UTC)


def last_version(store: Store, cluster: str) -> str | None:
    head = store.get(HOURS, cluster)
    return str(head.body["version"]) if head else None


def counted_until(store: Store, cluster: str) -> float | None:
    head = store.get(HOURS, cluster)
    return float(head.body["until"]) if head else None


def record_hours(store: Store, cluster: str, reading: Reading, ledger: Ledger) -> None:
    # A clock that is far ahead would keep every later sample from counting.
    reading.time = now = min(reading.time, store.now() + _MOST_SKEW)

    def attempt() -> bool:
        head = store.get(HOURS, cluster)
        if head and now <= head.body["until"]:
            return False
        if head:
            start, since = max(head.body["until"], month_start(now, -_KEPT_MONTHS).timestamp()), head.body["since"]
        else:
            # The pods that exist tell since when they hold their devices.
            start = month_start(now, -1).timestamp()
            since = max(start, min([now, *(pod.start for pod in reading.pods.values())]))
        series, has_closed = _without_closed_days(store, cluster, head.body) if head else ({}, False)
        tenants = {project: quota.tenant for project, quota in ledger.quotas.items()}
        # Reading the trail reads the whole store, so it is left out while every project is where it was.
        have_stayed = head and head.body.get("tenants", {}).items() <= tenants.items()
        events = [] if have_stayed else events_since(store, datetime.fromtimestamp(start, UTC))
        offers = head.body["offers"] if head else None
        add_reading(series, reading, start, ledger, offers, former_tenants(cluster, events))
        state = {"since": since, "until": now, "version": reading.version, "offers": reading.offers, "tenants": tenants}
        is_kept = write_dependant(store, HOURS, cluster, head, {"cluster": cluster, **state, "series": series})
        if has_closed and is_kept:
            _thin_out(store, cluster, start)
        return is_kept

    if not retrying(attempt) and not store.get(CLUSTER, cluster):
        remove_hours(store, cluster)


def seconds_between(store: Store, cluster: str, since: float, until: float) -> dict[str, list[float]]:
    """The sums of each series. Of an hour or a day that the period cuts, they have that part."""
    head = store.get(HOURS, cluster)
    sums: dict[str, list[float]] = defaultdict(list)
    if not head:
        return sums
    first, last = head.body["since"], head.body["until"]

    def add(series: Series, width: int, skipped: Series) -> None:
        for key, buckets in series.items():
            for start, seconds in buckets.items():
                begin, end = max(int(start), first), min(int(start) + width, last)
                if (inside := min(end, until) - max(begin, since)) > 0 and start not in skipped.get(key, ()):
                    sums[key] = added(sums[key], [each * inside / (end - begin) for each in seconds])

    add(head.body["series"], HOUR, {})
    for name, month in _months(store, cluster):
        if _month(max(since, first)) <= month <= _month(min(until, last)) and (record := store.get(HOURS, name)):
            add(record.body["series"], record.body["width"], head.body["series"])
    return sums


def remove_hours(store: Store, cluster: str) -> None:
    for name in (cluster, *dict(_months(store, cluster))):
        _remove(store, name)


def _month(seconds: float, offset: int = 0) -> str:
    return f"{month_start(seconds, offset):%Y-%m}"


def _months(store: Store, cluster: str) -> Iterator[tuple[str, str]]:
    """The records' names, and their months."""
    for name in store.backend.names(HOURS.name):
        if name.startswith(f"{cluster}@"):
            yield name, name.partition("@")[2]


def _without_closed_days(store: Store, cluster: str, head: Content) -> tuple[Series, bool]:
    today = head["until"] - head["until"] % DAY
    left: Series = {}
    months: dict[str, Series] = defaultdict(dict)
    for key, hours in head["series"].items():
        for start, seconds in hours.items():
            (left if int(start) >= today else months[_month(int(start))]).setdefault(key, {})[start] = seconds
    for month, closed in months.items():
        record = store.get(HOURS, name := f"{cluster}@{month}")
        # One that is by the day has them already: this run read the head long ago.
        if not record or record.body["width"] == HOUR:
            had = record.body["series"] if record else {}
            series = had | {key: had.get(key, {}) | hours for key, hours in closed.items()}
            store.write(HOURS, name, record, {"cluster": cluster, "width": HOUR, "series": series})
    return left, bool(months)


def _thin_out(store: Store, cluster: str, now: float) -> None:
    def thin(name: str) -> Record | None:
        record = store.get(HOURS, name)
        if not record or record.body["width"] == DAY:
            return record
        return store.write(HOURS, name, record, {**record.body, "width": DAY, "series": by_day(record.body["series"])})

    for name, month in _months(store, cluster):
        if month < _month(now, -_KEPT_MONTHS):
            _remove(store, name)
        elif month < _month(now, -_MONTHS_BY_THE_HOUR):
            retrying(partial(thin, name))


def _remove(store: Store, name: str) -> None:
    def attempt() -> None:
        if record := store.get(HOURS, name):
            store.remove(HOURS, record)

    retrying(attempt)
