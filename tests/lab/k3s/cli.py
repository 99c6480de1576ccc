"""The command line, and the names that the binary answers to through links."""

import importlib
import os
import socket
import sys
from pathlib import Path

from .children import KUBERNETES
from .containerd import CTR
from .journal import Fatal, log

PANIC = "panic: runtime error: invalid memory address or nil pointer dereference"


def main(version, architecture, broken_on):
    if architecture != "amd64":
        sys.exit(f"{sys.argv[0]}: cannot execute binary file: Exec format error")
    invoked_as = Path(sys.argv[0]).name
    words = [invoked_as, *sys.argv[1:]] if invoked_as in ("kubectl", "ctr", "crictl") else sys.argv[1:]
    command, *arguments = words or [""]
    if command in ("server", "agent") and socket.gethostname() in broken_on:
        print(PANIC, file=sys.stderr)
        sys.exit(2)
    try:
        _run(command, arguments, version)
    except Fatal as error:
        log("fatal", str(error))
        sys.exit(1)


def _run(command, arguments, version):
    if command in ("--version", "-v"):
        print(f"k3s version {version} (00000000)\ngo version go1.24.11")
    elif command == "kubectl":
        if Path("/etc/rancher/k3s/k3s.yaml").exists():
            os.environ.setdefault("KUBECONFIG", "/etc/rancher/k3s/k3s.yaml")
        os.execv(KUBERNETES / "kubectl", ["kubectl", *arguments])
    elif command == "ctr":
        os.execv(CTR[0], [*CTR, *arguments])
    elif command in ("server", "agent"):
        _module("service").run(command, arguments, version)
    elif command == "etcd-snapshot":
        _module("snapshots").command(arguments)
    elif command == "certificate":
        _module("certificates").command(arguments)
    elif command == "token":
        _module("tokens").command(arguments)
    elif command == "secrets-encrypt":
        _module("encryption").command(arguments)
    else:
        sys.exit(f"The lab's stand-in for k3s has no command {command!r}.")


def _module(name):
    """These are slow to import, which the other commands would feel."""
    return importlib.import_module(f".{name}", __package__)
