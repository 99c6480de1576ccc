"""GPU hours and their cost, by tenant, project and flavor."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, TypedDict

from ..._base.errors import InvalidInput
from ..._base.quantities import moment
from ..._capacity.named_flavors import Price, prices
from ..._clusters.records import stored_nodes
from ..._hardware.shares import flavor_shares, model_of, share_by_name
from ..._store.audit import Event
from ..._store.store import Store
from ..figures import total
from .granted import granted_seconds
from .records import counted_until, month_start, seconds_between
from .series import COVERAGE, DAY, HOUR, Held, Holder, added


class UsageRow(TypedDict):
    """Hours are in cards, but for `device_hours`, each of which costs `hourly_price`."""

    tenant: str | None
    project: str
    flavor: str
    granted_hours: float | None
    held_hours: float | None
    busy_hours: float | None
    measured_hours: float | None
    borrowed_hours: float | None
    device_hours: float | None
    hourly_price: float | None
    cost: float | None
    currency: str | None


class TenantRow(TypedDict):
    tenant: str | None
    granted_hours: float | None
    held_hours: float | None
    cost: dict[str, float]


class Usage(TypedDict):
    since: str
    until: str
    usage: list[UsageRow]
    uncovered_hours: float
    unwatched_hours: float


def read_time(text: str, now: datetime) -> datetime:
    """A month stands for its start."""
    time = moment(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text, now)
    if not 1970 < time.year < 9999:
        raise InvalidInput(f"is in the year {time.year}. Give a time of the last two years.")
    return time


def period(since: datetime | None, until: datetime | None, now: datetime) -> tuple[datetime, datetime]:
    """By default, from the start of the month in which it ends. It never reaches into the future."""
    end = min(until or now, now)
    start = since or month_start(end.timestamp() - (1 if end < now else 0))
    if start > end:
        raise InvalidInput(f"since ({_shown(start)}) is after {'until' if until else 'now'} ({_shown(end)}).")
    return start, end


def usage_of(store: Store, cluster: str, since: datetime, until: datetime, events: Sequence[Event]) -> Usage:
    """`events` are those of `events_since`."""
    start, end = since.timestamp(), until.timestamp()
    sums = seconds_between(store, cluster, start, end)
    covered, watched, sampled = added(sums.pop(COVERAGE, ()), (0, 0, 0))
    held = {Holder(*key.split(" ")): Held(*seconds) for key, seconds in sums.items()}
    granted = granted_seconds(store, cluster, events, start, end)
    shares, priced = flavor_shares(stored_nodes(store, cluster)), prices(store)
    # That a project held nothing is known only of a time that some sample covers.
    nothing = Held() if covered else None
    return {
        "since": _shown(since),
        "until": _shown(until),
        "usage": [
            _row(holder, granted.get(holder, 0), held.get(holder, nothing), shares, priced)
            for holder in sorted({*held, *granted}, key=lambda each: (not each.tenant, each))
        ],
        "uncovered_hours": _hours(max(end - start - covered, 0)),
        "unwatched_hours": _hours(max(sampled - watched, 0)),
    }


def recent_months(store: Store, cluster: str, events: Sequence[Event]) -> list[Usage]:
    """Last month, and this one up to its last sample or else to this morning, so that it changes only with those."""
    now = store.now()
    end = datetime.fromtimestamp(max(now - now % DAY, counted_until(store, cluster) or 0), UTC)
    periods = pairwise((month_start(now, -1), month_start(now), end))
    return [usage_of(store, cluster, since, until, events) for since, until in periods]


def cost_by_currency(rows: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    costs: dict[str, float] = defaultdict(float)
    for row in rows:
        if row["currency"] and row["cost"] is not None:
            costs[row["currency"]] += row["cost"]
    return {currency: round(cost, 2) for currency, cost in sorted(costs.items())}


def by_tenant(rows: Sequence[UsageRow]) -> list[TenantRow]:
    tenants = {
        name: [row for row in rows if row["tenant"] == name] for name in dict.fromkeys(r["tenant"] for r in rows)
    }
    return [
        {
            "tenant": name,
            "granted_hours": total((row["granted_hours"] for row in own), 4),
            "held_hours": total((row["held_hours"] for row in own), 4),
            "cost": cost_by_currency(own),
        }
        for name, own in tenants.items()
    ]


def _row(
    holder: Holder, granted: float, held: Held | None, shares: Mapping[str, float], priced: Mapping[str, Price]
) -> UsageRow:
    sized = held if held and not held.unsized else None
    as_held = sized.cards / sized.devices if sized and sized.devices else None
    share = shares.get(holder.flavor) or as_held or share_by_name(holder.flavor)
    if price := priced.get(holder.flavor):
        paid, part = held.devices if held else None, 1.0
    else:
        price, paid, part = priced.get(model_of(holder.flavor)), sized.cards if sized else None, as_held or share or 0
    busy = None
    if sized and (sized.measured or not sized.cards):
        busy = sized.cards * sized.busy / sized.measured if sized.measured else 0
    return {
        "tenant": holder.tenant or None,
        "project": holder.project,
        "flavor": holder.flavor,
        "granted_hours": _hours(granted * (share or 0)) if share or not granted else None,
        "held_hours": _hours(sized.cards) if sized else None,
        "busy_hours": None if busy is None else _hours(busy),
        "measured_hours": _hours(sized.measured) if sized else None,
        "borrowed_hours": _hours(sized.borrowed) if sized else None,
        "device_hours": _hours(held.devices) if held else None,
        "hourly_price": round(price.hourly * part, 6) if price and part else None,
        "cost": round(paid / HOUR * price.hourly, 2) if price and paid is not None else None,
        "currency": price.currency if price else None,
    }


def _hours(seconds: float) -> float:
    return round(seconds / HOUR, 4)


def _shown(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds")
