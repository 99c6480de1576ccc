"""Taking things off a device and keeping count. Deleting never follows a link and never enters a mount."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from ..._base.files import text_or_empty
from .. import commands


@dataclass
class Sweep:
    """`removed` and `kept` are for people to read. Paths are given as the device sees them."""

    check_mode: bool
    root: Path = Path("/")
    ask: Callable[..., str] = commands.ask
    run: Callable[..., str] = commands.run
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)

    def at(self, path: str | Path) -> Path:
        return self.root / str(path).lstrip("/")

    def matching(self, *patterns: str) -> list[Path]:
        return sorted({found for pattern in patterns for found in self.root.glob(pattern.lstrip("/"))})

    def name(self, path: Path) -> str:
        return f"/{path.relative_to(self.root)}"

    def takes(self, what: str) -> bool:
        """Note that something goes. False in check mode, where it must stay."""
        if what not in self.removed:
            self.removed.append(what)
        return not self.check_mode

    def command(self, what: str, *argv: str) -> None:
        if self.takes(what):
            self.run(*argv)

    def mounts(self) -> list[Path]:
        """The newest first, which is the order to unmount them in."""
        # Split at single characters: a path may hold any other white space.
        rows = (line.split(" ") for line in text_or_empty(self.at("/proc/self/mounts")).split("\n") if line)
        return [self.at(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[1])) for row in rows][::-1]

    def delete(self, *paths: Path) -> None:
        mounts = set(self.mounts())
        for path in filter(_is_there, paths):
            # The table of mounts has no links in its paths.
            real = path.parent.resolve() / path.name
            if _holds_more_than(real, mounts) and self.takes(self.name(path)):
                _delete(real, mounts)

    def prune(self, *folders: Path) -> None:
        """Those that are empty, in that order."""
        for folder in () if self.check_mode else folders:
            is_plain = folder.is_dir() and not folder.is_symlink() and folder.resolve() not in self.mounts()
            if is_plain and not any(folder.iterdir()):
                folder.rmdir()


def _is_there(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _holds_more_than(path: Path, mounts: set[Path]) -> bool:
    if any(path in mount.parents for mount in mounts) and path not in mounts:
        return any(_holds_more_than(child, mounts) for child in path.iterdir())
    return path not in mounts


def _delete(path: Path, mounts: set[Path]) -> None:
    if path in mounts:
        return
    if any(path in mount.parents for mount in mounts):
        for child in path.iterdir():
            _delete(child, mounts)
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
