"""The few operations that every back end of the store offers, and the limit that all of them keep."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ..._base.errors import InvalidInput
from ..faults import Damaged

# A Kubernetes API server takes little more in one object.
MAX_RECORD_BYTES = 1_000_000
_COMPRESS_ABOVE = 16_384
# The kind under which a hub keeps its damaged objects. They are no part of the store.
SET_ASIDE = "damaged"

Content = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Stale(Exception):
    """The record is not as the writer last saw it."""


@dataclass(frozen=True, slots=True)
class Stored:
    """`writes` has the ids of the latest writes, for a back end whose answers can get lost.

    Older releases write no checksum, so their records are not `is_checked`.
    """

    kind: str
    name: str
    revision: str
    content: Content
    writes: str = ""
    is_checked: bool = field(default=True, compare=False)


class Backend(Protocol):
    """Each write is atomic by itself, and gives the record a revision that it never had before.

    A read of what is not as it was written raises Damaged.
    """

    location: str
    has_transactions: bool

    def now(self) -> float:
        """Seconds since 1970, by the clock that all who share the store have in common."""

    def kinds(self) -> list[str]: ...

    def get(self, kind: str, name: str) -> Stored | None: ...

    def items(self, kind: str) -> list[Stored]:
        """In the order of their names."""

    def names(self, kind: str) -> list[str]:
        """In order, and without the cost of reading the records."""

    def snapshot(self, damage: list[Damaged]) -> list[Stored]:
        """Every record as it was at one moment, whatever others write meanwhile. `damage` gets what cannot be read."""

    def create(self, kind: str, name: str, content: Content) -> Stored:
        """Stale if the record exists."""

    def replace(self, old: Stored, content: Content) -> Stored:
        """Stale if the record has changed or gone."""

    def delete(self, old: Stored) -> None:
        """Stale if the record has changed or gone."""

    def bulk(self) -> AbstractContextManager[object]:
        """For many writes. With `has_transactions`, any error but Stale takes all back. Else a first part may stay."""

    def each(self, act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """For reads and writes whose order does not matter. If one fails, any of the others may have happened."""

    def mend(self, fill: Callable[[Backend], None]) -> list[str]:
        """Set aside what cannot be read, and return where. `fill` gets what is left, which of a file is nothing."""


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


def checksum(kind: str, name: str, data: bytes) -> int:
    """Against accidents, so it needs no key. It is not in the content, which older releases write back as it is."""
    return zlib.crc32(data, zlib.crc32("\0".join((kind, name, "")).encode(errors="surrogatepass")))


def decode(data: bytes) -> Content:
    # As text, which spares json its guess at the encoding.
    content: Content = json.loads((data if data.startswith(b"{") else zlib.decompress(data)).decode())
    return content
