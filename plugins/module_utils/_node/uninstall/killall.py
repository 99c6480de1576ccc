"""Ending K3s on a device: its units, its pods, and their mounts and interfaces. Docker's and Podman's stay.

Upstream's k3s-killall.sh also withdraws Tailscale's routes, which would cut off the devices behind a gateway.
"""

from __future__ import annotations

import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable

from ..._base.errors import Timeout
from ..._base.files import text_or_empty, write_text
from ..k3s import layout
from .sweep import Sweep

NO_RESTART = "/run/systemd/system/{unit}.d/accelfleet-leaving.conf"
_SOCKET = "/run/k3s/containerd/containerd.sock"
_INTERFACES = ("cni0", "flannel.1", "flannel-v6.1", "flannel-wg", "flannel-wg-v6", "kube-ipvs0")
_GRACE_SECONDS = 30


def retire(sweep: Sweep, unit: str) -> None:
    """K3s goes on, but never starts again. A server that has lost its etcd member exits, and a restart would rejoin."""
    _disable(sweep, unit)
    drop_in = sweep.at(NO_RESTART.format(unit=unit))
    if not drop_in.exists() and sweep.takes(f"the restarts of {unit}"):
        drop_in.parent.mkdir(exist_ok=True)
        write_text(drop_in, f"{layout.HEADER}[Service]\nRestart=no\n", 0o644)
    if not sweep.check_mode:
        sweep.run("systemctl", "daemon-reload")


def stop(sweep: Sweep, unit: str) -> None:
    def is_down() -> bool:
        return sweep.ask("systemctl", "show", "--value", "--property=ActiveState", unit) in ("", "inactive", "failed")

    _disable(sweep, unit)
    if is_down() or not sweep.takes(f"the running {unit}"):
        return
    sweep.run("systemctl", "stop", "--no-block", unit)
    if not _comes_true(is_down):
        sweep.ask("systemctl", "kill", "--signal=KILL", unit)
        if not _comes_true(is_down):
            raise Timeout(f"{unit} does not stop, even when killed. Reboot the device and run again.")


def kill_pods(sweep: Sweep) -> None:
    processes = pod_processes(sweep.at("/proc"))
    if processes and sweep.takes(f"{len(processes)} processes of pods"):
        for pid in processes:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        _comes_true(lambda: not any(text_or_empty(sweep.at(f"/proc/{pid}/cmdline")) for pid in processes))


def pod_processes(proc: Path) -> list[int]:
    """The shims that serve K3s's containerd, and all below them."""
    children: dict[int, list[int]] = {}
    found = []
    for folder in proc.glob("[0-9]*"):
        if parent := re.search(r"^PPid:\s*(\d+)", text_or_empty(folder / "status"), re.MULTILINE):
            children.setdefault(int(parent[1]), []).append(int(folder.name))
        program, *arguments = text_or_empty(folder / "cmdline").split("\0")
        if Path(program).name.startswith("containerd-shim") and _SOCKET in arguments:
            found.append(int(folder.name))
    for pid in found:
        found += children.pop(pid, [])
    return sorted(set(found))


def unmount(sweep: Sweep, kubelet_dir: Path) -> None:
    folders = {sweep.at("/run/k3s"), *(kubelet_dir / name for name in ("pods", "plugins"))}
    own = [mount for mount in sweep.mounts() if folders & set(mount.parents)]
    for mount in own if own and sweep.takes(f"{len(own)} mounts of pods") else ():
        # Lazily, since a volume's file server may be gone. A mount that stays is spared and named later.
        sweep.ask("umount", "--lazy", "--no-canonicalize", sweep.name(mount))


def remove_network(sweep: Sweep) -> None:
    links = re.findall(r"^\d+: ([^:@]+)(.*)$", sweep.ask("ip", "-o", "link", "show"), re.MULTILINE)
    ports = [name for name, rest in links if " master cni0 " in rest]
    for name in (*ports, *(name for name, _ in links if name in _INTERFACES)):
        if sweep.takes("the interfaces of pods" if name in ports else f"interface {name}"):
            # A pod's end goes with its namespace, which may be this very moment.
            (sweep.ask if name in ports else sweep.run)("ip", "link", "delete", name)
    for namespace in sweep.matching("/run/netns/cni-*"):
        # One that still has processes is another runtime's.
        if not sweep.ask("ip", "netns", "pids", namespace.name) or sweep.check_mode:
            sweep.command("the network namespaces of pods", "ip", "netns", "delete", namespace.name)


def _disable(sweep: Sweep, unit: str) -> None:
    if sweep.ask("systemctl", "is-enabled", unit) == "enabled":
        sweep.command(f"the start of {unit} at boot", "systemctl", "disable", unit)


def _comes_true(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _GRACE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
