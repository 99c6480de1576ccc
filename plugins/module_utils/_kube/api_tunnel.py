"""A connection to a cluster's API from the controller, through SSH unless the port is open to us."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from .._base.errors import FleetError, Unreachable
from .._base.files import text_or_empty, write_text
from .._base.polling import poll
from .._base.run_directory import TUNNEL_SUFFIX
from .direct import NOTHING_LISTENS
from .kubeconfig import merge
from .kubeconfig.client import client_for

_PROBE_SECONDS = 5
_READY_SECONDS = 20
_SSH_SECONDS = 60
_ASKING_SECONDS = 20
_SEE_K3S = "The status playbook says what K3s is doing, and onboard starts it."
# ssh keeps the first value that it gets for an option, so these go before the user's.
_TUNNEL_OPTIONS = (
    "ControlMaster=yes",
    "ControlPersist=no",
    "ExitOnForwardFailure=yes",
    "BatchMode=yes",
    "ServerAliveInterval=15",
)


def connect(admin: merge.Admin, dest: Path, ssh: Sequence[str], direct_url: str | None) -> list[str]:
    """Write a kubeconfig that works from here at `dest`, and return warnings. No `ssh`: the server is this machine."""
    warnings = []

    def attempt(url: str, seconds: float) -> None:
        write_text(dest, yaml.safe_dump(merge.standalone(admin, "run", url)), 0o600)
        client = client_for(dest, _PROBE_SECONDS)
        poll(lambda: client.text("/version"), bool, seconds)

    if dest.exists():
        # One that an earlier call opened stays, unless a reboot has ended it.
        with suppress(FleetError):
            client_for(dest, _PROBE_SECONDS).text("/version")
            return []
    if direct_url:
        try:
            attempt(direct_url, 0)
        except Unreachable:
            warnings.append(
                f"{direct_url} does not answer this controller, so this run goes through SSH. "
                "Check k3s_api_allowed_cidrs, and any firewall in front of the gateway."
            )
        else:
            return []
    if not ssh:
        attempt(admin.server, _READY_SECONDS)
        return warnings
    target = urlsplit(admin.server).netloc
    port = _forward(ssh, target, dest, dest.with_suffix(".log"))
    try:
        attempt(f"https://127.0.0.1:{port}", _READY_SECONDS)
    except Unreachable as error:
        raise Unreachable(f"The API does not answer through the SSH tunnel: {_why(ssh, target, error)}") from None
    return warnings


def _why(ssh: Sequence[str], target: str, error: Unreachable) -> str:
    """A tunnel in the background has no stderr, so one more login asks sshd for its reason."""
    options = ("-o", "ControlPath=none", "-o", "BatchMode=yes", "-o", "LogLevel=INFO")
    said = ""
    with suppress(subprocess.TimeoutExpired):
        command = [ssh[0], *options, "-W", target, *ssh[1:]]
        run = subprocess.run(command, input=b"", capture_output=True, timeout=_ASKING_SECONDS, check=False)
        said = run.stderr.decode(errors="replace")
    if "administratively prohibited" in said:
        return (
            "sshd forbids it. "
            "Set AllowTcpForwarding in the server's sshd_config, or open the port with k3s_api_allowed_cidrs."
        )
    if NOTHING_LISTENS in said:
        return f"{NOTHING_LISTENS}. K3s is stopped or still starting on the server. {_SEE_K3S}"
    return f"{str(error).rstrip('.')}. {_SEE_K3S}"


def _forward(ssh: Sequence[str], target: str, dest: Path, log: Path) -> int:
    with socket.socket() as finder:
        finder.bind(("127.0.0.1", 0))
        port: int = finder.getsockname()[1]
    control = dest.with_name(f"{port}{TUNNEL_SUFFIX}")
    options = [word for option in _TUNNEL_OPTIONS for word in ("-o", option)]
    command = [ssh[0], *options, "-S", str(control), "-f", "-N", "-L", f"127.0.0.1:{port}:{target}", *ssh[1:]]
    with log.open("w") as errors:
        try:
            quiet = subprocess.DEVNULL
            subprocess.run(command, stdin=quiet, stdout=quiet, stderr=errors, timeout=_SSH_SECONDS, check=True)
        except subprocess.SubprocessError:
            said = text_or_empty(log).strip().rstrip(".") or "it timed out"
            raise Unreachable(
                f"ssh could not open a tunnel to the server: {said}. "
                "Check the SSH key: a tunnel cannot use a password. k3s_api_allowed_cidrs opens the port instead."
            ) from None
    return port
