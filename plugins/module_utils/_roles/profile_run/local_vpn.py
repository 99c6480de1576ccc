"""A VPN client on this machine, in PID, mount and network namespaces that stand in for its pod.

Client scripts are written for a container: they signal process 1, and use /tmp/vpn and /logs.
"""

from __future__ import annotations

import math
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

from ..._base.errors import Refused, Timeout, Unreachable
from ..._base.files import text_or_empty
from .processes import Process, Tail, ends_within, guarded
from .step import Vpn

_PACKAGE_OF_TOOL = {
    "unshare": "util-linux",
    "nsenter": "util-linux",
    "mount": "mount",
    "chroot": "coreutils",
    "bash": "bash",
    "slirp4netns": "slirp4netns",
}
_TUN = "/dev/net/tun"
_OR_POD = "or run the command as a pod with profile_run_cluster"
# From the range kept for benchmarks, since a VPN may well route slirp4netns's usual 10.0.2.0/24.
_NETWORK, _NAME_SERVER = "198.19.254.0/24", "198.19.254.3"
_SECONDS_TO_END = 3
_LOG_SHOWN = 20

# $1 is the VPN's folder. The machine's own name server may be on its loopback, which the namespace cannot reach.
_USE_NAME_SERVER = '[ ! -e /etc/resolv.conf ] || mount -n --bind "$1/resolv.conf" /etc/resolv.conf'
# $2 is the profile's folder, $3 the script's name and $4 is _INIT. The new root is a tmpfs that shows the machine's
# folders, so that /tmp/vpn and /logs need no mount point on the machine's own file system.
_ENTER = f"""
set -e
[ $$ = 1 ]
{_USE_NAME_SERVER}
root=$1/root
mount -n -t tmpfs -o mode=755 vpn "$root"
mount -n --make-unbindable "$root"
for entry in /*; do
    case $entry in /tmp | /logs) continue ;; esac
    if [ -L "$entry" ]; then
        cp -P "$entry" "$root$entry"
    elif [ -d "$entry" ] && [ -x "$entry" ]; then
        mkdir "$root$entry"
        mount -n --rbind "$entry" "$root$entry"
    fi
done
mkdir -m 1777 "$root/tmp"
mkdir -p "$root/tmp/vpn" "$root/logs" "$root$2"
mount -n --bind "$1/signals" "$root/tmp/vpn"
mount -n --bind "$1/logs" "$root/logs"
mount -n --bind "$2" "$root$2"
: >"$1/entered"
read -r _
exec chroot "$root" bash -c "$4" vpn "$2" "$3" </dev/null
"""
# Process 1 gets only the signals that it traps. A script that ends well may have left a daemon or an interface.
_INIT = """
[ $$ = 1 ] && cd "$1" || exit
trap 'kill -TERM -1; wait; exit 0' TERM
bash -c "$(<"./$2")" &
wait $! || exit
while :; do sleep 1 & wait $!; done
"""


@dataclass(frozen=True)
class VpnClient:
    process: Process
    log: Tail
    entry: list[str]  # put before a command, to run it in the client's network

    def check(self) -> None:
        if self.process.poll() is not None:
            raise Unreachable(
                f"The VPN client ended with status {self.process.returncode}, so the command could not go on. "
                f"Check its script and its server. {self.last_words()}"
            )

    def last_words(self) -> str:
        lines = self.log.text().splitlines()[-_LOG_SHOWN:]
        return "\n".join(["It printed:", *lines]) if lines else "It printed nothing."


