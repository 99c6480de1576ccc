"""A body too large for one record, kept in parts. They are written first, so a reader never sees half of one."""

from __future__ import annotations

import base64
import json
import time
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial

from .backends.contract import Backend, Content, Stale, Stored
from .faults import damaged
from .wrapper import envelope, fetch, fetch_all

PART = "part"
_PART_CHARACTERS = 700_000
_ABANDONED_AFTER_SECONDS = 3600


def write_parts(backend: Backend, kind: str, name: str, body: Content) -> list[str]:
    """Their head must exist and have been read before, since a change to it is what stops a writer that is too late."""
    text = base64.b64encode(zlib.compress(json.dumps(body, separators=(",", ":")).encode())).decode()

    def write(start: int) -> str:
        part = {"of": [kind, name], "written": time.time(), "text": text[start : start + _PART_CHARACTERS]}
        return backend.create(PART, f"{kind}.{uuid.uuid4().hex}", envelope(body=part)).name

    return backend.each(write, range(0, len(text), _PART_CHARACTERS))


def read_parts(backend: Backend, head: Stored) -> Content:
    """Stale if a writer has replaced them since their head was read."""
    parts = backend.each(partial(fetch, backend, PART), head.content["parts"])
    if not all(parts) and fetch(backend, head.kind, head.name) != head:
        raise Stale
    data = joined(filter(None, parts)) if all(parts) else None
    if data is None:
        raise damaged(backend.location, f"the {head.kind} {head.name} has a part that is damaged or gone")
    body: Content = json.loads(data)
    return body


def joined(parts: Iterable[Stored]) -> bytes | None:
    """None if they do not fit zlib's own checksum."""
    try:
        return zlib.decompress(base64.b64decode("".join(part.content["body"]["text"] for part in parts)))
    except (ValueError, TypeError, zlib.error):
        return None


def delete_parts(backend: Backend, names: Iterable[str]) -> None:
    for name in names:
        with suppress(Stale):
            if part := fetch(backend, PART, name):
                backend.delete(part)


def collect_abandoned(backend: Backend) -> None:
    """Delete the parts that a killed writer left. Young ones may belong to a writer that is still at work."""

    @cache
    def in_use(kind: str) -> set[str]:
        return {name for head in fetch_all(backend, kind) for name in head.content.get("parts", ())}

    # A name tells the kind of its head, so those in use need not be read. Older releases' names do not.
    for name in backend.names(PART):
        kind = name.rpartition(".")[0]
        part = None if kind and name in in_use(kind) else fetch(backend, PART, name)
        if part and part.content["body"]["written"] < time.time() - _ABANDONED_AFTER_SECONDS:
            head = fetch(backend, *part.content["body"]["of"])
            if not head or name not in head.content.get("parts", ()):
                with suppress(Stale):
                    if head:
                        # If the writer is only slow, or its clock is, it now finds its head changed and starts again.
                        backend.replace(head, head.content)
                    backend.delete(part)
