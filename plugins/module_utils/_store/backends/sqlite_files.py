"""The store's file from outside: its layout, how a new one gets into place, and what a damaged one still holds."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

APPLICATION_ID = int.from_bytes(b"AcFl", "big")
SCHEMA_VERSION = 1
# Older releases lack the column. A row that one of them writes has null there, and so never a stale checksum.
CHECKSUM_COLUMN = "checksum INTEGER"
# AUTOINCREMENT never hands out a number again, not even that of a deleted row.
TABLE = (
    "CREATE TABLE records (revision INTEGER PRIMARY KEY AUTOINCREMENT, "
    f"kind TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, {CHECKSUM_COLUMN}, UNIQUE (kind, name))"
)
SCHEMA = (TABLE, f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {SCHEMA_VERSION}")
# SQLite's messages quote the file, so they may be no UTF-8. It asks for as much memory as a row claims to take.
ERRORS = (sqlite3.Error, UnicodeDecodeError, MemoryError)
_COMPANIONS = ("-journal", "-wal", "-shm")
_PAGE_BYTES = 4096
# Places in SQLite's header.
_WRITE_VERSION, _PAGE_COUNT = 18, slice(28, 32)
_LAST_REVISION = 2**62


def connect(path: Path, wait: float = 0) -> sqlite3.Connection:
    """It never makes a file."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", wait, isolation_level=None, uri=True)


def looks_like_a_store(path: Path) -> bool:
    page = _first_page(path)
    return (len(page) < _PAGE_BYTES and b"SQLite format 3".startswith(page[:15])) or b"CREATE TABLE records" in page


def bars_writing(path: Path) -> bool:
    """With such a header SQLite reads the file, and finds no fault in it."""
    return _first_page(path)[_WRITE_VERSION : _WRITE_VERSION + 1] > b"\x02"


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty file beside it, which goes afterwards."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    draft.touch(mode=0o600)
    try:
        yield draft
    finally:
        for ending in ("", *_COMPANIONS):
            with suppress(OSError):
                Path(f"{draft}{ending}").unlink()


def put_new(draft: Path, path: Path) -> None:
    """If another run has been first, its file counts."""
    # Those of a file that was deleted. They are listed first, as any that come later belong to a new file.
    left = [each for ending in _COMPANIONS if (each := Path(f"{path}{ending}")).exists()]
    for each in left if not path.exists() else ():
        each.unlink(missing_ok=True)
    try:
        os.link(draft, path)
    except FileExistsError:
        return
    except OSError:
        # Backups also go to file systems that have no links.
        if not path.exists():
            draft.rename(path)
    _flush(path.parent)


def put_over(draft: Path, path: Path) -> Path:
    """Returns the name that the old file has from now on. At no moment is there no file."""
    kept = path.with_name(f"{path.name}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
    old = path.stat()
    with suppress(OSError):
        os.chown(draft, old.st_uid, old.st_gid)
    shutil.copymode(path, draft)
    try:
        os.link(path, kept)
    except OSError:
        shutil.copy2(path, kept)
    for ending in _COMPANIONS:
        # SQLite would play them into the new file.
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{kept}{ending}")
    draft.replace(path)
    _flush(path.parent)
    return kept


def rows_left(path: Path) -> list[Any]:
    """Those that SQLite still reads from a copy of the file, as it is or with a sound first page."""
    with tempfile.TemporaryDirectory() as folder:
        copy, sound = Path(folder, "copy"), Path(folder, "sound")
        try:
            with closing(sqlite3.connect(sound)) as database:
                database.executescript(";".join([f"PRAGMA page_size = {_PAGE_BYTES}", "BEGIN", *SCHEMA, "COMMIT"]))
        except sqlite3.Error as error:
            raise OSError(f"{folder} cannot be written: {error}") from None
        shutil.copyfile(path, copy)
        rows = _rows(copy)
        # That page has only the header and the schema, which are the same in every store.
        page, pages = bytearray(_first_page(sound)), max(copy.stat().st_size, sound.stat().st_size) // _PAGE_BYTES
        page[_PAGE_COUNT] = pages.to_bytes(4, "big")
        with copy.open("r+b") as stream:
            stream.write(page)
            stream.truncate(pages * _PAGE_BYTES)
        return list((rows | _rows(copy)).values())


def _rows(path: Path) -> dict[int, Any]:
    """One at a time, and past what cannot be read in steps that grow."""
    rows, start, failures = {}, 0, 0
    with suppress(*ERRORS), closing(connect(path)) as database:
        while start < _LAST_REVISION:
            with suppress(*ERRORS):
                row = database.execute("SELECT * FROM records WHERE rowid >= ? LIMIT 1", (start,)).fetchone()
                if not row:
                    break
                if isinstance(row[0], int) and row[0] >= start:
                    rows[row[0]], start, failures = row, row[0] + 1, 0
                    continue
            start, failures = start + int(1.05**failures), failures + 1
    return rows


def _first_page(path: Path) -> bytes:
    """Never while this process holds a lock on the file, as closing it drops those."""
    with path.open("rb") as stream:
        return stream.read(_PAGE_BYTES)


def _flush(folder: Path) -> None:
    """As far as the file system lets us: the file is in place by now."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
