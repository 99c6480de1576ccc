"""Seeing a start through. K3s tells systemd that it is ready before most of its parts run, and any part can end it."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from ..._base.errors import FleetError, Refused, Timeout
from ..._base.files import text_or_empty
from .. import commands
from . import journal, kubelet, layout, quorum, unit

_DEATHS_BEFORE_GIVING_UP = 3
_POLL_SECONDS = 0.3


@dataclass(frozen=True)
class Patience:
    """K3s gets `timeout` seconds to come into service, and must then last for `settle` more.

    With `defer` the caller comes back for those, so that any number of hosts can spend them together.
    """

    timeout: int
    settle: int
    defer: bool = False


def prove(role: str, data_dir: str, patience: Patience) -> bool:
    """False if the rest was deferred."""
    start, deadline = unit.last_start(), time.monotonic() + patience.timeout
    seen: set[str] = set()
    dead: set[str] = set()
    since, fault = None, "it had not begun"
    while True:
        state = unit.state(role, commands.run)
        if state.invocation not in ("", start.replaces):
            since = since or state.began
            if state.invocation != start.invocation:
                start = replace(start, awaited=True, invocation=state.invocation, in_service=None)
            seen.add(state.invocation)
            if ended := {it for it in seen if it != state.invocation or state.dead} - dead:
                dead |= ended
                _give_up_if_hopeless(role, since, len(dead))
            if start.in_service is None or not state.active or _has_lasted(start, state, patience):
                fault = _fault(role, data_dir, state)
                if fault:
                    start = replace(start, in_service=None)
                elif _has_lasted(start := _in_service(start), state, patience):
                    unit.note(unit.Start(invocation=state.invocation))
                    return True
                elif patience.defer:
                    return False
        if start.in_service is None and time.monotonic() >= deadline:
            raise _failure(Timeout, role, since, f"was not ready within {patience.timeout} s: {fault}")
        time.sleep(_POLL_SECONDS)


def _in_service(start: unit.Start) -> unit.Start:
    if start.in_service is None:
        start = replace(start, in_service=time.monotonic())
        unit.note(start)
    return start


def _has_lasted(start: unit.Start, state: unit.State, patience: Patience) -> bool:
    """A start that a killed run left long ago has had its time."""
    if start.in_service is None:
        return False
    return time.monotonic() - start.in_service >= patience.settle or state.age > patience.timeout + patience.settle


def _fault(role: str, data_dir: str, state: unit.State) -> str:
    if not state.active:
        return "it did not tell systemd that it is up"
    if fault := kubelet.fault(Path(data_dir), state.began, needs_cni=role == "server" and _runs_flannel()):
        return fault
    if role == "server" and not quorum.is_healthy(commands.ask):
        return "its API is not healthy"
    # After a part has failed, the unit stays active for some seconds.
    return "it is shutting down" if journal.has_ended(state.invocation) else ""


def _runs_flannel() -> bool:
    """Without it a Node is not Ready until the user has installed a CNI. Only a server's config tells."""
    config = Path(layout.CONFIG)
    texts = map(text_or_empty, [config, *Path(f"{config}.d").glob("*.y*ml")])
    return not any(re.search(r"""(?m)^["']?flannel-backend["']?: *["']?none\b""", text) for text in texts)


def _give_up_if_hopeless(role: str, since: float, deaths: int) -> None:
    if deaths >= _DEATHS_BEFORE_GIVING_UP or journal.is_lasting(journal.read(layout.UNITS[role], since)):
        raise _failure(Refused, role, since, "keeps stopping")


def _failure(kind: type[FleetError], role: str, since: float | None, what: str) -> FleetError:
    name = layout.UNITS[role]
    lines = journal.read(name, since or 0)
    return kind(f"{name} {what}. {journal.explain(name, lines)}", journal=lines)
