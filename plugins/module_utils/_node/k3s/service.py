"""Starting K3s only when it is due, and never waiting for it without a deadline."""

from __future__ import annotations

import hashlib
import re
import time
from pathlib import Path
from typing import Mapping, Sequence

from ..._base.errors import Refused, Timeout
from ..._base.files import text_or_empty
from .. import commands
from ..facts import k3s
from . import journal, layout, quorum

_PROPERTIES = "ActiveState,UnitFileState,InvocationID"
_CRASHES_BEFORE_GIVING_UP = 3
_POLL_SECONDS = 0.3
# Labels and taints reach a running node through the API, and the runtime has a test of its own.
_NEVER_A_REASON = (layout.REGISTRATION_CONFIG, layout.NVIDIA_CONFIG)


def converge(
    role: str,
    data_dir: str,
    timeout: int,
    runtime_only: bool,
    unwritten: Sequence[str],
    check_mode: bool,
    wait: bool = True,
) -> list[str]:
    """Leave K3s enabled and running on its present files. Returns the reasons for what was done."""
    unit = layout.UNITS[role]
    state = _state(unit)
    if runtime_only:
        reasons = _runtime_reasons(data_dir) if state["ActiveState"] == "active" else []
    else:
        reasons = _start_reasons(role, data_dir, state, unwritten)
    enable = not runtime_only and state["UnitFileState"] != "enabled"
    interrupts_etcd = state["ActiveState"] == "active" and k3s.own_datastore(Path(data_dir)) == "etcd"
    if reasons and interrupts_etcd:
        quorum.require_spare(layout.parse_config(text_or_empty(Path(layout.CONFIG))))
    if not check_mode:
        since = time.time()
        if enable:
            commands.run("systemctl", "enable", unit)
        if reasons:
            commands.run("systemctl", "daemon-reload")
            # The unit is Type=notify with no timeout: a blocking start would hang on a join that cannot succeed.
            commands.run("systemctl", "restart", "--no-block", unit)
            if wait:
                _wait_until_ready(role, state["InvocationID"], since, timeout)
    return reasons + ["it was not enabled"] * enable


def await_start(role: str, data_dir: str, timeout: int) -> None:
    """The wait that `converge` was told to leave out. The process that it was to replace may not have ended yet."""
    state, record = _state(layout.UNITS[role]), Path(layout.START_RECORD)
    is_outgoing = state["ActiveState"] == "active" and _start_reasons(role, data_dir, state, ())
    since = record.stat().st_mtime if record.exists() else time.time()
    _wait_until_ready(role, state["InvocationID"] if is_outgoing else "", since, timeout)


def due(role: str, data_dir: str) -> bool:
    state = _state(layout.UNITS[role])
    return state["UnitFileState"] != "enabled" or bool(_start_reasons(role, data_dir, state, ()))


def changed_since_start(record: str, digests: Mapping[str, str]) -> list[str]:
    """The files that differ from what sha256sum recorded when the unit started."""
    started_with = {path: digest for digest, path in re.findall(r"^(\w{64})  (.+)$", record, re.MULTILINE)}
    paths = sorted({*started_with, *digests} - set(_NEVER_A_REASON))
    return [path for path in paths if started_with.get(path) != digests.get(path)]


def _start_reasons(role: str, data_dir: str, state: Mapping[str, str], unwritten: Sequence[str]) -> list[str]:
    if state["ActiveState"] != "active":
        return ["it was not running"]
    digests = {
        str(path): hashlib.sha256(path.read_bytes()).hexdigest()
        for pattern in layout.read_at_start(role)
        for path in Path("/").glob(pattern.lstrip("/"))
        if path.is_file() and not path.name.startswith(".")
    }
    digests.update(dict.fromkeys(unwritten, "to be written"))
    changed = changed_since_start(text_or_empty(Path(layout.START_RECORD)), digests)
    return [f"{path} changed" for path in changed] + _runtime_reasons(data_dir)


def _runtime_reasons(data_dir: str) -> list[str]:
    unseen = Path(layout.NVIDIA_CONFIG).exists() and k3s.default_runtime(Path(data_dir)) != "nvidia"
    return ["it had yet to see the NVIDIA runtime"] * unseen


def _state(unit: str) -> dict[str, str]:
    shown = commands.run("systemctl", "show", "--property", _PROPERTIES, unit)
    return {**dict.fromkeys(_PROPERTIES.split(","), ""), **dict(re.findall(r"^(\w+)=(.*)$", shown, re.MULTILINE))}


def _wait_until_ready(role: str, old_invocation: str, since: float, timeout: int) -> None:
    unit = layout.UNITS[role]
    deadline = time.monotonic() + timeout
    starts = set()
    while time.monotonic() < deadline:
        state = _state(unit)
        if state["InvocationID"] not in ("", old_invocation):
            if state["ActiveState"] == "active" and (role == "agent" or quorum.is_healthy(commands.ask)):
                return
            starts.add(state["InvocationID"])
        if len(starts) > _CRASHES_BEFORE_GIVING_UP:
            lines = journal.read(unit, since)
            raise Refused(f"{unit} keeps stopping. {journal.explain(unit, lines)}", journal=lines)
        time.sleep(_POLL_SECONDS)
    lines = journal.read(unit, since)
    raise Timeout(f"{unit} was not ready within {timeout} s. {journal.explain(unit, lines)}", journal=lines)
