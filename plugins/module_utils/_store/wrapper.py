"""What every record is wrapped in, and the format version that says how to read it.

`body` is the record, `sealed` its secrets and `events` what the audit trail has yet to copy out. `removing` marks a
record whose dependants are being counted. A large record has its body in `parts`. One with neither is deleted.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

from .._base.errors import Conflict, Refused
from .backends.contract import Backend, Content, Stale, Stored
from .faults import damaged

FORMAT = 1
HEAD_KIND = "store"
# Beside the head's body, these two keep runs out of a store. FORMERLY, in its body, lists what it was copied from.
COPYING, MOVED_TO, FORMERLY = "copying", "moved_to", "formerly"
# Beside the head's body in a copy: what it is a copy of, its digest when it was made, and whether COPYING is a restore.
READ_ONLY, COPIED, RESTORING = "read_only", "copied", "restoring"
# In the head's body, which older releases keep: the backup that was restored, until that is accepted.
UNACCEPTED = "unaccepted_restore"
_FIELDS = {"format", "body", "sealed", "events", "removing", "parts", COPYING, MOVED_TO, READ_ONLY, COPIED, RESTORING}
_OF_AN_EVENT = {"id", "time", "who", "action", "kind", "name", "cluster", "before", "after"}
# What the body of each of the store's own kinds must have.
_OF_A_BODY = {HEAD_KIND: {"id"}, "audit": {"events"}, "part": {"of", "written", "text"}}
_RETRY_SECONDS = 120

Result = TypeVar("Result")


def envelope(**fields: Any) -> Content:
    return {"format": FORMAT, **{name: value for name, value in fields.items() if value not in (None, [])}}


def is_deleted(stored: Stored) -> bool:
    return "body" not in stored.content and "parts" not in stored.content


def fetch(backend: Backend, kind: str, name: str) -> Stored | None:
    stored = backend.get(kind, name)
    return stored and readable(backend, stored)


def fetch_all(backend: Backend, kind: str) -> list[Stored]:
    return [readable(backend, stored) for stored in backend.items(kind)]


def readable(backend: Backend, stored: Stored) -> Stored:
    """The shape is all that speaks for a record without a checksum."""
    content = stored.content
    try:
        if content["format"] > FORMAT and not stored.is_checked:
            unless = "unless it is from a newer release that you must install"
            raise damaged(backend.location, f"the {stored.kind} {stored.name} has a wrong format, {unless}")
        if content["format"] > FORMAT:
            raise Refused(
                f"The store {backend.location} is from a newer release: it has format {content['format']}, "
                f"and this release reads up to {FORMAT}. Upgrade accelfleet.core to use it."
            )
        events = content.get("events", ())
        is_sound = content.keys() <= _FIELDS
        if stored.kind in _OF_A_BODY:
            is_sound &= _OF_A_BODY[stored.kind] <= content["body"].keys()
            events = content["body"].get("events", events)
        if is_sound and (not events or all(event.keys() >= _OF_AN_EVENT for event in events)):
            return stored
    except (KeyError, TypeError, AttributeError):
        pass
    raise damaged(backend.location, f"the {stored.kind} {stored.name} is not as it was written")


def retrying(attempt: Callable[[], Result]) -> Result:
    """Run `attempt`, which reads and then writes, until no other writer gets in between."""
    deadline, pause = time.monotonic() + _RETRY_SECONDS, 0.005
    while time.monotonic() < deadline:
        try:
            return attempt()
        except Stale:
            time.sleep(random.uniform(0, pause))
            pause = min(pause * 2, 0.5)
    raise Conflict(f"Other runs kept changing the same records for {_RETRY_SECONDS} s. Run again, or fewer at once.")
