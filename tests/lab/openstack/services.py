"""Debian's OpenStack services as plain processes, in namespaces that have nothing but a loopback."""

import ctypes
import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests

from tests.lab.machine import SYSTEM_PATH, LabError, install_prerequisites, run
from tests.lab.openstack import image

_PATIENCE = 900
_CLONE_NEWNET = 0x40000000


class Services:
    """Meanwhile the calling thread, and all that it starts, is in their network. Their logs are in `folder`/logs."""

    def __init__(self, folder):
        self._folder = folder

    def __enter__(self):
        install_prerequisites()
        command = image.command(self._folder, image.build(), "serve.sh")
        with ExitStack() as stack:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = stack.enter_context(subprocess.Popen(command, env={"PATH": SYSTEM_PATH}, **pipes))
            if not self._process.stdout.readline():
                raise LabError(f"OpenStack's database did not start. See {self._folder}/logs.")
            self.pid = self._process.pid
            stack.enter_context(_in_network_of(self.pid))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start_the_rest(self):
        """Nova, Neutron and Cinder, once Keystone's catalog is whole."""
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()

    def sql(self, statement):
        inside = ["nsenter", f"--mount=/proc/{self.pid}/ns/mnt", "chroot", self._folder / "root"]
        run([*inside, "mariadb", "--no-defaults", "--socket=/tmp/mysql.sock", "--execute", statement])

    def wait_for(self, what, ask):
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline and self._process.poll() is None:
            try:
                if answer := ask():
                    return answer
            except requests.RequestException:
                pass
            time.sleep(1)
        raise LabError(f"{what} did not come up. See {self._folder}/logs.")


@contextmanager
def _in_network_of(pid):
    with Path("/proc/thread-self/ns/net").open() as own, Path(f"/proc/{pid}/ns/net").open() as theirs:
        _join(theirs)
        try:
            yield
        finally:
            _join(own)


def _join(namespace):
    # os.setns came with Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
