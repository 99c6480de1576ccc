"""The programs that K3s has built in. As there, the end of one is the end of all."""

import os
import re
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .journal import Fatal, Shutdown

KUBERNETES = Path("/opt/lab/kubernetes")
RUNTIME = Path("/opt/lab/runtime/usr")
_OF_THE_AGENT = ("containerd", "kubelet", "kube-proxy")
_LAST_WORDS = re.compile(r'^Error: (.*)|"command failed" err="(.*)"')


class Children:
    """What is pushed on `at_stop` runs in reverse order, between the ends of the server's programs around it."""

    def __init__(self, version):
        self.version = version
        self.release = KUBERNETES / "releases" / version.partition("+")[0]
        self.at_stop, self._agents_stop = ExitStack(), ExitStack()
        self._parts = {}
        self._failure = None

    def start(self, program, options, extra=(), search_first=RUNTIME / "bin", on_success=None, output=None):
        """With `on_success`, the program may end with status 0, and that is called. `output` replaces the journal."""
        again = partial(self.start, program, options, extra, search_first, on_success, output)
        argv = [program, *(f"--{name}={value}" for name, value in options.items())]
        argv += [f"--{argument.lstrip('-')}" for argument in extra]
        # Readiness is ours to announce.
        env = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
        env["PATH"] = f"{search_first}:{RUNTIME}/bin:{env['PATH']}"
        # KillMode=process signals the launcher alone, and these must not outlive even a SIGKILL to it.
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *argv], env=env, stdout=output, stderr=output or subprocess.PIPE
        )
        self._parts[program.name] = _Part(process, on_success, again)
        stop = self._agents_stop if program.name in _OF_THE_AGENT else self.at_stop
        stop.callback(process.wait)
        stop.callback(process.kill)
        return process

    def in_background(self, work):
        def guarded():
            try:
                work()
            except Shutdown as request:
                self._failure = request
            except Exception:
                self._failure = Fatal(traceback.format_exc())

        threading.Thread(target=guarded, daemon=True).start()

    def wait_until(self, condition, interval=0.25):
        while True:
            self._check()
            if result := condition():
                return result
            time.sleep(interval)

    def kill_later(self, name, seconds):
        def kill():
            time.sleep(seconds)
            while name not in self._parts:
                time.sleep(0.1)
            self._parts[name].process.kill()

        self.in_background(kill)

    def restart(self, name):
        """From another thread. The main one starts it again, since a program ends with the thread that started it."""
        part = self._parts[name]
        part.restarts = True
        part.process.kill()
        part.process.wait()

    def stop(self):
        self._agents_stop.close()
        self.at_stop.close()

    def _check(self):
        for name, part in list(self._parts.items()):
            if part.process.poll() == 0 and part.on_success:
                del self._parts[name]
                part.on_success()
            elif part.process.returncode is not None and part.restarts:
                part.again()
            elif part.process.returncode is not None:
                raise Shutdown(f"{name} exited: {part.last_words()}")
        if self._failure:
            raise self._failure


class _Part:
    """In K3s a part is a function, and returns its error. Here that is read from the program's log."""

    def __init__(self, process, on_success, again):
        self.process, self.on_success, self.again = process, on_success, again
        self.restarts = False
        self._error = None
        self._reader = threading.Thread(target=self._pass_on, daemon=True)
        self._reader.start()

    def last_words(self):
        self._reader.join(1)
        return self._error or f"exit status {self.process.returncode}"

    def _pass_on(self):
        for line in self.process.stderr or ():
            os.write(sys.stderr.fileno(), line)
            if found := _LAST_WORDS.search(line.decode(errors="replace")):
                self._error = found[1] or found[2]
