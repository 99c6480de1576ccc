"""The files that K3s ran on before we changed them, kept until it has proved itself on the new ones."""

from __future__ import annotations

import base64
import hashlib
import json
import shutil
from pathlib import Path
from typing import Mapping, TypedDict

from ..._base.files import replacing, text_or_empty, write_text
from . import layout, unit


class Kept(TypedDict):
    # In base64, or None if there was no such file.
    content: str | None
    mode: int
    # The checksums of what we have put in its place. "" stands for no file.
    ours: list[str]


class Earlier(TypedDict):
    invocation: str
    files: dict[str, Kept]


def read() -> Earlier | None:
    try:
        earlier: Earlier = json.loads(text_or_empty(Path(layout.EARLIER_FILES)))
    except ValueError:
        return None
    return earlier


def keep(state: unit.State, texts: Mapping[Path, str | None]) -> None:
    """Before `texts` are written. Files that K3s is not running on are nothing to go back to."""
    _keep(state, {path: (_content(path), None if text is None else text.encode()) for path, text in texts.items()})


def keep_absence(state: unit.State, path: Path) -> None:
    """For a file that another task has added since the start."""
    _keep(state, {path: (None, _content(path))})


def put_back() -> list[str]:
    """The paths that changed. A file that someone has edited since stays as it is."""
    earlier, changed = read(), []
    for name, kept in earlier["files"].items() if earlier else ():
        path, content = Path(name), None if kept["content"] is None else base64.b64decode(kept["content"])
        present = _content(path)
        if present == content or _digest(present) not in kept["ours"]:
            continue
        if content is None:
            path.unlink()
        else:
            with replacing(path, kept["mode"]) as stream:
                stream.write(content)
        changed.append(name)
    _forget_an_undone_adoption(changed)
    discard()
    return changed


def discard(root: Path = Path("/")) -> None:
    layout.under(root, layout.EARLIER_FILES).unlink(missing_ok=True)


def _keep(state: unit.State, changes: Mapping[Path, tuple[bytes | None, bytes | None]]) -> None:
    changes = {path: (before, after) for path, (before, after) in changes.items() if before != after}
    earlier = read()
    if earlier and earlier["invocation"] != state.invocation and state.active and not state.young:
        # A killed run left these, and K3s has long been running on what it wrote.
        earlier = None
    if not changes or not (earlier or state.active):
        return
    earlier = earlier or {"invocation": state.invocation, "files": {}}
    for path, (before, after) in changes.items():
        content = None if before is None else base64.b64encode(before).decode()
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o600
        kept = earlier["files"].setdefault(str(path), {"content": content, "mode": mode, "ours": []})
        kept["ours"] = sorted({*kept["ours"], _digest(after)})
    record = Path(layout.EARLIER_FILES)
    record.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    write_text(record, json.dumps(earlier), 0o600)


def _forget_an_undone_adoption(changed: list[str]) -> None:
    """The next try must read the other installer's files afresh, since their owner may edit them until then."""
    units = [path for path in map(layout.unit_path, layout.UNITS) if path in changed]
    if units and not any(text_or_empty(Path(path)).startswith(layout.HEADER) for path in (*units, layout.CONFIG)):
        shutil.rmtree(layout.ORIGINALS, ignore_errors=True)


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
