"""Files in the age format, written and read as streams."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyrage

from ..._base.errors import InvalidInput, Refused
from ..._base.files import replacing

_MAGIC = b"age-encryption.org/"
_HEADER_BYTES = 1 << 15


class _Watched:
    """Both ends of a sealing. pyrage reports success when its last write fails, as it does on a full disk."""

    def __init__(self, source: IO[bytes], target: IO[bytes]) -> None:
        self._source, self._target = source, target
        self.digest = hashlib.sha256()
        self.error: OSError | None = None

    def read(self, size: int) -> bytes:
        data = self._source.read(size)
        self.digest.update(data)
        return data

    def write(self, data: bytes) -> int:
        try:
            return self._target.write(data)
        except OSError as error:
            self.error = error
            raise

    def flush(self) -> None:
        """The file is flushed when it is closed."""


def is_sealed(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_MAGIC)) == _MAGIC


def needs_another_key(path: Path, identities: Sequence[Any]) -> bool:
    """By its header alone. A file that is plain or damaged needs none."""
    try:
        with path.open("rb") as stream:
            pyrage.decrypt_io(io.BytesIO(stream.read(_HEADER_BYTES)), io.BytesIO(), list(identities))
    except (pyrage.DecryptError, OSError) as error:
        return "No matching keys" in str(error)
    return False


def seal(plain: IO[bytes], path: Path, recipients: Sequence[Any], identities: Sequence[Any]) -> None:
    """The file gets its name once it is whole and, where there are `identities`, has been opened and compared."""

    def put(draft: Path, _: Path) -> None:
        if identities:
            with opened(draft, identities) as stream:
                if hashlib.file_digest(stream, "sha256").digest() != ends.digest.digest():
                    raise Refused(f"{path} did not read back as it was written. Check that disk.")
        draft.replace(path)

    with replacing(path, 0o600, put) as target:
        ends = _Watched(plain, target)
        try:
            pyrage.encrypt_io(ends, ends, list(recipients))
        except pyrage.EncryptError as error:
            raise Refused(f"{path} could not be sealed: {error}. Check the free disk space.") from None
        if ends.error:
            raise Refused(f"{path} could not be sealed: {ends.error}. Check the free disk space.")
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def opened(path: Path, identities: Sequence[Any]) -> Iterator[Any]:
    """The content of a sealed or a plain file. pyrage only pushes, so a thread feeds a pipe."""
    if not is_sealed(path):
        with path.open("rb") as stream:
            yield stream
        return
    reading, writing = os.pipe()

    def feed() -> None:
        with os.fdopen(writing, "wb") as pipe, path.open("rb") as sealed:
            pyrage.decrypt_io(sealed, pipe, list(identities))

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            with os.fdopen(reading, "rb") as stream:
                yield stream
        finally:
            if (error := feeding.exception()) and not isinstance(error, BrokenPipeError):
                raise InvalidInput(
                    f"{path} is not a usable backup: it is damaged or cut short ({error}). Take another one."
                ) from None
