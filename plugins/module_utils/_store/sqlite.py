"""The store as one SQLite file. Reading makes no file; the first write does."""

from __future__ import annotations

import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._base.errors import FleetError, InvalidInput, Refused, Timeout
from .backend import Content, Item, Result, Stale, Stored, decode, encode

_APPLICATION_ID = int.from_bytes(b"AcFl", "big")
_SCHEMA_VERSION = 1
_LOCK_WAIT_SECONDS = 120
# AUTOINCREMENT never hands out a number again, not even that of a deleted row.
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS records (revision INTEGER PRIMARY KEY AUTOINCREMENT, "
    "kind TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, UNIQUE (kind, name))",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_SCHEMA_VERSION}",
)
_COLUMNS = "SELECT name, revision, content FROM records WHERE kind = ?"


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._has_schema = False

    def now(self) -> float:
        return time.time()

    def kinds(self) -> list[str]:
        return [kind for (kind,) in self._read("SELECT DISTINCT kind FROM records ORDER BY kind")]

    def get(self, kind: str, name: str) -> Stored | None:
        rows = self._read(f"{_COLUMNS} AND name = ?", kind, name)
        return self._stored(kind, *rows[0]) if rows else None

    def items(self, kind: str) -> list[Stored]:
        return [self._stored(kind, *row) for row in self._read(f"{_COLUMNS} ORDER BY name", kind)]

    def names(self, kind: str) -> list[str]:
        return [name for (name,) in self._read("SELECT name FROM records WHERE kind = ? ORDER BY name", kind)]

    def snapshot(self) -> list[Stored]:
        return [self._stored(*row) for row in self._read("SELECT kind, name, revision, content FROM records")]

    def create(self, kind: str, name: str, content: Content) -> Stored:
        statement = "INSERT OR IGNORE INTO records (kind, name, content) VALUES (?, ?, ?)"
        return Stored(kind, name, self._write(statement, kind, name, encode(kind, name, content)), content)

    def replace(self, old: Stored, content: Content) -> Stored:
        statement = "REPLACE INTO records (kind, name, content) SELECT kind, name, ? FROM records WHERE revision = ?"
        revision = self._write(statement, encode(old.kind, old.name, content), old.revision)
        return Stored(old.kind, old.name, revision, content)

    def delete(self, old: Stored) -> None:
        self._write("DELETE FROM records WHERE revision = ?", old.revision)

    @contextmanager
    def bulk(self) -> Iterator[None]:
        """One flush to the disk for all the writes."""
        self._prepare()
        self._run("BEGIN IMMEDIATE")
        try:
            yield
        finally:
            # SQLite ends the transaction itself when the disk is full.
            if self._connection and self._connection.in_transaction:
                self._run("COMMIT")

    def each(self, act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return [act(item) for item in items]

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _stored(self, kind: str, name: str, revision: int, data: bytes) -> Stored:
        try:
            return Stored(kind, name, str(revision), decode(data))
        except (ValueError, TypeError, zlib.error):
            raise Refused(f"The {kind} {name} in {self.location} is damaged. Restore the store's backup.") from None

    def _read(self, statement: str, *values: Any) -> list[Any]:
        return self._run(statement, *values)[0] if self._is_there() else []

    def _write(self, statement: str, *values: Any) -> str:
        self._prepare()
        _, cursor = self._run(statement, *values)
        if not cursor.rowcount:
            raise Stale
        return str(cursor.lastrowid)

    def _is_there(self) -> bool:
        if not self._has_schema and self._path.exists():
            [(application, version, tables)], _ = self._run(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            )
            if tables and application != _APPLICATION_ID:
                raise InvalidInput(f"{self.location} is another program's database. Name another file.")
            if version > _SCHEMA_VERSION:
                raise Refused(f"The store {self.location} is from a newer release. Upgrade accelfleet.core to use it.")
            self._has_schema = bool(tables)
        return self._has_schema

    def _prepare(self) -> None:
        if self._is_there():
            return
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.touch(mode=0o600)
        for statement in ("BEGIN IMMEDIATE", *_SCHEMA, "COMMIT"):
            self._run(statement)
        self._has_schema = True

    def _run(self, statement: str, *values: Any) -> tuple[list[Any], sqlite3.Cursor]:
        try:
            if not self._connection:
                self._connection = sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
                # Else what an old master key opens would linger in free pages.
                self._connection.execute("PRAGMA secure_delete = ON")
            cursor = self._connection.execute(statement, values)
            return cursor.fetchall(), cursor
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: sqlite3.Error) -> FleetError:
        said = f"The store {self.location} cannot be used: {error}."
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return Timeout(f"{said} Another program has held it for {_LOCK_WAIT_SECONDS} s. End that, and run again.")
        if code == sqlite3.SQLITE_NOTADB:
            return InvalidInput(f"{said} Name a store, or a file that does not exist yet.")
        if code == sqlite3.SQLITE_CORRUPT:
            return Refused(f"{said} Restore its backup.")
        return Refused(f"{said} Check that it is a file, that you may write it and its folder, and the free space.")
