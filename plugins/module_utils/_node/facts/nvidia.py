"""NVIDIA's software on a device: the driver, the container runtime, and Jetson's L4T."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Mapping

from ..._base.files import text_or_empty
from ..commands import SYSTEM_PATH
from .host import board_model
from .model import Jetson, NvidiaFacts, Package
from .packages import version_of

_JETPACK_OF_L4T = {"32": 4, "34": 5, "35": 5, "36": 6, "38": 7, "39": 7}
_RUNTIME = "nvidia-container-runtime"
_FABRIC_MANAGER = "nvidia-fabricmanager"
_SWITCH = re.compile(r"^\s*(accept-nvidia-visible-devices[\w-]+)\s*=\s*(true|false)", re.MULTILINE)
# The nvidia_toolkit role writes this file before it installs a driver, so it marks the driver as ours.
_OUR_DRIVER_MARK = "etc/modprobe.d/accelfleet-nvidia.conf"


def jetson(root: Path, packages: Mapping[str, Package]) -> Jetson | None:
    release_file = root / "etc/nv_tegra_release"
    family = text_or_empty(root / "sys/devices/soc0/family")
    if not release_file.exists() and not family.lower().startswith("tegra"):
        return None
    release = re.search(r"R(\d+)\b.*REVISION: *([\d.]+)", text_or_empty(release_file))
    packaged = version_of(packages, "nvidia-l4t-core").partition("-")[0]
    l4t = ".".join(release.groups()) if release else packaged
    return {"model": board_model(root), "l4t": l4t or None, "jetpack": _JETPACK_OF_L4T.get(l4t.partition(".")[0])}


def software(root: Path, ask: Callable[..., str]) -> NvidiaFacts:
    fabric_manager = _has_program(root, "nv-fabricmanager")
    return {
        "driver_loaded": text_or_empty(root / "sys/module/nvidia/version").strip() or None,
        "driver_installed": ask("modinfo", "-F", "version", "nvidia") or None,
        "driver_managed": (root / _OUR_DRIVER_MARK).exists(),
        "nouveau": (root / "sys/module/nouveau").exists(),
        "fabric_manager": fabric_manager,
        "fabric_manager_active": fabric_manager and ask("systemctl", "is-active", _FABRIC_MANAGER) == "active",
        "fabric_manager_enabled": fabric_manager and ask("systemctl", "is-enabled", _FABRIC_MANAGER) == "enabled",
        "runtime": _has_program(root, _RUNTIME),
        "runtime_switches": dict(_SWITCH.findall(text_or_empty(root / "etc/nvidia-container-runtime/config.toml"))),
        "operator_runtime": (root / "usr/local/nvidia/toolkit" / _RUNTIME).exists(),
    }


def _has_program(root: Path, name: str) -> bool:
    return any((root / folder.lstrip("/") / name).exists() for folder in SYSTEM_PATH.split(":"))
