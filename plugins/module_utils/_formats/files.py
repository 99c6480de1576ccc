"""Finds the files that a user named, and reads them as text."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .._base.errors import InvalidInput
from .._providers.findings import Findings, Place

MAX_FILE_BYTES = 64 * 1024 * 1024
_SUFFIXES = (".yaml", ".yml", ".json", ".csv")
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
            if path.is_dir():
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
    if entry.name.startswith(".") or entry.name in _ANSIBLE_FOLDERS:
        return False
    return entry.suffix.lower() in _SUFFIXES or entry.is_dir()


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidInput(f"is larger than {MAX_FILE_BYTES >> 20} MiB. Split it into several files.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidInput(_refusal(error)) from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InvalidInput("is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet: CSV UTF-8).")
    if text.startswith("$ANSIBLE_VAULT"):
        raise InvalidInput("is encrypted with Ansible Vault. Decrypt it, or keep it out of the manifests.")
    return text


def _refusal(error: OSError) -> str:
    return f"cannot be read ({error.strerror}). Check the path and its permissions."