def check_machine() -> None:
    if missing := sorted({package for tool, package in _PACKAGE_OF_TOOL.items() if not _tool(tool)}):
        raise Refused(
            f"The profile's VPN needs Linux with these packages: {', '.join(missing)}. Install them, {_OR_POD}."
        )
    if not os.access(_TUN, os.R_OK | os.W_OK):
        raise Refused(
            f"The profile's VPN needs {_TUN}, which is missing or closed to this user. Load the tun module and give "
            f"the device mode 0666 (in a container, add --device {_TUN}), {_OR_POD}."
        )
    trial = subprocess.run([*_unshare(), "true"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if trial.returncode:
        raise Refused(
            f"The profile's VPN needs namespaces of its own, which this user may not make ({trial.stderr.strip()}). "
            f"Allow unprivileged user namespaces, run as root with CAP_SYS_ADMIN, {_OR_POD}."
        )


@contextmanager
def tunnel(
    vpn: Vpn, environment: Mapping[str, str], run_folder: Path, must_stop: Callable[[], str | None]
) -> Iterator[VpnClient]:
    """Yields once the tunnel is up, or the step must stop. Nothing of the client outlives the block."""
    folder = _prepared(run_folder / "vpn")
    deadline = time.monotonic() + (math.inf if vpn.wait_timeout is None else vpn.wait_timeout)
    arguments = [str(folder), environment["CLUSTER_PROFILE_DIR"], vpn.commands, _INIT]
    variables = {**environment, "PATH": _with_sbin(environment), "TMPDIR": "/tmp"}
    with ExitStack() as stack:
        argv = [*_unshare(), "bash", "-c", _ENTER, "vpn", *arguments]
        process = stack.enter_context(guarded(argv, env=variables, stdin=PIPE, stdout=PIPE, stderr=STDOUT, bufsize=0))
        if not process.stdin:
            raise AssertionError("The client has no pipe.")
        stack.enter_context(process.stdin)
        client = VpnClient(process, Tail(process.stdout), _entry(process.pid, folder))

        def appears(marker: Path) -> bool:
            while not marker.exists():
                if must_stop():
                    return False
                client.check()
                if time.monotonic() > deadline:
                    raise Timeout(
                        f"The VPN client did not create /tmp/vpn/up within its wait_timeout of {vpn.wait_timeout:g} s. "
                        f"Check its server, or raise wait_timeout in vpn.yaml. {client.last_words()}"
                    )
                time.sleep(0.05)
            return True

        if appears(folder / "entered"):
            stack.enter_context(_way_out(process.pid))
            process.stdin.write(b"\n")
            appears(folder / "signals/up")
        yield client
        if (folder / "logs").is_dir():
            (folder / "logs/marker-file.txt").touch()
            ends_within(process, _SECONDS_TO_END)


def _prepared(folder: Path) -> Path:
    for name in ("root", "signals", "logs"):
        (folder / name).mkdir(parents=True)
    (folder / "signals").chmod(0o777)  # A client may give up root before it writes its marker.
    kept = [line for line in text_or_empty(Path("/etc/resolv.conf")).splitlines() if not line.startswith("nameserver")]
    (folder / "resolv.conf").write_text("\n".join([f"nameserver {_NAME_SERVER}", *kept, ""]))
    return folder


@contextmanager
def _way_out(pid: int) -> Iterator[None]:
    """Connects the namespace to this machine's network, but not to its loopback."""
    reading, writing = os.pipe()
    argv = [
        _tool("slirp4netns"),
        "--configure",
        "--disable-host-loopback",
        f"--cidr={_NETWORK}",
        f"--ready-fd={writing}",
    ]
    with os.fdopen(reading, "rb") as ready, ExitStack() as stack:
        try:
            process = stack.enter_context(guarded([*argv, str(pid), "tap0"], env={}, stderr=PIPE, pass_fds=[writing]))
        finally:
            os.close(writing)
        log = Tail(process.stderr)
        if not ready.read(1):
            raise Refused(f"slirp4netns could not give the VPN a network: {log.text().strip()}. Mend that, {_OR_POD}.")
        yield


def _unshare() -> list[str]:
    as_root = ["--user", "--map-root-user"] if os.geteuid() else []
    return [_tool("unshare"), *as_root, "--pid", "--mount", "--net", "--fork", "--kill-child", "--mount-proc"]


def _entry(pid: int, folder: Path) -> list[str]:
    as_root = ["--user", "--preserve-credentials"] if os.geteuid() else []
    return [
        *(_tool("nsenter"), f"--target={pid}", *as_root, "--net", "--", _tool("unshare"), "--mount", "--"),
        *("/bin/sh", "-c", f'{_USE_NAME_SERVER} || exit; shift; exec "$@"', "step", str(folder)),
    ]


def _with_sbin(environment: Mapping[str, str]) -> str:
    return f"{environment.get('PATH', os.defpath)}:/usr/sbin:/sbin"


def _tool(name: str) -> str:
    return shutil.which(name, path=_with_sbin(os.environ)) or ""
