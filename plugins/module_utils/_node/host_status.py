"""What only a device can tell of its health, beyond its facts. It writes nothing."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Iterator, TypedDict

from . import commands, gpu_health
from .diagnosis import configs
from .gpu_health import HostGpus
from .k3s import certificates, journal, layout, unit
from .patching.reboots import Outlook

# K3s repeats a complaint far more often than this.
_RECENT_SECONDS = 600
STOPPED, LOOPS, STARTING, RUNS = "stopped", "loops", "starting", "runs"


class Service(TypedDict):
    """`said` is the journal's line that names a cause, and `remedy` goes with it. Both may be empty."""

    unit: str
    state: str
    restarts: int
    said: str
    remedy: str


class FileSystem(TypedDict):
    """The shares are of 1. Some file systems have no fixed number of inodes."""

    path: str
    free_bytes: int
    free_share: float
    free_inodes_share: float | None
    read_only: bool


class HostStatus(TypedDict):
    service: Service | None
    file_systems: list[FileSystem]
    certificates: dict[str, str]
    reboot_reasons: list[str]
    reboot_obstacles: list[str]
    gpus: HostGpus


def read(role: str | None, data_dir: str) -> HostStatus:
    outlook = Outlook(data_dir, None)
    return {
        "service": _service(role, data_dir) if role else None,
        "file_systems": list(file_systems(data_dir)),
        "certificates": certificates.read(Path(data_dir)),
        "reboot_reasons": outlook.reasons(),
        "reboot_obstacles": outlook.obstacles(is_on_trial=False),
        "gpus": gpu_health.read_host(),
    }


def file_systems(data_dir: str) -> Iterator[FileSystem]:
    """Each once. The root of an image-based system is read-only and full by design."""
    seen = set()
    for path in map(Path, (data_dir, "/var/lib/kubelet", "/var/log", "/")):
        if not path.exists() or (device := path.stat().st_dev) in seen:
            continue
        seen.add(device)
        usage = os.statvfs(path)
        is_read_only = bool(usage.f_flag & os.ST_RDONLY)
        if usage.f_blocks and not (is_read_only and path == Path("/")):
            yield {
                "path": str(path),
                "free_bytes": usage.f_bavail * usage.f_frsize,
                "free_share": usage.f_bavail / usage.f_blocks,
                "free_inodes_share": usage.f_favail / usage.f_files if usage.f_files else None,
                "read_only": is_read_only,
            }


def _service(role: str, data_dir: str) -> Service:
    name, now = layout.UNITS[role], unit.state(role, commands.ask)
    shown = commands.ask("systemctl", "show", "--value", "-p", "ActiveState", name)
    # systemd restarts it for ever, so it has `failed` only if it ended badly when it was told to stop.
    is_looping = now.recent_restarts > 1 or now.dead
    state = STOPPED if shown in ("inactive", "failed") else LOOPS if is_looping else RUNS if now.active else STARTING
    # A clean stop leaves only noise, and one that runs has outlived what ended its earlier starts.
    since = max(time.time() - _RECENT_SECONDS, 0 if is_looping else now.began)
    said, remedy = ("", "") if shown == "inactive" else journal.cause_and_remedy(journal.read(name, since))
    remedy = remedy or (said and "That is its last error, and may not be the cause.")
    said = said and configs.read(Path("/"), data_dir)[1].text(said)
    return {"unit": name, "state": state, "restarts": now.restarts, "said": said, "remedy": remedy}
