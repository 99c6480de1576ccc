"""Stops what still runs of a task file once ansible-playbook is gone."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.05
# Ansible's worker lives on, and starts a loop's next item once this one has ended.
_QUIET_SECONDS = 1
_LONGEST_SECONDS = 60


def stop_orphans(profile_dir: str, grace: float, is_urgent: Callable[[], bool]) -> None:
    """SIGTERM, and SIGKILL after `grace`. Sooner if urgent: an outer job's renewer may be about to kill this one."""
    start = last_seen = time.monotonic()
    warned: set[int] = set()
    while (now := time.monotonic()) < min(last_seen + _QUIET_SECONDS, start + _LONGEST_SECONDS):
        is_late = now > start + grace or is_urgent()
        for pid in _processes_of(profile_dir):
            last_seen = time.monotonic()
            if is_late or pid not in warned:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL if pid in warned else signal.SIGTERM)
                warned.add(pid)
        time.sleep(_POLL_SECONDS)


def _processes_of(profile_dir: str) -> list[int]:
    """No two jobs have the same folder."""
    entry, found = os.fsencode(f"CLUSTER_PROFILE_DIR={profile_dir}"), []
    for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                found.append(pid)
    return found
