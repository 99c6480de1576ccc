"""The cache of huggingface_hub, where a model's files are in models--ORG--NAME/snapshots/COMMIT, as links to blobs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from ..._base.errors import InvalidInput, NotFound
from ..._base.names import shown, some_of

_INSIDE = re.compile(r"(.*?\bmodels--[^/]+)/(?:blobs|snapshots)/")


def chosen(folder: Path, revision: str | None) -> tuple[Path, str | None]:
    """For a model's folder in the cache, the snapshot of that revision and its commit. Any other folder stays."""
    home = folder.parent if folder.name == "snapshots" else folder
    if not ((home / "snapshots").is_dir() and (home.name.startswith("models--") or (home / "refs").is_dir())):
        return folder, revision or (folder.name if id_of(folder) else None)
    refs = {str(ref.relative_to(home / "refs")): ref for ref in home.glob("refs/**/*") if ref.is_file()}
    commits = sorted(each.name for each in home.glob("snapshots/*/"))
    name = revision or "main"
    commit = refs[name].read_text(errors="replace").strip() if name in refs else name
    if (
        len(found := [each for each in commits if each == commit or (len(commit) >= 7 and each.startswith(commit))])
        != 1
    ):
        raise NotFound(
            f"{home} is a model in Hugging Face's cache, and has no snapshot of {shown(name)}. "
            f"Download that, or set revision to one that it has: {some_of([*sorted(refs), *commits], 10) or 'none'}."
        )
    return home / "snapshots" / found[0], found[0]


def id_of(folder: Path) -> str | None:
    """Of the model whose snapshot this is."""
    if folder.parent.name == "snapshots" and folder.parents[1].name.startswith("models--"):
        return folder.parents[1].name.removeprefix("models--").replace("--", "/")
    return None


def refuse_caches(folder: Path, taken: Iterable[str]) -> None:
    """The image would have each file twice, and none where a server looks."""
    if homes := sorted({str(folder / found[1]) for path in taken if (found := _INSIDE.match(path))}):
        raise InvalidInput(
            f"{folder} holds a cache of Hugging Face's. Leave that out with include, or give one of its models as "
            f"model: {some_of(homes)}."
        )
