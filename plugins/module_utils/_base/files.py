"""File access that is safe to interrupt. Devices use it too, so it runs on Python 3.8."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Callable


def text_or_empty(path: Path) -> str:
    """The text of a file that the system may not have, or may not let us read."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


@contextmanager
def replacing(path: Path, mode: int, put: Callable[[Path, Path], None] = os.replace) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all, and is never more open than `mode`."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            yield stream
            stream.flush()
            os.fchmod(stream.fileno(), mode)
            os.fsync(stream.fileno())
        put(draft, path)
    except OSError as error:
        # A write that fails does not say to which file.
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and not error.filename:
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str, mode: int) -> None:
    with replacing(path, mode) as stream:
        stream.write(text.encode())


def create_text(path: Path, text: str, mode: int) -> None:
    """As write_text, but a file that is there stays, and a new one outlasts a power cut."""
    with suppress(FileExistsError), replacing(path, mode, os.link) as stream:
        stream.write(text.encode())
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
