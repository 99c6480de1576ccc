"""What systemd says of K3s's unit, and our note of how far its last start has proved itself."""

from __future__ import annotations

import json
import re
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Callable

from ..._base.files import text_or_empty, write_text
from . import layout

_PROPERTIES = "ActiveState,SubState,UnitFileState,InvocationID,NRestarts,InactiveExitTimestampMonotonic"
# Importing a bundle's images can put minutes between a start and the part that ends it.
_YOUNG_SECONDS = 300


@dataclass(frozen=True)
class Start:
    """`replaces` is the invocation that was told to restart. `in_service` is on the monotonic clock."""

    awaited: bool = False
    replaces: str = ""
    invocation: str = ""
    in_service: float | None = None


@dataclass(frozen=True)
class State:
    """`restarts` are systemd's own, since the unit was last started on purpose. `age` is the invocation's."""

    active: bool
    dead: bool
    enabled: bool
    invocation: str
    restarts: int
    age: float

    @property
    def began(self) -> float:
        return time.time() - self.age

    @property
    def young(self) -> bool:
        return self.age < _YOUNG_SECONDS

    @property
    def recent_restarts(self) -> int:
        """A unit that loops is active for much of the time. These count until a start has proved itself."""
        if not (self.restarts and self.young):
            return 0
        return 0 if last_start() == Start(invocation=self.invocation) else self.restarts


def state(role: str, run: Callable[..., str]) -> State:
    shown = dict(re.findall(r"(?m)^(\w+)=(.*)$", run("systemctl", "show", "-p", _PROPERTIES, layout.UNITS[role])))
    return State(
        active=shown.get("ActiveState") == "active",
        dead=shown.get("SubState", "").startswith(("auto-restart", "failed", "dead")),
        enabled=shown.get("UnitFileState") == "enabled",
        invocation=shown.get("InvocationID", ""),
        restarts=int(shown.get("NRestarts") or 0),
        age=time.monotonic() - int(shown.get("InactiveExitTimestampMonotonic") or 0) / 1e6,
    )


def last_start() -> Start:
    try:
        return Start(**json.loads(text_or_empty(Path(layout.START_NOTE))))
    except (ValueError, TypeError):
        return Start()


def note(start: Start) -> None:
    """In /run, so that it outlasts a killed run but not a boot."""
    write_text(Path(layout.START_NOTE), json.dumps(asdict(start)), 0o600)
