"""A store at one moment, with all that is wrong in it."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from functools import cached_property, partial

from .audit import AUDIT, CREATED, DELETED, UNDONE_BY, Event, events_of, in_order
from .backends.contract import SET_ASIDE, Backend, Content, Stored
from .faults import Damaged, damaged, noting
from .parts import PART, joined
from .wrapper import COPIED, COPYING, FORMERLY, HEAD_KIND, MOVED_TO, READ_ONLY, UNACCEPTED, is_deleted, readable

Key = tuple[str, str]
HEAD_KEY = HEAD_KIND, HEAD_KIND
_MOST_NAMED = 5


class Image:
    """`records` are those that can be read, but for the head."""

    def __init__(self, backend: Backend) -> None:
        self.location = backend.location
        self._unread: list[Damaged] = []
        found = noting(self._unread, partial(readable, backend), backend.snapshot(self._unread))
        self.records = {(each.kind, each.name): each for each in found if each.kind != SET_ASIDE}
        self.head = self.records.pop(HEAD_KEY, None)
        self.marks = self.head.content if self.head else {}
        self.body: Content = self.marks.get("body", {})

    @property
    def id(self) -> str | None:
        return self.body.get("id")

    @cached_property
    def live(self) -> dict[Key, Stored]:
        return {key: it for key, it in self.records.items() if it.kind not in (AUDIT, PART) and not is_deleted(it)}

    @cached_property
    def events(self) -> dict[str, Event]:
        return {event["id"]: event for each in self.everything() for event in events_of(each)}

    @cached_property
    def history(self) -> dict[str, Event]:
        """The events that led to this state: all but those that a restore has undone."""
        batches = (each for each in self.records.values() if each.kind == AUDIT)
        undone = (each for each in batches if each.content["body"].get(UNDONE_BY) in self.events)
        ids = {event["id"] for batch in undone for event in events_of(batch)}
        return {id_: event for id_, event in self.events.items() if id_ not in ids}

    @cached_property
    def is_copy(self) -> bool:
        """As opposed to a store in use. An older release's copy is known only by being as it was made."""
        return READ_ONLY in self.marks or MOVED_TO in self.marks or self.is_as_copied

    @property
    def is_as_copied(self) -> bool:
        return COPIED in self.marks and self.marks[COPIED] == self.digest

    @cached_property
    def digest(self) -> str:
        """Of what users can see, which tidying up does not change. Copies of all releases hold it, so it stays so."""
        head = {name: value for name, value in self.body.items() if name != FORMERLY}
        records = {f"{kind}/{name}": seen(each) for (kind, name), each in self.live.items()}
        named = (name for each in self.live.values() for name in each.content.get("parts", ()))
        parts = {name for name in named if (PART, name) in self.records}
        whole = [head, records, sorted(parts), sorted(self.events)]
        return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()

    def state(self) -> object:
        """As `digest`, without the trail and without what a restore adds."""
        head = {name: value for name, value in self.body.items() if name not in (FORMERLY, UNACCEPTED)}
        return head, {key: seen(each) for key, each in self.live.items()}

    def everything(self) -> list[Stored]:
        return [*self.records.values(), *filter(None, [self.head])]

    @cached_property
    def lost(self) -> dict[Key, str]:
        """The records that should be there whole and are not, each with what is wrong."""
        if COPYING in self.marks:
            return {}
        lost = dict.fromkeys(self._vanished(), "is gone, though the audit trail has no removal")
        for key, each in self.live.items():
            parts = [self.records.get((PART, name)) for name in each.content.get("parts", ())]
            there = [*filter(None, parts)]
            if len(there) < len(parts) or (parts and joined(there) is None):
                lost[key] = "has a part that is damaged or gone"
        return lost

    @cached_property
    def damage(self) -> list[str]:
        headless = ["the record that holds its id and keys is gone"] if self.records and not self.head else []
        lost = (f"the {kind} {name} {wrong}" for (kind, name), wrong in self.lost.items())
        return [*(what for error in self._unread for what in error.details["damage"]), *headless, *lost]

    def refuse_if_damaged(self) -> None:
        if self.damage:
            more = [f"{len(self.damage) - _MOST_NAMED:,} more"] if len(self.damage) > _MOST_NAMED else []
            kind = type(self._unread[0]) if self._unread else Damaged
            what = "; ".join(self.damage[:_MOST_NAMED] + more)
            error = damaged(self.location, what, kind, can_salvage=self.head is not None)
            error.details["damage"] = self.damage[:1000]
            raise error

    def _vanished(self) -> list[Key]:
        """By count and by time, as the first is off after a loss, and the second where clocks differ."""
        balance: Counter[Key] = Counter()
        last: dict[Key, str] = {}
        for event in in_order(each for each in self.history.values() if (each["kind"], each["name"]) not in self.live):
            key = event["kind"], event["name"]
            last[key] = event["action"]
            balance[key] += (last[key] == CREATED) - (last[key] == DELETED)
        return [key for key, count in balance.items() if count > 0 and last[key] != DELETED and key != HEAD_KEY]


def seen(stored: Stored) -> list[object]:
    return [stored.content.get(field) for field in ("body", "parts", "sealed")]
