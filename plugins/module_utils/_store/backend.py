"""The few operations that every back end of the store offers, and the limit that all of them keep."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from .._base.errors import InvalidInput, Unreachable

# A Kubernetes API server takes little more in one object.
MAX_RECORD_BYTES = 1_000_000
_COMPRESS_ABOVE = 16_384

Content = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Stale(Exception):
    """The record is not as the writer last saw it."""


class Away(Unreachable):
    """The store does not answer, as opposed to a cluster or a cloud that the task works on."""


@dataclass(frozen=True, slots=True)
class Stored:
    """`writes` has the ids of the latest writes, for a back end whose answers can get lost."""

    kind: str
    name: str
    revision: str
    content: Content
    writes: str = ""


class Backend(Protocol):
    """Each write is atomic by itself, and gives the record a revision that it never had before."""

    location: str

    def now(self) -> float:
        """Seconds since 1970, by the clock that all who share the store have in common."""

    def kinds(self) -> list[str]: ...

    def get(self, kind: str, name: str) -> Stored | None: ...

    def items(self, kind: str) -> list[Stored]:
        """In the order of their names."""

    def names(self, kind: str) -> list[str]:
        """In order, and without the cost of reading the records."""

    def snapshot(self) -> list[Stored]:
        """Every record as it was at one moment, whatever others write meanwhile."""

    def create(self, kind: str, name: str, content: Content) -> Stored:
        """Stale if the record exists."""

    def replace(self, old: Stored, content: Content) -> Stored:
        """Stale if the record has changed or gone."""

    def delete(self, old: Stored) -> None:
        """Stale if the record has changed or gone."""

    def bulk(self) -> AbstractContextManager[object]:
        """A hint that many writes follow. It is no transaction: any first part of them may be all that happens."""

    def each(self, act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """For reads and writes whose order does not matter. If one fails, any of the others may have happened."""


def encode(kind: str, name: str, content: Content) -> bytes:
    data = json.dumps(content, separators=(",", ":")).encode()
    if len(data) > _COMPRESS_ABOVE:
        data = zlib.compress(data)
    if len(data) > MAX_RECORD_BYTES:
        raise InvalidInput(
            f"The {kind} {name} would take {len(data):,} bytes, and a record may take {MAX_RECORD_BYTES:,}. "
            "Make it smaller, or split it."
        )
    return data


def decode(data: bytes) -> Content:
    content: Content = json.loads(data if data.startswith(b"{") else zlib.decompress(data))
    return content
