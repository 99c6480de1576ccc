"""A cloud node's record, held by one run at a time. It is written before the cloud is asked, so no machine is lost."""

from __future__ import annotations

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..._base.errors import Conflict, Timeout
from ..._base.files import text_or_empty
from ..._store.backends.contract import Content
from ..._store.store import Record, Store
from ..._store.wrapper import retrying
from ..records import DEVICE, MACHINE

_HELD_SECONDS = 600
_POLL_SECONDS = 1


class Claim:
    def __init__(self, store: Store, name: str, timeout: float) -> None:
        self.name = name
        self.body: Content = {}
        self._store = store
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._holder = {"run": uuid.uuid4().hex, "pid": os.getpid(), "among": process_table()}

    def save(self, **fields: Any) -> None:
        """None drops a field."""

        def attempt() -> None:
            self._write(record := self._own_record(), {**record.body, **fields})

        retrying(attempt)

    def pause(self, waiting_for: str) -> None:
        if time.monotonic() >= self._deadline:
            raise Timeout(
                f"{self.name}: waited {self._timeout:g} s for {waiting_for}. Run again to go on waiting; "
                "that makes no second machine."
            )
        rest(1)
        if self.body and self.body["holder"]["until"] < time.time() + _HELD_SECONDS / 2:
            self.save()

    def take(self, fresh: Content) -> bool:
        record = self._store.get(MACHINE, self.name)
        if record and _is_held(record.body.get("holder")):
            return False
        self._write(record, record.body if record else {"owner": uuid.uuid4().hex, **fresh})
        return True

    def give_back(self) -> None:
        """The record goes once nothing is, or may be, behind it."""
        record = self._own_record()
        if "launch" in record.body or ("wish" in record.body and self._store.get(DEVICE, self.name)):
            body = {name: value for name, value in record.body.items() if name != "holder"}
            self._store.write(MACHINE, self.name, record, body)
        else:
            self._store.remove(MACHINE, record)

    def _own_record(self) -> Record:
        record = self._store.get(MACHINE, self.name)
        if not record or record.body.get("holder", {}).get("run") != self._holder["run"]:
            raise Conflict(f"Another run has taken over {self.name}, as this one stood still for too long. Run again.")
        return record

    def _write(self, old: Record | None, body: Content) -> None:
        body = {name: value for name, value in body.items() if value is not None}
        body["holder"] = {**self._holder, "until": time.time() + _HELD_SECONDS}
        self.body = self._store.write(MACHINE, self.name, old, body).body


@contextmanager
def claimed(store: Store, name: str, fresh: Content, timeout: float) -> Iterator[Claim]:
    claim = Claim(store, name, timeout)
    while not retrying(lambda: claim.take(fresh)):
        claim.pause("another run that is working on it")
    try:
        yield claim
    finally:
        retrying(claim.give_back)


def rest(seconds: float) -> None:
    time.sleep(seconds * _POLL_SECONDS)


def _is_held(holder: Content | None) -> bool:
    """A run that was killed on this machine need not be waited out."""
    if not holder or holder["until"] < time.time():
        return False
    if not holder["among"] or holder["among"] != process_table():
        return True
    state = text_or_empty(Path(f"/proc/{holder['pid']}/stat")).rpartition(")")[2].split()
    return bool(state) and state[0] != "Z"


def process_table() -> str:
    """Equal for two processes only if they can see each other's ids."""
    boot, namespace = text_or_empty(Path("/proc/sys/kernel/random/boot_id")), Path("/proc/self/ns/pid")
    return f"{boot.strip()}/{namespace.stat().st_ino}/{os.getuid()}" if boot else ""
