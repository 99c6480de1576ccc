"""Runs a step's command on this machine."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

from ..._base.errors import InvalidInput
from ..._base.names import shown
from .local_vpn import tunnel
from .processes import Tail, ends_within, guarded, signal_group
from .step import Ended, Step

_POLL_SECONDS = 0.05


def run_locally(
    step: Step, environment: Mapping[str, str], folder: Path, tick: Callable[[], str | None], grace: float
) -> Ended:
    """`tick` gives a reason once the command must stop. It then has `grace` seconds between SIGTERM and SIGKILL."""
    deadline = time.monotonic() + (step.timeout or math.inf)

    def must_stop() -> str | None:
        return tick() or (f"it ran past its timeout of {step.timeout:g} s" if time.monotonic() > deadline else None)

    with ExitStack() as stack:
        client = stack.enter_context(tunnel(step.vpn, environment, folder, must_stop)) if step.vpn else None
        if stopped := must_stop():
            return Ended(None, "", "", stopped)
        argv = [*(client.entry if client else ()), *step.argv]
        with ExitStack() as running:
            try:
                process = running.enter_context(guarded(argv, env=environment, stdout=PIPE, stderr=PIPE))
            except OSError as error:
                raise InvalidInput(
                    f"The program {shown(argv[0])} cannot be started: {error.strerror}. Check profile_run_command; "
                    "in a list, the program and each argument are items of their own."
                ) from None
            stdout, stderr = Tail(process.stdout), Tail(process.stderr)
            while not ends_within(process, _POLL_SECONDS):
                if client and not must_stop():
                    client.check()
                if stopped := must_stop():
                    signal_group(process, signal.SIGTERM)
                    ends_within(process, grace)
                    break
        # As a shell reports a signal.
        rc = process.returncode if process.returncode >= 0 else 128 - process.returncode
        return Ended(rc, stdout.text(), stderr.text(), stopped)
