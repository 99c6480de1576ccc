"""What a restore undoes, and what it keeps of the store that it overwrites. No I/O."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from .audit import AUDIT, CREATED, DELETED, RESTORED, Event, batches_of, event_for, in_order
from .backends.contract import Content
from .image import Image, Key, seen
from .wrapper import HEAD_KIND

REVIVED, REVERTED, REMOVED = "revived", "reverted", "removed"
_MOST_NAMED = 20


@dataclass(frozen=True)
class Restore:
    """`trail` has the events that the backup lacks. Without `is_known`, more may be undone than `undone` says."""

    event: Event
    trail: dict[Key, Content]
    undone: list[Content]
    is_known: bool

    def warnings(self) -> list[str]:
        said = []
        if self.undone:
            said.append(f"The restore undoes later changes, and undone has the details: {_named(self.undone)}.")
        if not self.is_known:
            said.append("The store that the restore replaces is damaged or gone, so not all that it undoes is known.")
        if any(each["kind"] == HEAD_KIND for each in self.undone):
            said.append("The restored store opens with the master key of the backup's time, not with today's.")
        return [
            *said,
            "If anything was granted or revoked after the backup, do that again. Then run fleet_store with "
            "accept_restore: true. Until then no project gets more than it has on its cluster, and new leases, "
            "autoscale and MIG changes wait.",
        ]


def planned(found: Image, backup: Image, who: str) -> Restore:
    is_known = found.head is not None and not found.damage
    undone = _undone(found, backup, is_known=is_known)
    summary = {"from": backup.location, "undone": _named(undone)}
    event = event_for(HEAD_KIND, HEAD_KIND, None, summary, who) | {"action": RESTORED}
    later = in_order(each for id_, each in found.events.items() if id_ not in backup.events)
    trail = {(AUDIT, name): content for name, content in batches_of(later, undone_by=event["id"])}
    return Restore(event, trail, undone, is_known)


def _undone(found: Image, backup: Image, *, is_known: bool) -> list[Content]:
    """The fields come from the events, which hold no secret. Some records change without one."""
    events: dict[Key, list[Event]] = defaultdict(list)
    for event in in_order(each for id_, each in found.history.items() if id_ not in backup.history):
        if event["action"] != RESTORED and not (event["kind"] == HEAD_KIND and "accepted" in (event["after"] or {})):
            events[event["kind"], event["name"]].append(event)
    undone = {key: entry for key, its in events.items() if (entry := _net(its))}
    for key in (found.live.keys() | backup.live.keys()) - undone.keys() if is_known else ():
        now, then = found.live.get(key), backup.live.get(key)
        if not (now and then) or seen(now) != seen(then):
            action = REVIVED if not now else REVERTED if then else REMOVED
            undone[key] = {"action": action, "cluster": None, "before": None, "after": None}
    return [{"kind": kind, "name": name, **undone[kind, name]} for kind, name in sorted(undone)]


def _net(events: list[Event]) -> Content | None:
    """`before` is what the record says now, and `after` what the restore makes of that."""
    was_there, is_there = events[0]["action"] != CREATED, events[-1]["action"] != DELETED
    then: Content = {}
    now: Content = {}
    for event in events:
        before, after = event["before"] or {}, event["after"] or {}
        for field in before | after:
            then.setdefault(field, before.get(field))
            now[field] = after.get(field)
    if not (fields := [field for field in now if now[field] != then[field]]):
        return None
    return {
        "action": REVIVED if not is_there else REVERTED if was_there else REMOVED,
        "cluster": events[-1]["cluster"],
        "before": {field: now[field] for field in fields} if is_there else None,
        "after": {field: then[field] for field in fields} if was_there else None,
    }


def _named(undone: list[Content]) -> str:
    """What comes back is first, as it may have been revoked."""
    first = sorted(undone, key=lambda each: each["action"] == REMOVED)[:_MOST_NAMED]
    more = [f"{len(undone) - _MOST_NAMED:,} more"] if len(undone) > _MOST_NAMED else []
    return ", ".join([*(f"{_title(each)} is {each['action']}" for each in first), *more])


def _title(entry: Content) -> str:
    return "the master key" if entry["kind"] == HEAD_KIND else f"{entry['kind']} {entry['name']}"
