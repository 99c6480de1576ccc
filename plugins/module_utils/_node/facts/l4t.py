"""Jetson's Linux for Tegra: its releases, and which one a device runs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping, NamedTuple

from ..._base.files import text_or_empty
from .host import board_model
from .model import Jetson, Package
from .packages import version_of


class Release(NamedTuple):
    jetpack: int
    ubuntu: str


RELEASES = {
    "32": Release(4, "ubuntu1804"),
    "34": Release(5, "ubuntu2004"),
    "35": Release(5, "ubuntu2004"),
    "36": Release(6, "ubuntu2204"),
    "38": Release(7, "ubuntu2404"),
    "39": Release(7, "ubuntu2404"),
}


def jetson(root: Path, packages: Mapping[str, Package]) -> Jetson | None:
    release_file = root / "etc/nv_tegra_release"
    family = text_or_empty(root / "sys/devices/soc0/family")
    if not release_file.exists() and not family.lower().startswith("tegra"):
        return None
    stated = re.search(r"R(\d+)\b.*REVISION: *([\d.]+)", text_or_empty(release_file))
    packaged = version_of(packages, "nvidia-l4t-core").partition("-")[0]
    l4t = ".".join(stated.groups()) if stated else packaged
    release = RELEASES.get(l4t.partition(".")[0])
    return {"model": board_model(root), "l4t": l4t or None, "jetpack": release.jetpack if release else None}
