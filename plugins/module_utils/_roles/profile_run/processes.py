"""Process groups that end when this process does, however it ends, and the tail of what they print."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from .masking import CUT, MAX_SHOWN

Process = subprocess.Popen[bytes]

# Nothing is written to its input, which the kernel closes when we die.
_GUARD = 'read -r group && { read -r _; kill -s KILL -- "-$group"; }'
_KEPT = 2 * MAX_SHOWN


@contextmanager
def guarded(argv: Sequence[str], **options: Any) -> Iterator[Process]:
    """Starts a process group, and kills all that is left of it at the end of the block."""
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    piped: dict[str, Any] = quiet | {"stdin": subprocess.PIPE}
    with subprocess.Popen(["/bin/sh", "-c", _GUARD], env={}, start_new_session=True, **piped) as guard:
        if not guard.stdin:
            raise AssertionError("The guard has no pipe.")
        process = subprocess.Popen(argv, start_new_session=True, **quiet | options)
        try:
            os.write(guard.stdin.fileno(), b"%d\n" % process.pid)
            yield process
        finally:
            signal_group(process, signal.SIGKILL)
            guard.kill()
            process.wait()


def signal_group(process: Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def ends_within(process: Process, seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


class Tail:
    """Reads a pipe to its end, so that the writer never blocks, and keeps the last of it."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        if not pipe:
            raise AssertionError("There is no pipe to read.")
        self._data = bytearray()
        self._is_cut = False
        self._reader = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._reader.start()

    def text(self) -> str:
        self._reader.join(1)  # A daemon that left the group may hold the pipe open for ever.
        text = bytes(self._data).decode(errors="replace")
        # Half a line could be half a secret, which no mask would know.
        return CUT + text.partition("\n")[2] if self._is_cut else text

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 65536):
                self._data += chunk
                if len(self._data) > _KEPT:
                    self._is_cut = True
                    del self._data[:-_KEPT]
