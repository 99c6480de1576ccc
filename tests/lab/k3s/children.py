"""The programs that K3s has built in. As there, the end of one is the end of all."""

import os
import subprocess
import time
from pathlib import Path

from .journal import Fatal

KUBERNETES = Path("/opt/lab/kubernetes")
RUNTIME = Path("/opt/lab/runtime/usr")


class Children:
    def __init__(self):
        self._processes = {}

    def start(self, program, options, extra=(), **popen_options):
        argv = [program, *(f"--{name}={value}" for name, value in options.items())]
        argv += [f"--{argument.lstrip('-')}" for argument in extra]
        # Readiness is ours to announce.
        env = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
        env["PATH"] = f"{RUNTIME}/bin:{env['PATH']}"
        # KillMode=process signals the launcher alone, and these must not outlive even a SIGKILL to it.
        self._processes[program.name] = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *argv], env=env, **popen_options
        )

    def wait_until(self, condition, interval=0.25):
        while True:
            for name, process in self._processes.items():
                if process.poll() is not None:
                    raise Fatal(f"{name} exited: exit status {process.returncode}")
            if result := condition():
                return result
            time.sleep(interval)

    def stop(self):
        for process in self._processes.values():
            process.kill()
        for process in self._processes.values():
            process.wait()
