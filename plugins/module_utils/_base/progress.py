"""How far a long piece of work has got. A module cannot print, so it leaves a line in a file that its action shows."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

VARIABLE = "ACCELFLEET_PROGRESS_FILE"


def size_in_words(count: float) -> str:
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:,.0f} bytes"


class Progress:
    """`done` may be set too, where work is skipped or has to be done again."""

    def __init__(self, title: str, total: int) -> None:
        self._title, self._total, self.done, self._told = title, total, 0, ""

    def add(self, count: int) -> None:
        self.done += count
        self._tell("")

    def wait_to_retry(self, seconds: float) -> None:
        self._tell(". The connection was lost or refused, and is being tried again")
        time.sleep(seconds)

    def _tell(self, note: str) -> None:
        """Whenever the line changes, since the next block may be long in coming."""
        share = min(self.done / (self._total or 1), 1)
        line = f"{self._title}: {share:.0%} of {size_in_words(self._total)}{note}\n"
        if line != self._told and (path := os.environ.get(VARIABLE)):
            self._told = line
            with suppress(OSError):
                Path(path).write_text(line)
