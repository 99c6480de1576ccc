"""Hiding an archive on its way between a device and the controller. Devices use it too, so it runs on Python 3.8.

A device has no cipher but its hashes, and Ansible moves only files, which a kill leaves where they are. So those files
are masked with a SHAKE-256 key stream, under a key that ends with the run. Checksums inside the archive find damage.
"""

from __future__ import annotations

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from .files import create_text

_KEY_FILE = "mask"
_NONCE_BYTES = 16
_BLOCK_BYTES = 1 << 16


class _Masked:
    def __init__(self, stream: IO[bytes], seed: bytes) -> None:
        self._stream, self._seed = stream, seed
        self._blocks, self._pad = 0, bytearray()

    def read(self, size: int) -> bytes:
        return self._flip(self._stream.read(size))

    def write(self, data: bytes) -> int:
        return self._stream.write(self._flip(data))

    def _flip(self, data: bytes) -> bytes:
        size = len(data)
        while len(self._pad) < size:
            self._pad += hashlib.shake_256(self._seed + self._blocks.to_bytes(8, "big")).digest(_BLOCK_BYTES)
            self._blocks += 1
        flipped = int.from_bytes(data, "little") ^ int.from_bytes(self._pad[:size], "little")
        del self._pad[:size]
        return flipped.to_bytes(size, "little")


def key_of_run(run_directory: Path) -> str:
    """Roles hand it to a device from this file."""
    create_text(run_directory / _KEY_FILE, secrets.token_hex(32), 0o600)
    return (run_directory / _KEY_FILE).read_text()


@contextmanager
def writing(path: Path, key: str) -> Iterator[Any]:
    with path.open("wb") as stream:
        nonce = os.urandom(_NONCE_BYTES)
        stream.write(nonce)
        yield _Masked(stream, bytes.fromhex(key) + nonce)


@contextmanager
def reading(path: Path, key: str) -> Iterator[Any]:
    with path.open("rb") as stream:
        yield _Masked(stream, bytes.fromhex(key) + stream.read(_NONCE_BYTES))
