"""The archives that K3s imports from its data folder. Ours are named accelfleet-FAMILY@VERSION@CHECKSUM."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

PREFIX = "accelfleet-"


def folder(data_dir: Path) -> Path:
    return data_dir / "agent/images"


def missing(data_dir: Path, sizes: Mapping[str, int]) -> list[str]:
    """A copy is verified before it gets its name, so nothing here needs reading."""
    there = {path.name: path.stat().st_size for path in folder(data_dir).glob(f"{PREFIX}*")}
    return [name for name, size in sizes.items() if there.get(PREFIX + name) != size]


def superseded(data_dir: Path, sizes: Mapping[str, int], running: str | None) -> list[Path]:
    """The release that runs keeps its images, since an upgrade may have to go back to it."""
    families = {PREFIX + name.partition("@")[0] for name in sizes}
    return [
        path
        for path in sorted(folder(data_dir).glob(f"{PREFIX}*@*@*"))
        if path.name.partition("@")[0] in families
        and path.name[len(PREFIX) :] not in sizes
        and not path.name.startswith(f"{PREFIX}k3s@{running}@")
    ]


def make_folder(data_dir: Path) -> None:
    data_dir.mkdir(0o755, parents=True, exist_ok=True)
    for path in (folder(data_dir).parent, folder(data_dir)):
        path.mkdir(0o700, exist_ok=True)
