"""The controller's half of the way back: a module's change is kept only by a login that begins after it."""

from __future__ import annotations

import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants
from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import normal

from ..module_utils._node.way_back import DEFAULT_SECONDS
from ._timed import Timed

_VARIABLE = "site_undo_seconds"
_FEWEST_SECONDS = 10
_ATTEMPTS = 3
_TOO_LATE = "too-late"
_LOOK = "Look with --check --diff for what in it stands in the way of SSH."
# ssh starts a ProxyJump under its own name, and a ProxyCommand finds ssh on the PATH. So every hop comes by here.
_UNSHARED_SSH = """\
import os, sys
folder, program, *words = sys.argv[1:]
words = ["none" if before == "-S" else word for before, word in zip(["", *words], words)]
os.environ["PATH"] = folder + os.pathsep + os.environ.get("PATH", os.defpath)
os.execvp(program, [folder + "/ssh", "-S", "none", *words])
"""


class Confirmed(Timed, normal.ActionModule):
    """For a module that takes `undo_seconds` and returns `way_back`. `SUBJECT` is what it changes."""

    SUBJECT: ClassVar[str]

    def run(self, tmp: None = None, task_vars: Any = None) -> Any:
        seconds, host = self._seconds(task_vars), self._task.delegate_to or task_vars["inventory_hostname"]
        change = f"the change to the {self.SUBJECT} of {host}"
        self._task.args = {**self._task.args, "undo_seconds": seconds}
        try:
            result = super().run(tmp, task_vars)
        except AnsibleConnectionFailure as error:
            if self._task.ignore_unreachable or self._task.check_mode or not seconds:
                raise
            return _failed(
                f"The connection was lost during {change} ({_last_line(error.message)}). If the change was made, "
                f"the device undoes it after {seconds} s. Run again when it is back."
            )
        script = result.pop("way_back", None)
        problem = script and self._keep(shlex.quote(script), change, seconds)
        return _failed(problem) if problem else result

    def _seconds(self, variables: Mapping[str, Any]) -> int:
        given = self._templar.template(variables.get(_VARIABLE, DEFAULT_SECONDS))
        if not str(given).isdecimal() or 0 < int(given) < _FEWEST_SECONDS:
            message = f"{_VARIABLE} is {given!r}. Give {_FEWEST_SECONDS} or more seconds, or 0 to undo nothing."
            raise AnsibleActionFail(message, result={"code": "invalid_input"})
        return int(given)

    def _keep(self, script: str, change: str, seconds: int) -> str | None:
        """What went wrong, if anything."""
        deadline = time.monotonic() + seconds / 2
        for _ in range(_ATTEMPTS):
            with fresh_logins(self._connection):
                said = self._problem_with(f"sh {script} keep || echo {_TOO_LATE}")
            if said is None:
                return None
            if said == _TOO_LATE:
                return f"No login confirmed {change} within {seconds} s, so the device has undone it. {_LOOK}"
            if time.monotonic() > deadline:
                break
            time.sleep(1)
        problem = f"A fresh login failed after {change} ({said})"
        # A connection that is still open may get through.
        if self._problem_with(f"[ ! -e {script} ] || sh {script} undo > /dev/null"):
            return f"{problem}. The device undoes the change by itself, {seconds} s after it was made. {_LOOK}"
        with fresh_logins(self._connection):
            if not self._problem_with("true"):
                return f"{problem}, so the change was undone, and logins work again. {_LOOK}"
        return (
            f"{problem}, so the change was undone. Logins fail without it too. Mend that, or if each login needs "
            f"a person, set {_VARIABLE} to 0."
        )

    def _problem_with(self, command: str) -> str | None:
        try:
            done = self._low_level_execute_command(command)
        except AnsibleError as error:
            return _last_line(error.message)
        if _TOO_LATE in done["stdout"]:
            return _TOO_LATE
        return _last_line(done["stderr"] or done["stdout"]) or f"status {done['rc']}" if done["rc"] else None


@contextmanager
def fresh_logins(connection: Any) -> Iterator[None]:
    """Meanwhile no command rides on a connection that is open, to the device or to a host on the way."""
    if not connection.has_option("ssh_executable"):
        connection.close()
        yield
        return
    program = connection.get_option("ssh_executable")
    with tempfile.TemporaryDirectory(dir=constants.DEFAULT_LOCAL_TMP) as folder:
        for name, real in (("ssh", "ssh"), ("first", program)):
            words = [sys.executable, "-IS", "-c", _UNSHARED_SSH, folder, shutil.which(real) or f"/usr/bin/{real}"]
            Path(folder, name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            Path(folder, name).chmod(0o700)
        connection.set_option("ssh_executable", f"{folder}/first")
        try:
            yield
        finally:
            connection.set_option("ssh_executable", program)


def _failed(message: str) -> dict[str, Any]:
    return {"changed": False, "failed": True, "msg": message, "code": "unreachable"}


def _last_line(said: str) -> str:
    return said.strip().rpartition("\n")[2].rstrip(".")
