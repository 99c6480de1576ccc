"""A change that could cut off our own way in is undone by a timer on the device, unless a fresh login keeps it.

A module makes its change inside `turn()` and `Turn.undoable()`, and returns the script as `way_back`. Its action, a
`Confirmed`, then logs in anew and runs `sh SCRIPT keep`. Undoing needs only sh, so it outlives the module.
"""

from __future__ import annotations

import fcntl
import os
import secrets
import shlex
import shutil
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Sequence

from .._base.files import create_text
from . import commands

DEFAULT_SECONDS = 120
FOLDER = "/var/lib/accelfleet-way-back"
_LOCK = "/var/lib"
_BOOT_UNIT = "/etc/systemd/system/accelfleet-way-back.service"
_BOOT_LINK = "/etc/systemd/system/multi-user.target.wants/accelfleet-way-back.service"

Command = Sequence[str]


@dataclass(frozen=True)
class Undo:
    """`files` go back to what they are now, between the commands `before` and `after`.

    The change may have stopped anywhere, or a reboot have come since. So a command that fails stops nothing.
    """

    files: list[str] = field(default_factory=list)
    before: list[Command] = field(default_factory=list)
    after: list[Command] = field(default_factory=list)

    def __add__(self, other: Undo) -> Undo:
        return Undo(self.files + other.files, self.before + other.before, self.after + other.after)


@dataclass
class Turn:
    """`script` is None until something is to be confirmed. With no `seconds`, nothing is."""

    seconds: int
    script: str | None = None

    def undoable(self, undo: Undo) -> None:
        """Call it once, before the change. The time runs from the end of the turn."""
        if not self.seconds:
            return
        script = Path(FOLDER, f"{secrets.token_hex(6)}.sh")
        shutil.rmtree(FOLDER, ignore_errors=True)
        script.parent.mkdir(mode=0o700)
        copies = {name: _saved(name, f"{FOLDER}/{number}") for number, name in enumerate(undo.files)}
        create_text(script, _render(script, undo, copies, self.seconds), 0o600)
        self.script = str(script)
        _undo_at_boot(script)
        commands.run("systemd-run", "--quiet", "--collect", f"--unit={_timer(script)}", "/bin/sh", str(script), "wait")


@contextmanager
def turn(seconds: int, check_mode: bool) -> Iterator[Turn]:
    """One change at a time: it waits until an earlier one is kept or undone. A change that fails is undone at once."""
    own = Turn(seconds)
    if check_mode:
        yield own
        return
    lock = os.open(_LOCK, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        while earlier := pending():
            fcntl.flock(lock, fcntl.LOCK_UN)
            if commands.ask("systemctl", "is-active", _timer(earlier)):
                time.sleep(0.3)
            else:
                undo_pending()
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield own
    except Exception:
        fcntl.flock(lock, fcntl.LOCK_UN)
        if own.script:
            commands.ask("sh", own.script, "undo")
        raise
    finally:
        os.close(lock)


def pending(root: Path = Path("/")) -> Path | None:
    with suppress(PermissionError):
        return next((root / FOLDER.lstrip("/")).glob("*.sh"), None)
    return None


def undo_pending() -> None:
    if script := pending():
        commands.ask("sh", str(script), "undo")
        if script.exists():
            # Its timer did not get there first, so this says what is wrong.
            commands.run("sh", str(script), "undo")


def _timer(script: Path) -> str:
    return f"accelfleet-way-back-{script.stem}"


def _saved(name: str, copy: str) -> str | None:
    if not Path(name).exists():
        return None
    commands.run("cp", "-a", name, copy)
    commands.run("sync", copy)
    return copy


def _undo_at_boot(script: Path) -> None:
    """A timer does not outlive a reboot. systemd reads these two then, so it need not reload now."""
    others = "ufw.service firewalld.service accelfleet-firewall.service accelfleet-network.service"
    unit = (
        f"[Unit]\nDescription=Undo a change that no login has confirmed\nAfter={others}\n\n"
        f"[Service]\nType=oneshot\nExecStart=/bin/sh {script} undo\n"
    )
    for name in (_BOOT_LINK, _BOOT_UNIT):
        Path(name).unlink(missing_ok=True)
    Path(_BOOT_LINK).parent.mkdir(exist_ok=True)
    Path(_BOOT_LINK).symlink_to(_BOOT_UNIT)
    create_text(Path(_BOOT_UNIT), unit, 0o644)


def _render(script: Path, undo: Undo, copies: dict[str, str | None], seconds: int) -> str:
    folders = [["mkdir", "-p", str(Path(name).parent)] for name, copy in copies.items() if copy]
    put_back = folders + [["cp", "-af", copy, name] if copy else ["rm", "-f", name] for name, copy in copies.items()]
    steps = "".join(f"    {shlex.join(command)}\n" for command in (*undo.before, *put_back, *undo.after))
    return f"""\
# Written by accelfleet.core. `keep` keeps the last change, `undo` undoes it, and `wait` undoes it after a while.
export PATH={commands.SYSTEM_PATH}
exec 9< {_LOCK}
if [ "$1" = wait ]; then
    flock 9 && flock -u 9
    sleep {seconds}
fi
flock 9
[ -e {script} ] || exit 3
if [ "$1" != keep ]; then
    echo "Undoing a change that no fresh login has confirmed."
{steps}fi 9<&-
rm {script} || exit 1
rm -rf {FOLDER} {_BOOT_LINK} {_BOOT_UNIT}
sync {_LOCK}
# If systemd has read the unit in the meantime, it would go on listing it.
[ "$(systemctl show --property=LoadState --value {Path(_BOOT_UNIT).name})" != loaded ] || systemctl daemon-reload
[ "$1" = wait ] || systemctl stop --no-block {_timer(script)} 2> /dev/null
exit 0
"""
