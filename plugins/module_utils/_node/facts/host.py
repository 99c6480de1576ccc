"""The operating system and the board."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ..._base.files import text_or_empty
from .model import Cgroup, Disk, OperatingSystem, RaspberryPi

_FAMILIES = {"debian": "debian", "ubuntu": "debian", "rhel": "rhel", "centos": "rhel"}
_SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
# Newer images keep a note at the second path that points to the first.
_PI_CMDLINES = ("boot/firmware/current/cmdline.txt", "boot/firmware/cmdline.txt", "boot/cmdline.txt")


def operating_system(root: Path) -> OperatingSystem:
    pairs = re.findall(r"^(\w+)=[\"']?(.*?)[\"']?\s*$", text_or_empty(root / "etc/os-release"), re.MULTILINE)
    release = dict(pairs)
    lineage = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    # Oracle Linux calls itself like Fedora alone.
    lineage += ["rhel"] * release.get("PLATFORM_ID", "").startswith("platform:el")
    return {
        "id": release.get("ID"),
        "version": release.get("VERSION_ID"),
        "family": next((_FAMILIES[name] for name in lineage if name in _FAMILIES), None),
        "systemd": (root / "run/systemd/system").is_dir(),
        "selinux": (root / "sys/fs/selinux/enforce").exists(),
    }


def cgroup(root: Path) -> Cgroup:
    unified = root / "sys/fs/cgroup/cgroup.controllers"
    if unified.exists():
        return {"version": 2, "controllers": sorted(text_or_empty(unified).split())}
    enabled = re.findall(r"^(\w+)\s+\d+\s+\d+\s+1$", text_or_empty(root / "proc/cgroups"), re.MULTILINE)
    return {"version": 1, "controllers": sorted(enabled)}


def secure_boot(root: Path) -> bool:
    # Four bytes of attributes, then the value.
    return text_or_empty(root / _SECURE_BOOT).endswith("\x01")


def board_model(root: Path) -> str | None:
    paths = (root / "proc/device-tree/model", root / "sys/firmware/devicetree/base/model")
    return next((text_or_empty(path).strip("\0\n ") for path in paths if path.exists()), None)


def raspberry_pi(root: Path) -> RaspberryPi | None:
    model = board_model(root) or ""
    if not model.startswith("Raspberry Pi"):
        return None
    cmdline = next((path for path in _PI_CMDLINES if (root / path).exists()), None)
    return {
        "model": model,
        "cmdline_path": f"/{cmdline}" if cmdline else None,
        "cmdline": text_or_empty(root / cmdline).strip() if cmdline else None,
    }


def disk(root: Path, folder: str) -> Disk:
    """Free space where `folder` is or would be made."""
    path = root / folder.lstrip("/")
    nearest = next(candidate for candidate in (path, *path.parents) if candidate.exists())
    return {"path": folder, "free_bytes": shutil.disk_usage(nearest).free}
