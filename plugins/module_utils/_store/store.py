"""Records with compare-and-swap, sealed secrets and an audit trail, on any back end."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .._base.errors import SealerUnconfigured, WrongMasterKey
from .audit import Event, copy_out, event_for
from .backend import Backend, Content, Stale, Stored
from .envelopes import HEAD_KIND, envelope, fetch, fetch_all, is_deleted, retrying
from .master_key import KeySource, new_key
from .parts import collect_abandoned, delete_parts, read_parts, write_parts
from .rehearsal import Rehearsal
from .sealing import Keyring, unlocked


@dataclass(frozen=True)
class Kind:
    """`summary` is what the audit trail and the diff show of a body. A write that leaves it equal is no change."""

    name: str
    summary: Callable[[Content], Content | None] = dict
    large: bool = False


@dataclass(frozen=True, slots=True)
class Record:
    body: Content
    stored: Stored

    @property
    def name(self) -> str:
        return self.stored.name


HEAD = Kind(HEAD_KIND, lambda body: {"key_generation": body["key_generation"]} if "keyring" in body else None)


class Store:
    """A write names the record as it was read, or None for a new one, and raises Stale if that is out of date."""

    def __init__(self, backend: Backend, key: KeySource, who: str, *, check_mode: bool = False) -> None:
        self.backend: Backend = Rehearsal(backend) if check_mode else backend
        self.key = key
        self.check_mode = check_mode
        self.events: list[Event] = []
        self.warnings: list[str] = []
        self._who = who
        self._carriers: dict[tuple[str, str], Stored] = {}
        self._wrote_parts = False
        self._master_key: bytes | None = None
        self._head = self.get(HEAD, HEAD.name)

    def rehearsal(self) -> Store:
        """A view that fails where this store would, and writes nothing."""
        view = Store(Rehearsal(self.backend), self.key, self._who, check_mode=self.check_mode)
        view._master_key = self._master_key
        return view

    @property
    def exists(self) -> bool:
        return self._head is not None

    def head(self) -> Record:
        """The record that makes this a store. The first write makes it."""
        fresh = envelope(body={"id": str(uuid.uuid4())})

        def attempt() -> Record:
            return self.get(HEAD, HEAD.name) or self._record(self.backend.create(HEAD.name, HEAD.name, fresh))

        self._head = retrying(attempt)
        return self._head

    def get(self, kind: Kind, name: str) -> Record | None:
        def attempt() -> Record | None:
            stored = fetch(self.backend, kind.name, name)
            return self._record(stored) if stored and not is_deleted(stored) else None

        return retrying(attempt)

    def items(self, kind: Kind) -> list[Record]:
        return retrying(
            lambda: [self._record(stored) for stored in fetch_all(self.backend, kind.name) if not is_deleted(stored)]
        )

    def secrets(self, record: Record) -> dict[str, str]:
        sealed = record.stored.content.get("sealed")
        return self.keyring().unseal(sealed, record.stored.kind, record.name) if sealed else {}

    def write(
        self, kind: Kind, name: str, old: Record | None, body: Content, secrets: dict[str, str] | None = None
    ) -> Record:
        """Without `secrets`, the record keeps those it has."""
        sealed = old and old.stored.content.get("sealed")
        before, after = kind.summary(old.body) if old else None, kind.summary(body)
        had = self.secrets(old) if old and secrets is not None else {}
        if secrets is not None and secrets != had:
            sealed = self.keyring().seal(secrets, kind.name, name) if secrets else None
            if replaced := sorted(key for key in secrets if had.get(key, secrets[key]) != secrets[key]):
                after = {**(after or {}), "new_values_for": replaced}
        elif old and old.body == body:
            return old
        if not self.exists:
            self.head()
        parts = write_parts(self.backend, kind.name, name, body) if kind.large else None
        try:
            stored = self._put(kind, name, old, before, after, body=None if parts else body, parts=parts, sealed=sealed)
        except Stale:
            delete_parts(self.backend, parts or ())
            raise
        return Record(body, stored)

    def remove(self, kind: Kind, old: Record, refuse_if_used: Callable[[], None] | None = None) -> None:
        """A dependant that is written after the check finds the mark, and lifts it with `hold`."""
        if refuse_if_used:
            refuse_if_used()
            old = Record(old.body, self.backend.replace(old.stored, {**old.stored.content, "removing": True}))
            refuse_if_used()
        self._put(kind, old.name, old, kind.summary(old.body), None)

    def hold(self, kind: Kind, name: str) -> Record | None:
        """For a dependant that has just been written: the record, which no removal under way will now take."""

        def attempt() -> Record | None:
            record = self.get(kind, name)
            if record and "removing" in record.stored.content:
                lifted = envelope(**{**record.stored.content, "removing": None})
                return Record(record.body, self.backend.replace(record.stored, lifted))
            return record

        return retrying(attempt)

    def keyring(self) -> Keyring:
        return retrying(partial(self._keyring, self._master_key or self._read_master_key()))

    def lock_keyring(self, head: Record, keyring: Keyring, master_key: bytes) -> None:
        body = {**head.body, "keyring": keyring.locked(master_key), "key_generation": len(keyring.keys)}
        self.write(HEAD, HEAD.name, head, body)
        self._master_key = master_key

    def finish(self) -> None:
        """Tidy up. If this never runs, nothing is lost."""
        if not self.check_mode:
            copy_out(self.backend, self._carriers.values())
            if self._wrote_parts:
                collect_abandoned(self.backend)
        self._carriers.clear()

    def _record(self, stored: Stored) -> Record:
        parts = stored.content.get("parts")
        return Record(read_parts(self.backend, parts) if parts else stored.content["body"], stored)

    def _put(
        self, kind: Kind, name: str, old: Record | None, before: Content | None, after: Content | None, **fields: object
    ) -> Stored:
        previous = old.stored if old else fetch(self.backend, kind.name, name)
        if previous and not old and not is_deleted(previous):
            raise Stale
        news = [event_for(kind.name, name, before, after, self._who)] if before != after else []
        content = envelope(**fields, events=[*(previous.content.get("events", ()) if previous else ()), *news])
        stored = self.backend.replace(previous, content) if previous else self.backend.create(kind.name, name, content)
        self.events += news
        self._carriers[kind.name, name] = stored
        if kind.large:
            delete_parts(self.backend, previous.content.get("parts", ()) if previous else ())
            self._wrote_parts = True
        return stored

    def _read_master_key(self) -> bytes:
        key = self.key.read()
        if key is None and self._head and "keyring" in self._head.body:
            raise SealerUnconfigured(
                f"The store {self.backend.location} has a master key, but there is none in {self.key}. "
                "Put it there, or give master_key or master_key_file."
            )
        missing = f"Secrets need a master key, and there is none in {self.key}. Run accelfleet.core.fleet_store first."
        if key is None and not self.check_mode:
            raise SealerUnconfigured(missing)
        if key is None:
            # In check mode, an earlier fleet_store task has made none.
            self.warnings.append(missing)
        self._master_key = key or new_key()
        return self._master_key

    def _keyring(self, master_key: bytes) -> Keyring:
        head = self.head()
        if "keyring" not in head.body:
            self.lock_keyring(head, fresh := Keyring().renewed(), master_key)
            return fresh
        keyring = unlocked(head.body["keyring"], master_key)
        if not keyring:
            raise WrongMasterKey(
                f"The key in {self.key} does not open the store {self.backend.location}. "
                "Give that store's key: after a rotation, the one that it was rotated to."
            )
        return keyring
