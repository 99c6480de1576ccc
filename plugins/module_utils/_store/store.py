"""Records with compare-and-swap, sealed secrets and an audit trail, on any back end."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from .._base.errors import Conflict, Refused, SealerUnconfigured, WrongMasterKey
from .audit import Event, copy_out, event_for
from .backends.check_mode import CheckModeBackend, ReadOnly
from .backends.contract import Backend, Content, Item, Result, Stale, Stored
from .faults import Fault, damaged
from .locations import is_url
from .master_key import KeySource, new_key
from .parts import collect_abandoned, delete_parts, read_parts, write_parts
from .sealing import Keyring, unlocked
from .wrapper import (
    COPYING,
    HEAD_KIND,
    MOVED_TO,
    READ_ONLY,
    UNACCEPTED,
    envelope,
    fetch,
    fetch_all,
    is_deleted,
    retrying,
)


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
        self.backend: Backend = CheckModeBackend(backend) if check_mode else backend
        self.key = key
        self.check_mode = check_mode
        self.events: list[Event] = []
        self.warnings: list[str] = []
        self.has_written = False
        # Writes that were put off, since they came up on another thread.
        self.at_finish: list[Callable[[], None]] = []
        self._who = who
        self._carriers: dict[tuple[str, str], Stored] = {}
        self._wrote_parts = False
        self._master_key: bytes | None = None
        self._last_keyring = Keyring()
        self.last_head = self.opened_head = self._open_head()
        if self.last_head and READ_ONLY in self.last_head.stored.content:
            self.backend = ReadOnly(backend)

    def rehearsal(self) -> Store:
        """A view that fails where this store would, and writes nothing."""
        view = Store(CheckModeBackend(self.backend), self.key, self._who, check_mode=self.check_mode)
        view._master_key = self._master_key
        return view

    @property
    def exists(self) -> bool:
        return self.last_head is not None

    @property
    def is_read_only(self) -> bool:
        return isinstance(self.backend, ReadOnly)

    def refuse_if_read_only(self) -> None:
        """Before a cluster is made to follow the store, which takes no write of its own."""
        if isinstance(self.backend, ReadOnly):
            raise self.backend.refusal()

    def unaccepted_restore(self) -> str | None:
        """The backup that the store was restored from, until somebody accepts what that has brought back."""
        head = self._read_head()
        return head.body.get(UNACCEPTED) if head else None

    def refuse_if_unaccepted(self, what: str) -> None:
        """Before acting on a permission or a limit that may have been withdrawn since the backup."""
        self.refuse_if_read_only()
        if backup := self.unaccepted_restore():
            raise Conflict(
                f"The store was restored from {backup}, and lacks what was granted or revoked since. So this waits: "
                f"{what}. Make those changes again, then run fleet_store with accept_restore: true."
            )

    def accept_restore(self) -> None:
        def attempt() -> None:
            if (head := self._read_head()) and UNACCEPTED in head.body:
                body = {name: value for name, value in head.body.items() if name != UNACCEPTED}
                stored = self._put(
                    HEAD, HEAD.name, head, {"accepted": None}, {"accepted": head.body[UNACCEPTED]}, body=body
                )
                self.last_head = Record(body, stored)

        retrying(attempt)

    def now(self) -> float:
        """In place of time.time() for whatever other controllers will judge: on a hub it is the API server's."""
        return self.backend.now()

    def head(self) -> Record:
        """The record that makes this a store. The first write makes it."""
        fresh = envelope(body={"id": str(uuid.uuid4())})

        def attempt() -> Record:
            return self._read_head() or self._record(self.backend.create(HEAD.name, HEAD.name, fresh))

        self.last_head = retrying(attempt)
        return self.last_head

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
        if not sealed:
            return {}
        # A ring only grows, so one that has the key need not be read again.
        if sealed["key"] > len(self._last_keyring.keys):
            self._last_keyring = self.keyring()
        return self._last_keyring.unseal(sealed, record.stored.kind, record.name)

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
        if kind.large and not old:
            old = Record({}, self._vacancy(kind, name) or self.backend.create(kind.name, name, envelope()))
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

    def each(self, act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """For many reads or writes whose order does not matter, nor that of their events."""
        return self.backend.each(act, items)

    @contextmanager
    def bulk(self) -> Iterator[None]:
        """For many writes. A file takes all of them or, after any error but Stale, none."""
        events, carriers = len(self.events), dict(self._carriers)
        rest = self.has_written, self.last_head, self._master_key, self._last_keyring
        try:
            with self.backend.bulk():
                yield
        except Stale:
            raise
        except BaseException:
            if self.backend.has_transactions:
                del self.events[events:]
                self._carriers = carriers
                self.has_written, self.last_head, self._master_key, self._last_keyring = rest
            raise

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
        self.last_head = self.write(HEAD, HEAD.name, head, body)
        self._master_key = master_key

    def finish(self) -> None:
        """Tidy up. If this never runs, nothing is lost."""
        for write in self.at_finish:
            write()
        if self._carriers and not self.check_mode:
            with self.tidying():
                # A write that came too late for a move must not be reported as done.
                self._read_head()
                copy_out(self.backend, self._carriers.values())
                if self._wrote_parts:
                    collect_abandoned(self.backend)
        self._carriers.clear()

    @contextmanager
    def tidying(self) -> Iterator[None]:
        """What the task was asked for is done by now, so a failure is a warning."""
        try:
            yield
        except (Fault, Conflict) as error:
            done = "The change is stored, but tidying" if self.has_written else "Tidying"
            self.warnings.append(f"{done} up the store failed. {error}")

    def _open_head(self) -> Record | None:
        # Read again, as another run may have begun the store in between.
        head = self._read_head()
        if not head and self.backend.kinds() and not (head := self._read_head()):
            raise damaged(self.backend.location, "the record that holds its id and keys is gone")
        return head

    def _read_head(self) -> Record | None:
        head, location = self.get(HEAD, HEAD.name), self.backend.location
        marks = head.stored.content if head else {}
        if MOVED_TO in marks:
            raise _moved(location, marks[MOVED_TO])
        if COPYING in marks:
            raise Refused(
                f"The store {location} is an unfinished copy of {marks[COPYING]}. "
                "If no copy_to of fleet_store is at work on it, run that again."
            )
        return head

    def _vacancy(self, kind: Kind, name: str) -> Stored | None:
        """What a removal has left under the name."""
        stored = fetch(self.backend, kind.name, name)
        if stored and not is_deleted(stored):
            raise Stale
        return stored

    def _record(self, stored: Stored) -> Record:
        return Record(read_parts(self.backend, stored) if "parts" in stored.content else stored.content["body"], stored)

    def _put(
        self, kind: Kind, name: str, old: Record | None, before: Content | None, after: Content | None, **fields: object
    ) -> Stored:
        news = [event_for(kind.name, name, before, after, self._who)] if before != after else []

        def replace(previous: Stored) -> Stored:
            events = [*previous.content.get("events", ()), *news]
            return self.backend.replace(previous, envelope(**fields, events=events))

        if old:
            stored = replace(old.stored)
        else:
            try:
                stored = self.backend.create(kind.name, name, envelope(**fields, events=news))
            except Stale:
                if not (vacancy := self._vacancy(kind, name)):
                    raise
                stored = replace(vacancy)
        self.events += news
        self.has_written = not self.check_mode
        self._carriers[kind.name, name] = stored
        if kind.large and old:
            with suppress(Fault):  # The write has happened, and a later run collects them.
                delete_parts(self.backend, old.stored.content.get("parts", ()))
            self._wrote_parts = True
        return stored

    def _read_master_key(self) -> bytes:
        key = self.key.read()
        if key is None and self.last_head and "keyring" in self.last_head.body:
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


def _moved(old: str, new: str) -> Refused:
    settings = [f"ACCELFLEET_STORE to {new}"] * (new != old)
    settings += ["ACCELFLEET_STORE_KUBECONFIG to the hub's kubeconfig"] * is_url(new)
    return Refused(
        f"The store {old} has moved to {'another cluster' if new == old else new}. Set {' and '.join(settings)}, "
        "or the store's options if the task or inventory has them, and run again."
    )
