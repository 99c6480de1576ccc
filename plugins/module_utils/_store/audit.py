"""The audit trail. An event is written inside the record that it describes, so neither exists without the other."""

from __future__ import annotations

import json
import random
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import TypedDict

from .backends.contract import Backend, Content, Stale, Stored
from .parts import PART
from .wrapper import HEAD_KIND, envelope, fetch, fetch_all, is_deleted, retrying

AUDIT = "audit"
CREATED, UPDATED, DELETED = "created", "updated", "deleted"
RESTORED = "restored"
# In a batch's body: the id of the restore that undid its events.
UNDONE_BY = "undone_by"
_BATCH_BYTES = 500_000
# Each run that changes something leaves a small batch. About one in so many looks whether there are that many to merge.
_MERGE_EVERY = 100
_FULL = "full-"
# A batch's name has the digits of its newest event's time. Older releases' names do not.
_DATED = re.compile(r"(\d{20})-")
_UNDATED = "9" * 20
# Beyond these, a time has no form in UTC.
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Event(TypedDict):
    id: str
    time: str
    who: str
    action: str
    kind: str
    name: str
    cluster: str | None
    before: Content | None
    after: Content | None


def event_for(kind: str, name: str, before: Content | None, after: Content | None, who: str) -> Event:
    """An update holds only the fields that differ."""
    cluster = (after or before or {}).get("cluster")
    action = CREATED if before is None else DELETED if after is None else UPDATED
    if before is not None and after is not None:
        differing = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
        before, after = ({key: side.get(key) for key in differing} for side in (before, after))
    return {
        "id": uuid.uuid4().hex,
        "time": datetime.now(UTC).isoformat(timespec="microseconds"),
        "who": who,
        "action": action,
        "kind": kind,
        "name": name,
        "cluster": cluster,
        "before": before,
        "after": after,
    }


def events_of(stored: Stored) -> list[Event]:
    events: list[Event] = (stored.content["body"] if stored.kind == AUDIT else stored.content).get("events", [])
    return events


def copy_out(backend: Backend, records: Iterable[Stored]) -> None:
    """Move the records' events to the trail. Killed halfway, it leaves some in both places, and none in neither."""
    carriers = [stored for stored in records if "events" in stored.content or is_deleted(stored)]
    if not carriers:
        return
    events = [event for stored in carriers for event in stored.content.get("events", ())]
    copied = {event["id"] for event in events}

    def drop(stored: Stored) -> None:
        try:
            _drop(backend, stored, copied)
        except Stale:
            retrying(partial(_drop_from_current, backend, stored, copied))

    with backend.bulk():
        _append(backend, events)
        backend.each(drop, carriers)
    if not random.randrange(_MERGE_EVERY):
        merge_batches(backend)


def merge_batches(backend: Backend) -> None:
    """So that the number of objects grows by one for about a thousand events, and not for each run."""
    names = [name for name in backend.names(AUDIT) if not name.startswith(_FULL)]
    if len(names) < _MERGE_EVERY:
        return
    _rewrite(backend, [batch for batch in backend.each(partial(fetch, backend, AUDIT), names) if batch])


def date_batches(backend: Backend, records: Iterable[Stored]) -> None:
    """So that a query need not read what an older release wrote."""
    _rewrite(backend, [each for each in records if each.kind == AUDIT and _newest(each.name) == _UNDATED])


def _rewrite(backend: Backend, batches: list[Stored]) -> None:
    def delete(batch: Stored) -> None:
        with suppress(Stale):
            backend.delete(batch)

    with backend.bulk():
        _append(backend, in_order(event for batch in batches for event in events_of(batch)))
        backend.each(delete, batches)


def all_records(backend: Backend) -> list[Stored]:
    """Every record that can carry events or secrets: all but the trail itself and the parts of large ones."""
    return [stored for kind in backend.kinds() if kind not in (AUDIT, PART) for stored in fetch_all(backend, kind)]


def read_trail(
    backend: Backend, choose: Callable[[Event], Event | None], since: datetime | None, limit: int | None
) -> list[Event]:
    """What `choose` makes of each event, the oldest first."""
    start = min(max(since, _FIRST), _LAST).astimezone(UTC).isoformat(timespec="microseconds") if since else ""

    def matching(holders: Iterable[Stored]) -> Iterator[Event]:
        return filter(None, (choose(event) for each in holders for event in events_of(each) if event["time"] >= start))

    def newest(events: Iterable[Event]) -> list[Event]:
        ordered = in_order(events)
        return ordered if limit is None else ordered[max(len(ordered) - limit, 0) :]

    # The trail is read last, so that an event that moves there meanwhile is not missed.
    riding = newest(matching(all_records(backend)))

    def attempt() -> list[Event]:
        if not since and limit is None:
            return in_order([*riding, *matching(fetch_all(backend, AUDIT))])
        chosen, at_once = riding, 1
        names = sorted((name for name in backend.names(AUDIT) if _newest(name) >= _digits(start)), key=_newest)
        while names and not (len(chosen) == limit and (not chosen or _newest(names[-1]) < _digits(chosen[0]["time"]))):
            batches = backend.each(partial(fetch, backend, AUDIT), names[-at_once:])
            if not all(batches):
                raise Stale  # It was merged into one that is not on our list.
            chosen = newest([*chosen, *matching(filter(None, batches))])
            names, at_once = names[:-at_once], min(at_once * 2, 32)
        return chosen

    return retrying(attempt)


def _newest(batch_name: str) -> str:
    return dated[1] if (dated := _DATED.match(batch_name.removeprefix(_FULL))) else _UNDATED


def _digits(time: str) -> str:
    return re.sub(r"\D", "", time)[:20]


def by_action(events: Iterable[Event]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {CREATED: [], UPDATED: [], DELETED: []}
    for event in events:
        if event["kind"] != HEAD_KIND:
            names[event["action"]].append(f"{event['kind']}/{event['name']}")
    return names


def in_order(events: Iterable[Event]) -> list[Event]:
    return sorted({event["id"]: event for event in events}.values(), key=lambda event: event["time"])


def batches_of(events: list[Event], undone_by: str | None = None) -> Iterator[tuple[str, Content]]:
    """Names and contents. Those that a restore has undone count as full, so that no release merges them."""
    batches = list(_batches(events))
    for batch in batches:
        start = "" if batch is batches[-1] and not undone_by else _FULL
        name = f"{start}{_digits(max(event['time'] for event in batch))}-{uuid.uuid4().hex}"
        yield name, envelope(body={"events": batch, **({UNDONE_BY: undone_by} if undone_by else {})})


def _append(backend: Backend, events: list[Event]) -> None:
    for name, content in batches_of(events):
        backend.create(AUDIT, name, content)


def _batches(events: list[Event]) -> Iterator[list[Event]]:
    batch: list[Event] = []
    size = 0
    for event in events:
        length = len(json.dumps(event))
        if batch and size + length > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(event)
        size += length
    if batch:
        yield batch


def _drop_from_current(backend: Backend, old: Stored, copied: set[str]) -> None:
    if current := fetch(backend, old.kind, old.name):
        _drop(backend, current, copied)


def _drop(backend: Backend, stored: Stored, copied: set[str]) -> None:
    riding = stored.content.get("events", [])
    left = [event for event in riding if event["id"] not in copied]
    if not left and is_deleted(stored):
        backend.delete(stored)
    elif len(left) < len(riding):
        backend.replace(stored, envelope(**{**stored.content, "events": left}))
