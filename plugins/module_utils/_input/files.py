"""Finds the files that a user named, and reads them as text."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .._base.errors import InvalidInput
from .._base.text import decoded
from .ciphertext import encrypted_with
from .locations import Findings, Place

MAX_FILE_BYTES = 64 * 1024 * 1024
MANIFESTS = (".yaml", ".yml", ".json")
WORKBOOKS = (".xlsx", ".xlsm")
_SUFFIXES = (*MANIFESTS, ".csv", ".tsv", ".txt", *WORKBOOKS)
# Passed over in a folder, their devices would count as removed.
_UNREAD_TABLES = (".xls", ".xlsb", ".ods", ".fods", ".numbers", ".gsheet")
_ANSIBLE_FOLDERS = ("group_vars", "host_vars")


def path_from(folder: Path, text: str) -> Path:
    """The absolute path that `text` means in a file kept in `folder`."""
    # Path.expanduser raises for an unknown user; left as it is, the path is reported as missing.
    return Path(os.path.normpath(folder.absolute() / os.path.expanduser(text)))  # noqa: PTH111


def is_there(path: Path, as_what: Callable[[Path], bool]) -> bool:
    """Path.is_file and Path.is_dir raise for a path that is too long or closed to us."""
    try:
        return as_what(path)
    except OSError:
        return False


def find_files(paths: Iterable[Path], passed_over: Iterable[Path], findings: Findings) -> Iterator[Path]:
    """Each file once, however many paths or links lead to it."""
    seen = {os.path.realpath(path) for path in passed_over}
    pending = list(paths)[::-1]
    while pending:
        path = pending.pop()
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        try:
            if path.suffix.lower() in _UNREAD_TABLES and path.exists():
                findings.unreadable(
                    Place(str(path)),
                    "is a kind of spreadsheet that is not read. Replace it with an .xlsx or a .csv file.",
                )
            elif path.is_dir():
                pending += sorted(filter(_is_wanted, path.iterdir()), reverse=True)
            elif not path.is_file():
                findings.unreadable(Place(str(path)), "no such file or folder. Check the path.")
            elif path.suffix.lower() not in _SUFFIXES:
                findings.unreadable(Place(str(path)), f"unknown type of file. Save it as {', '.join(_SUFFIXES)}.")
            else:
                yield path
        except OSError as error:
            findings.unreadable(Place(str(path)), _refusal(error))


def _is_wanted(entry: Path) -> bool:
    # Excel keeps a lock file, ~$NAME.xlsx, beside a workbook that is open.
    if entry.name.startswith((".", "~$")) or entry.name in _ANSIBLE_FOLDERS:
        return False
    return entry.suffix.lower() in (*_SUFFIXES, *_UNREAD_TABLES) or entry.is_dir()


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidInput(f"is larger than {MAX_FILE_BYTES >> 20} MiB. Split it into several files.")
        data = path.read_bytes()
    except OSError as error:
        raise InvalidInput(_refusal(error)) from None
    if tool := encrypted_with(data[:100].decode("latin-1"), as_a_whole=True):
        raise InvalidInput(f"is encrypted with {tool}. Decrypt it, or keep it out of the manifests.")
    return data


def read_text(path: Path) -> str:
    """For YAML and JSON."""
    try:
        return decoded(read_bytes(path), "strict")
    except UnicodeDecodeError:
        raise InvalidInput("is not UTF-8 or UTF-16 text. Save it again as UTF-8.") from None


def read_table_text(path: Path) -> str:
    """A byte order mark decides, else UTF-8 if it is that, else Windows-1252, which is Excel's plain CSV."""
    from bs4 import UnicodeDammit  # Slow to import, and only tables need it.

    # It would log a warning for an empty file.
    text = UnicodeDammit(read_bytes(path) or b" ", user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InvalidInput("is not text. Save it again as CSV UTF-8, or give a workbook a name that ends in .xlsx.")
    return text


def _refusal(error: OSError) -> str:
    return f"cannot be read ({error.strerror}). Check the path and its permissions."
