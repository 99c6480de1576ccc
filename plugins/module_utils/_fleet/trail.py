"""audit_info: the events that the filters leave, and a word on each filter that could never have matched."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

from .._base.names import suggestion
from .._capacity.trail import holders_in, narrowed
from .._store.audit import AUDIT, Event, read_trail
from .._store.parts import PART
from .._store.store import Store

_OF_A_RECORD, _OF_A_GRANT = ("cluster", "kind", "name"), ("tenant", "project")
FILTERS = (*_OF_A_RECORD, *_OF_A_GRANT)


def query(store: Store, filters: Mapping[str, str], since: datetime | None, limit: int | None) -> list[Event]:
    """`filters` has those that were given, in lower case."""
    seen: defaultdict[str, set[str]] = defaultdict(set)

    def choose(event: Event) -> Event | None:
        values = {field: str(event.get(field) or "").lower() for field in _OF_A_RECORD}
        holders = (pair for holder in holders_in(event) for pair in zip(_OF_A_GRANT, holder, strict=True))
        for field, value in (*values.items(), *holders):
            seen[field].add(value or "")
        if any(filters.get(field, value) != value for field, value in values.items()):
            return None
        return narrowed(event, filters.get("tenant"), filters.get("project")) if filters.keys() - values else event

    events = read_trail(store.backend, choose, since, limit)
    if not events and limit != 0:
        seen["kind"] |= {*store.backend.kinds()} - {AUDIT, PART}
        store.warnings += _unmatched(filters, seen, "No event since then" if since else "No event")
    return events


def _unmatched(filters: Mapping[str, str], seen: Mapping[str, set[str]], none: str) -> Iterator[str]:
    for field, value in filters.items():
        if value not in seen[field]:
            meant = next((other for other in (*_OF_A_GRANT, "cluster") if value in seen[other]), None)
            advice = f"That is a {meant}: use that option." if meant else suggestion(value, sorted(seen[field] - {""}))
            yield f"{none} is of the {field} {value}. {advice}"
