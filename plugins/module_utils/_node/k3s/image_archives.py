"""The archives that K3s imports from its data folder. Ours are named accelfleet-FAMILY@VERSION@CHECKSUM."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

PREFIX = "accelfleet-"
# Where this file exists, K3s notes in it what it has imported, and skips that at later starts.
CACHE = ".cache.json"
# By minor, the first patch that still guards a skipped archive's images from garbage collection.
_PINS_SKIPPED_FROM = {34: 10, 35: 7, 36: 3}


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


def cache_change(data_dir: Path, version: str, running: str | None) -> str | None:
    """`empty` or `remove`. An upgrade may go back to the release that runs, so that must be fit for it too."""
    cache = folder(data_dir) / CACHE
    if not _pins_skipped(version):
        # On a node that has only had old releases, the file is its user's choice.
        return "remove" if cache.exists() and running and _pins_skipped(running) else None
    if not cache.exists():
        return "empty" if _pins_skipped(running or version) else None
    is_stale = cache.stat().st_size > 0 and not (data_dir / "agent/containerd").exists()
    return "empty" if is_stale else None


def _pins_skipped(version: str) -> bool:
    found = re.match(r"v1\.(\d+)\.(\d+)", version)
    if not found or int(found[1]) < min(_PINS_SKIPPED_FROM):
        return False
    return int(found[2]) >= _PINS_SKIPPED_FROM.get(int(found[1]), 0)


def make_folder(data_dir: Path) -> None:
    data_dir.mkdir(0o755, parents=True, exist_ok=True)
    for path in (folder(data_dir).parent, folder(data_dir)):
        path.mkdir(0o700, exist_ok=True)
