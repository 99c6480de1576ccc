"""A back end that reads another and keeps its writes to itself. It is all there is to the store's check mode."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

from ..._base.errors import Refused
from ..faults import Damaged
from .contract import Backend, Content, Item, Result, Stale, Stored, encode


class CheckModeBackend:
    def __init__(self, real: Backend) -> None:
        self.location = real.location
        self.has_transactions = False
        self._real = real
        self._written: dict[str, dict[str, Stored | None]] = {}
        self._real_names: dict[str, set[str]] = {}

    def now(self) -> float:
        return self._real.now()

    def kinds(self) -> list[str]:
        return sorted(kind for kind in {*self._real.kinds(), *self._written} if self.items(kind))

    def get(self, kind: str, name: str) -> Stored | None:
        written = self._written.get(kind, {})
        return written[name] if name in written else self._real.get(kind, name)

    def items(self, kind: str) -> list[Stored]:
        named = {stored.name: stored for stored in self._real.items(kind)} | self._written.get(kind, {})
        return [stored for name in sorted(named) if (stored := named[name])]

    def names(self, kind: str) -> list[str]:
        written = self._written.get(kind, {})
        return sorted(name for name in {*self._real.names(kind), *written} if written.get(name, True))

    def snapshot(self, damage: list[Damaged]) -> list[Stored]:
        kept = [each for each in self._real.snapshot(damage) if each.name not in self._written.get(each.kind, {})]
        return kept + [stored for written in self._written.values() for stored in written.values() if stored]

    def create(self, kind: str, name: str, content: Content) -> Stored:
        # One list for all, since each read of a hub is a round trip.
        if kind not in self._real_names:
            self._real_names[kind] = set(self._real.names(kind))
        if (name in self._real_names[kind] or name in self._written.get(kind, {})) and self.get(kind, name):
            raise Stale
        return self._put(kind, name, content)

    def replace(self, old: Stored, content: Content) -> Stored:
        self._check(old)
        return self._put(old.kind, old.name, content)

    def delete(self, old: Stored) -> None:
        self._check(old)
        self._written.setdefault(old.kind, {})[old.name] = None

    def bulk(self) -> AbstractContextManager[object]:
        return nullcontext()

    def each(self, act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return [act(item) for item in items]

    def mend(self, fill: Callable[[Backend], None]) -> list[str]:
        raise AssertionError("Check mode mends nothing.")

    def _check(self, old: Stored) -> None:
        """What others have written since `old` was read is for the real write to find."""
        current = self._written.get(old.kind, {}).get(old.name, old)
        if not current or current.revision != old.revision:
            raise Stale

    def _put(self, kind: str, name: str, content: Content) -> Stored:
        encode(kind, name, content)
        stored = self._written.setdefault(kind, {})[name] = Stored(kind, name, uuid.uuid4().hex, content)
        return stored


class ReadOnly(CheckModeBackend):
    """For a copy. It has the store's id, so the two could grant the same GPUs and leases."""

    def refusal(self) -> Refused:
        return Refused(
            f"{self.location} is a copy, which can only be read. Point `store` at the store itself. To put the copy "
            "to use, restore it: run fleet_store with it as store, the store's place as copy_to, and overwrite: true."
        )

    def delete(self, old: Stored) -> None:
        raise self.refusal()

    def _put(self, kind: str, name: str, content: Content) -> Stored:
        raise self.refusal()
