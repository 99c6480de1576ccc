"""A private folder for a run's keys, tokens and tunnels, which does not outlive the run."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from .errors import InvalidInput

_PREFIX = "accelfleet-run-"
TUNNEL_SUFFIX = ".tunnel"

# $1 is the folder.
_WIPE = f'for socket in "$1"/*{TUNNEL_SUFFIX}; do ssh -F none -S "$socket" -O exit tunnel; done; rm -rf -- "$1"'
# $2 is the process to watch. No `always` block runs after a kill -9, but this does.
_WATCH = f'while [ -d "$1" ] && kill -0 "$2"; do sleep 0.2; done; {_WIPE}'


def create(owner_pid: int) -> Path:
    folder = tempfile.mkdtemp(prefix=_PREFIX)
    _shell(_WATCH, folder, str(owner_pid))
    return Path(folder)


def wipe(folder: Path) -> None:
    if not folder.name.startswith(_PREFIX):
        raise InvalidInput(f"{folder} is not a run's private folder, so it was left alone.")
    _shell(_WIPE, str(folder)).wait()


def _shell(script: str, *arguments: str) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    command = ["/bin/sh", "-c", script, "accelfleet", *arguments]
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
