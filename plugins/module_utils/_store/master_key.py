"""The master key: 32 random bytes in base64, given as text or kept in a file."""

from __future__ import annotations

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path

from .._base.awx import refuse_if_it_would_vanish
from .._base.errors import InvalidInput
from .._base.files import create_text
from .._base.text import decoded

KEY_BYTES = 32
_LONGEST_FILE = 4096


@dataclass(frozen=True)
class KeySource:
    """`text` wins over `file`. `option` is what messages call the text."""

    file: Path | None = None
    text: str | None = field(default=None, repr=False)
    option: str = "master_key"

    def __str__(self) -> str:
        return self.option if self.text else str(self.file)

    def read(self) -> bytes | None:
        if self.text:
            return self._parse(self.text)
        if not self.file or not self.file.exists():
            return None
        with self.file.open("rb") as stream:
            return self._parse(decoded(stream.read(_LONGEST_FILE)))

    def holds_a_key(self) -> bool:
        try:
            return self.read() is not None
        except InvalidInput:
            return False

    def make(self) -> bytes:
        """Write a new key to the file. If another run does so first, its key counts."""
        if not self.file:
            raise AssertionError("The key has no file.")
        advice = "Make a key with `openssl rand -base64 32`, and give it as master_key or ACCELFLEET_MASTER_KEY."
        refuse_if_it_would_vanish("The new master key", self.file, advice)
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        create_text(self.file, base64.b64encode(new_key()).decode() + "\n", 0o600)
        return self._parse(self.file.read_text())

    def _parse(self, text: str) -> bytes:
        words = [word for line in text.splitlines() for word in line.partition("#")[0].split()]
        try:
            key = base64.b64decode("".join(words).strip("\"'"), validate=True)
        except ValueError:
            key = b""
        if len(key) != KEY_BYTES:
            raise InvalidInput(
                f"{self} holds no master key. A key is {KEY_BYTES} bytes in base64: 44 characters, the last one '='. "
                "Check that it was copied whole; `openssl rand -base64 32` makes a new one."
            )
        return key


def new_key() -> bytes:
    return os.urandom(KEY_BYTES)
