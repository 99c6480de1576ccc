"""Lines for the person who watches a run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ansible import constants
from ansible.utils.display import Display

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MOST_NAMED = 5


def is_watched() -> bool:
    """Another callback may be writing JSON, which loose text would break."""
    return constants.DEFAULT_STDOUT_CALLBACK.rpartition(".")[2] in ("default", "progress")


def has_heartbeat() -> bool:
    """Our callback gives one sign of life for all hosts, whatever the task."""
    return bool(constants.DEFAULT_STDOUT_CALLBACK == "accelfleet.core.progress")


def show(lines: Iterable[str]) -> None:
    # Some lines quote a device's journal, which must not steer the terminal.
    if (text := "\n".join(_CONTROL_CHARACTERS.sub(" ", line) for line in lines)) and is_watched():
        Display().display(text)


def named(names: Sequence[str], plural: str) -> str:
    return ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} {plural}"
