"""The store as one SQLite file. Reading makes no file; the first write does."""

from __future__ import annotations

import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..._base.errors import FleetError, InvalidInput
from ..faults import Damaged, Fault, Locked, NoStore, Unusable, damaged, noting
from . import sqlite_files
from .contract import Backend, Content, Item, Result, Stale, Stored, checksum, decode, encode

_LOCK_WAIT_SECONDS = 120
_OF_KIND = "SELECT * FROM records WHERE kind = ?"
_THIS = "revision = ? AND kind = ? AND name = ?"
# What our own statements meet only in a file that is not as we left it. No code is text that is no UTF-8.
_OF_DAMAGE = (None, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_NOTADB)


class Sqlite:
    has_transactions = True

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._is_checked = self._has_checksums = self._in_bulk = self._has_begun = False
        self._spoilt_by: Fault | None = None

    def now(self) -> float:
        return time.time()

    def kinds(self) -> list[str]:
        return [kind for (kind,) in self._read("SELECT DISTINCT kind FROM records ORDER BY kind")]

    def get(self, kind: str, name: str) -> Stored | None:
        rows = self._read(f"{_OF_KIND} AND name = ?", kind, name)
        return self._stored(*rows[0]) if rows else None

    def items(self, kind: str) -> list[Stored]:
        return [self._stored(*row) for row in self._read(f"{_OF_KIND} ORDER BY name", kind)]

    def names(self, kind: str) -> list[str]:
        return [name for (name,) in self._read("SELECT name FROM records WHERE kind = ? ORDER BY name", kind)]

    def snapshot(self, damage: list[Damaged]) -> list[Stored]:
        try:
            rows = self._read("SELECT * FROM records")
            if self._is_checked and not self._has_begun and sqlite_files.bars_writing(self._path):
                raise damaged(self.location, "its header bars writing")
        except Damaged as error:
            damage.append(error)
            rows = sqlite_files.rows_left(self._path)
        return noting(damage, lambda row: self._stored(*row), rows)

    def create(self, kind: str, name: str, content: Content) -> Stored:
        statement = "INSERT OR IGNORE INTO records (kind, name, content, checksum) VALUES (?, ?, ?, ?)"
        data = encode(kind, name, content)
        return Stored(kind, name, self._write(statement, kind, name, data, checksum(kind, name, data)), content)

    def replace(self, old: Stored, content: Content) -> Stored:
        statement = (
            f"REPLACE INTO records (kind, name, content, checksum) SELECT kind, name, ?, ? FROM records WHERE {_THIS}"
        )
        kind, name, data = old.kind, old.name, encode(old.kind, old.name, content)
        revision = self._write(statement, data, checksum(kind, name, data), old.revision, kind, name)
        return Stored(kind, name, revision, content)

    def delete(self, old: Stored) -> None:
        self._write(f"DELETE FROM records WHERE {_THIS}", old.revision, old.kind, old.name)

    @contextmanager
    def bulk(self) -> Iterator[None]:
        """One transaction, which begins with the first write."""
        if self._in_bulk:
            yield
            return
        self._in_bulk = True
        try:
            yield
        except Stale:
            self._commit()
            raise
        else:
            self._commit()
        finally:
            self._in_bulk, self._has_begun, self._spoilt_by = False, False, None
            self._roll_back()

    def each(self, act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return [act(item) for item in items]

    def mend(self, fill: Callable[[Backend], None]) -> list[str]:
        self.close()
        with sqlite_files.draft_of(path := self._path.resolve()) as draft:
            with closing(self._made(draft)) as fresh:
                fill(fresh)
            return [str(sqlite_files.put_over(draft, path))]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._is_checked = None, False

    def _stored(self, revision: int, kind: str, name: str, data: bytes, expected: int | None = None) -> Stored:
        try:
            if expected in (checksum(kind, name, data), None):
                return Stored(kind, name, str(revision), decode(data), "", expected is not None)
        except (ValueError, TypeError, AttributeError, zlib.error):
            pass
        raise damaged(self.location, f"the {kind!s:.100} {name!s:.300} is not as it was written")

    def _read(self, statement: str, *values: Any) -> list[Any]:
        return self._run(statement, *values)[0] if self._is_there() else []

    def _write(self, statement: str, *values: Any) -> str:
        if not self._has_begun:
            self._prepare()
            if self._in_bulk:
                self._run("BEGIN IMMEDIATE")
                self._has_begun = True
        _, cursor = self._run(statement, *values)
        if not cursor.rowcount:
            raise Stale
        return str(cursor.lastrowid)

    def _commit(self) -> None:
        if self._has_begun:
            self._run("COMMIT")

    def _roll_back(self) -> None:
        # If this fails too, the journal stays, and the next to open the file plays it back.
        if self._connection and self._connection.in_transaction:
            with suppress(sqlite3.Error):
                self._connection.rollback()

    def _is_there(self) -> bool:
        if not self._is_checked and self._path.exists():
            self._check_schema()
            # A checksum cannot speak for a record that the index or a page no longer leads to.
            [(verdict,)], _ = self._run("PRAGMA integrity_check(1)")
            if verdict != "ok":
                raise damaged(self.location, f"SQLite's check says {verdict.splitlines()[-1]!r}")
            self._is_checked = True
        return self._is_checked

    def _check_schema(self) -> None:
        [(application, version)], _ = self._run("SELECT * FROM pragma_application_id, pragma_user_version")
        schema = [sql for (sql,) in self._run("SELECT sql FROM sqlite_master")[0]]
        self._has_checksums = sqlite_files.TABLE in schema
        has_table = self._has_checksums or sqlite_files.TABLE.replace(f" {sqlite_files.CHECKSUM_COLUMN},", "") in schema
        if not schema:
            raise damaged(self.location, "the file is empty", can_salvage=self._path.stat().st_size > 0)
        if application != sqlite_files.APPLICATION_ID and not has_table:
            raise InvalidInput(f"{self.location} is another program's database. Name another file.")
        if version > sqlite_files.SCHEMA_VERSION:
            raise damaged(self.location, "its header is wrong, unless it is from a newer release that you must install")
        if not (has_table and application == sqlite_files.APPLICATION_ID and version == sqlite_files.SCHEMA_VERSION):
            raise damaged(self.location, "its header or its schema is wrong")
        if "CREATE TABLE sqlite_sequence(name,seq)" not in schema:
            raise damaged(self.location, "its schema is wrong")

    def _prepare(self) -> None:
        if not self._is_there():
            # Under another name, so that an empty file is never a store that is about to begin.
            with sqlite_files.draft_of(path := self._path.resolve()) as draft:
                self._made(draft).close()
                sqlite_files.put_new(draft, path)
            self._is_there()
        if not self._has_checksums:
            self._add_checksums()

    def _made(self, draft: Path) -> Sqlite:
        fresh = Sqlite(draft)
        fresh.location = self.location
        try:
            for statement in ("BEGIN", *sqlite_files.SCHEMA, "COMMIT"):
                fresh._run(statement)
        except BaseException:
            fresh.close()
            raise
        return fresh

    def _add_checksums(self) -> None:
        try:
            self._run("BEGIN IMMEDIATE")
            self._check_schema()
            if not self._has_checksums:
                self._run(f"ALTER TABLE records ADD COLUMN {sqlite_files.CHECKSUM_COLUMN}")
                self._run("UPDATE records SET checksum = checksum_of(kind, name, CAST(content AS BLOB))")
            self._run("COMMIT")
        finally:
            self._roll_back()
        self._has_checksums = True

    def _run(self, statement: str, *values: Any) -> tuple[list[Any], sqlite3.Cursor]:
        if self._spoilt_by:
            raise self._spoilt_by
        try:
            if not self._connection:
                self._connection = sqlite_files.connect(self._path, _LOCK_WAIT_SECONDS)
                self._connection.create_function("checksum_of", 3, checksum)
                # Else what an old master key opens would linger in free pages.
                self._connection.execute("PRAGMA secure_delete = ON")
            cursor = self._connection.execute(statement, values)
            return cursor.fetchall(), cursor
        except sqlite_files.ERRORS as error:
            explained = self._explained(error)
        # SQLite may have ended the transaction, and what follows must not be taken for the whole.
        if self._has_begun and isinstance(explained, Fault):
            self._spoilt_by = explained
        raise explained

    def _explained(self, error: Exception) -> FleetError:
        said = f"The store {self.location} cannot be used: {error}."
        exact = getattr(error, "sqlite_errorcode", None)
        code = exact and exact & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return Locked(f"{said} Another program has held it for {_LOCK_WAIT_SECONDS} s. End that, and run again.")
        if code == sqlite3.SQLITE_NOTADB and not sqlite_files.looks_like_a_store(self._path):
            return damaged(self.location, "the file is not a database. Check that it is the one you mean", NoStore)
        if code == sqlite3.SQLITE_READONLY and sqlite_files.bars_writing(self._path):
            return damaged(self.location, "its header bars writing")
        if code in _OF_DAMAGE or exact == sqlite3.SQLITE_IOERR_CORRUPTFS:
            # Only SQLite's own words, as Python's quote the bytes that it could not read.
            return damaged(self.location, f"SQLite says {str(error)!r:.200}" if code else "SQLite cannot read it")
        return Unusable(f"{said} Check that it is a file, that you may write it and its folder, and the free space.")
