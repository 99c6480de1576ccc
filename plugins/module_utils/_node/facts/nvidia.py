"""NVIDIA's software on a device: the driver, Fabric Manager and the container runtime."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Mapping

from ..._base.files import text_or_empty
from ..commands import is_installed
from ..packages.record import RECORD
from .boot import module_files
from .model import NvidiaFacts, Package

# The nvidia_toolkit role writes these. The first comes before the driver, so it shows only an intent.
DRIVER_MARK = "/etc/modprobe.d/accelfleet-nvidia.conf"
NVLINK_MODULES = "/etc/modules-load.d/accelfleet-nvlink.conf"
_OF_NVLINK = ("mlx5_core", "mlx5_ib", "ib_umad")
_RUNTIME = "nvidia-container-runtime"
_FABRIC_MANAGER = "nvidia-fabricmanager"
_SWITCH = re.compile(r"^\s*(accept-nvidia-visible-devices[\w-]+)\s*=\s*(true|false)", re.MULTILINE)
# Debian's own packages rename the module.
_RENAMED_MODULE = re.compile(r"/(nvidia-(?:current|tesla(?:-\d+)?|legacy-\d+xx)(?:-open)?|nvidia-open)\.ko")
_BARS_NOUVEAU = re.compile(
    r"^\s*(blacklist|install|alias)\s+nouveau\b|^\s*options\s+nouveau\s.*modeset=0", re.MULTILINE
)


def software(
    root: Path, ask: Callable[..., str], packages: Mapping[str, Package], release: str, next_kernel: str | None
) -> NvidiaFacts:
    def at(path: str | Path) -> Path:
        return root / str(path).lstrip("/")

    def module(field: str, kernel: str) -> str | None:
        names = ["nvidia", *_RENAMED_MODULE.findall(module_files(root, kernel))]
        chosen = () if kernel == release else ("-k", kernel)
        return next(filter(None, (ask("modinfo", *chosen, "-F", field, name) for name in names)), None)

    loaded = text_or_empty(at("sys/module/nvidia/version")).strip() or None
    installed = module("version", release)
    licence = installed and module("license", release)
    banner = text_or_empty(at("proc/driver/nvidia/version"))
    manager, listing = is_installed(root, "nv-fabricmanager"), module_files(root, release)
    return {
        "driver_loaded": loaded,
        "driver_installed": installed,
        "next_driver": module("version", next_kernel) if next_kernel and (loaded or installed) else None,
        "open_modules": "GPL" in licence if licence else "Open Kernel Module" in banner if banner else None,
        "driver_in_container": at("run/nvidia/driver/usr/bin/nvidia-smi").exists(),
        "driver_managed": at(DRIVER_MARK).exists(),
        "recorded_packages": text_or_empty(at(RECORD)).split(),
        "nouveau": at("sys/module/nouveau").exists(),
        "nouveau_at_boot": bool(loaded) and _would_load_nouveau(root, next_kernel or release),
        "fabric_manager": manager,
        "fabric_manager_version": _fabric_manager_version(packages, ask) if manager else None,
        "fabric_manager_active": manager and ask("systemctl", "is-active", _FABRIC_MANAGER) == "active",
        "fabric_manager_enabled": manager and ask("systemctl", "is-enabled", _FABRIC_MANAGER) == "enabled",
        "subnet_manager": "nvlsm" in packages or at("opt/nvidia/nvlsm").is_dir(),
        "missing_nvlink_modules": [name for name in _OF_NVLINK if listing and f"/{name}.ko" not in listing],
        "nvlink_modules_at_boot": at(NVLINK_MODULES).exists(),
        "runtime": is_installed(root, _RUNTIME),
        "runtime_switches": dict(_SWITCH.findall(text_or_empty(at("etc/nvidia-container-runtime/config.toml")))),
        "operator_runtime": (at("usr/local/nvidia/toolkit") / _RUNTIME).exists(),
    }


def _fabric_manager_version(packages: Mapping[str, Package], ask: Callable[..., str]) -> str | None:
    packaged = [it["version"] for name, it in packages.items() if re.fullmatch(r"nvidia-fabric-?manager(-\d+)?", name)]
    found = re.search(r"\d{3}(\.\d+)+", packaged[0] if packaged else ask("nv-fabricmanager", "--version"))
    return found[0] if found else None


def _would_load_nouveau(root: Path, release: str) -> bool:
    if "/nouveau.ko" not in module_files(root, release):
        return False
    files = (path for folder in ("etc", "lib", "usr/lib") for path in root.glob(f"{folder}/modprobe.d/*.conf"))
    on_command_line = re.search(
        r"blacklist=\S*nouveau|nouveau\.modeset=0|nomodeset", text_or_empty(root / "proc/cmdline")
    )
    return not on_command_line and not any(_BARS_NOUVEAU.search(text_or_empty(path)) for path in files)
