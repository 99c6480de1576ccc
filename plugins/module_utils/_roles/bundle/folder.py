"""Filling a bundle. A file counts once the manifest names it, so a killed run loses only the one it was fetching."""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..._base.downloads import sha256_of
from ..._base.errors import Conflict
from ..._base.files import text_or_empty, write_text
from .contents import MANIFEST, Manifest, read_manifest

_CHECKSUMS = "SHA256SUMS"
_WORK = ".unfinished"


class Folder:
    """`added` and `removed` say what was done or, in check mode, would be."""

    def __init__(self, path: Path, check_mode: bool) -> None:
        self.path, self.check_mode, self.work = path, check_mode, path / _WORK
        self.manifest = read_manifest(path) if (path / MANIFEST).exists() else Manifest()
        self.added: list[str] = []
        self.removed: list[str] = []
        self._first = self.manifest.text()
        self._intact: set[str] = set()

    @property
    def changed(self) -> bool:
        return bool(self.added or self.removed) or self.manifest.text() != self._first

    def has(self, name: str) -> bool:
        known, path = self.manifest.files.get(name), self.path / name
        if name not in self._intact and known and path.is_file() and sha256_of(path) == known["sha256"]:
            self._intact.add(name)
        return name in self._intact

    def put(self, name: str, fetch: Callable[[Path], object]) -> None:
        """`fetch` writes the file at the path that it is given."""
        self.added.append(name)
        if self.check_mode:
            return
        draft, path = self.work / Path(name).name, self.path / name
        fetch(draft)
        draft.chmod(0o644)
        self.manifest.files[name] = {"sha256": sha256_of(draft), "size": draft.stat().st_size}
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)
        self._intact.add(name)
        self.save()

    def ensure(self, name: str, fetch: Callable[[Path], object]) -> str:
        if not self.has(name) and name not in self.added:
            self.put(name, fetch)
        return name

    def prune(self) -> None:
        """Only files that the manifest named: others' files may share the folder."""
        for name in sorted(self.manifest.files.keys() - set(self.manifest.in_use())):
            self.removed.append(name)
            del self.manifest.files[name]
            if not self.check_mode:
                (self.path / name).unlink(missing_ok=True)

    def save(self) -> None:
        sums = "".join(f"{file['sha256']}  {name}\n" for name, file in sorted(self.manifest.files.items()))
        for name, text in ((MANIFEST, self.manifest.text()), (_CHECKSUMS, sums)):
            if not self.check_mode and text_or_empty(self.path / name) != text:
                write_text(self.work / name, text, 0o644)
                (self.work / name).replace(self.path / name)


@contextmanager
def filling(path: Path, check_mode: bool) -> Iterator[Folder]:
    if check_mode:
        yield Folder(path, check_mode)
        return
    path.mkdir(parents=True, exist_ok=True)
    lock = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"Another run is filling {path}. Wait for it to end.") from None
        folder = Folder(path, check_mode)
        with suppress(FileNotFoundError):
            shutil.rmtree(folder.work)
        folder.work.mkdir()
        try:
            yield folder
            folder.save()
        finally:
            shutil.rmtree(folder.work, ignore_errors=True)
    finally:
        os.close(lock)
