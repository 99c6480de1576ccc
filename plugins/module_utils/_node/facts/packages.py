"""The installed packages and package sources that bear on NVIDIA's stack and K3s."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Mapping

from ..._base.files import text_or_empty
from .model import Package

_OF_INTEREST = re.compile(
    r"nvidia|^cuda-drivers|^libcuda|^libnvcuvid|^linux-image-[a-z]|^(k3s-selinux|nvlsm|infiniband-diags)$"
)
_URL = re.compile(r"https?://[^\s\]]+")
_SOURCE_FILES = ("etc/apt/sources.list", "etc/apt/sources.list.d/*.list", "etc/apt/sources.list.d/*.sources")


def installed(root: Path, ask: Callable[..., str]) -> dict[str, Package]:
    status = text_or_empty(root / "var/lib/dpkg/status")
    return _from_dpkg(status) if status else _from_rpm(root, ask)


def version_of(packages: Mapping[str, Package], name: str) -> str:
    """Empty if it is not installed."""
    return packages[name]["version"] if name in packages else ""


def dpkg_was_interrupted(root: Path) -> bool:
    status = text_or_empty(root / "var/lib/dpkg/status")
    unfinished = re.search(r"^Status: \S+ \S+ (half-|unpacked|triggers-)", status, re.MULTILINE)
    return bool(unfinished) or any(root.glob("var/lib/dpkg/updates/[0-9]*"))


def sources(root: Path) -> dict[str, list[str]]:
    """Each source file's URLs, without credentials."""
    found = {}
    for pattern in (*_SOURCE_FILES, "etc/yum.repos.d/*.repo"):
        for path in sorted(root.glob(pattern)):
            in_force = re.sub(r"#.*", "", text_or_empty(path))
            found[path.name] = sorted({re.sub(r"//[^/]*@", "//", url) for url in _URL.findall(in_force)})
    return found


def _from_dpkg(status: str) -> dict[str, Package]:
    packages: dict[str, Package] = {}
    for paragraph in status.split("\n\n"):
        fields = dict(re.findall(r"^(Package|Status|Version): (.*)$", paragraph, re.MULTILINE))
        if _OF_INTEREST.search(fields.get("Package", "")) and fields.get("Status", "").endswith(" installed"):
            version = fields.get("Version", "").split(":")[-1]
            packages[fields["Package"]] = {"version": version, "held": fields["Status"].startswith("hold")}
    return packages


def _from_rpm(root: Path, ask: Callable[..., str]) -> dict[str, Package]:
    locks = text_or_empty(root / "etc/dnf/plugins/versionlock.list")
    held = set(re.findall(r"^([^#!\s]\S*)-\d+:", locks, re.MULTILINE))
    rows = (line.split() for line in ask("rpm", "-qa", "--qf", r"%{NAME} %{VERSION}-%{RELEASE}\n").splitlines())
    return {name: {"version": version, "held": name in held} for name, version in rows if _OF_INTEREST.search(name)}
