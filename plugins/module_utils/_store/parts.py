"""A body too large for one record, kept in parts. They are written first, so a reader never sees half of one."""

from __future__ import annotations

import base64
import json
import time
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress

from .backend import Backend, Content, Stale
from .envelopes import envelope, fetch, fetch_all

PART = "part"
_PART_CHARACTERS = 700_000
_ABANDONED_AFTER_SECONDS = 3600


def write_parts(backend: Backend, kind: str, name: str, body: Content) -> list[str]:
    text = base64.b64encode(zlib.compress(json.dumps(body, separators=(",", ":")).encode())).decode()
    names = []
    for start in range(0, len(text), _PART_CHARACTERS):
        part = {"of": [kind, name], "written": time.time(), "text": text[start : start + _PART_CHARACTERS]}
        names.append(backend.create(PART, uuid.uuid4().hex, envelope(body=part)).name)
    return names


def read_parts(backend: Backend, names: Iterable[str]) -> Content:
    """Stale if a writer has replaced them since their head was read."""
    texts = []
    for name in names:
        if not (part := fetch(backend, PART, name)):
            raise Stale
        texts.append(part.content["body"]["text"])
    body: Content = json.loads(zlib.decompress(base64.b64decode("".join(texts))))
    return body


def delete_parts(backend: Backend, names: Iterable[str]) -> None:
    for name in names:
        with suppress(Stale):
            if part := fetch(backend, PART, name):
                backend.delete(part)


def collect_abandoned(backend: Backend) -> None:
    """Delete the parts that a killed writer left. Young ones may belong to a writer that is still at work."""
    for part in fetch_all(backend, PART):
        if part.content["body"]["written"] < time.time() - _ABANDONED_AFTER_SECONDS:
            head = fetch(backend, *part.content["body"]["of"])
            if not head or part.name not in head.content.get("parts", ()):
                delete_parts(backend, [part.name])
