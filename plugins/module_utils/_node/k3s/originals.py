"""The files that another installer wrote for K3s. Adoption keeps a copy, from which every later run reads."""

from __future__ import annotations

import re
import shutil
import socket
from pathlib import Path
from typing import Any

from ..._base.files import text_or_empty
from . import layout

_OUR_DROP_INS = {Path(path).name for path in (layout.SECRET_CONFIG, layout.REGISTRATION_CONFIG, layout.NVIDIA_CONFIG)}


def read(root: Path, role: str) -> dict[str, Any]:
    """The texts may hold tokens."""
    kept = _at(root, layout.ORIGINALS)
    base = kept if kept.is_dir() else root
    unit = layout.unit_path(role)
    overrides = sorted(_at(root, f"{unit}.d").glob("*.conf"))
    return {
        "hostname": text_or_empty(kept / "hostname") or socket.gethostname(),
        "unit_path": unit,
        "unit": text_or_empty(_at(base, unit)),
        "overrides": [str(path) for path in overrides if re.search(r"^ExecStart=", text_or_empty(path), re.MULTILINE)],
        "environment": "\n".join(text_or_empty(_at(base, path)) for path in _environment_paths(role)),
        "configs": [[path, text_or_empty(_at(base, path))] for path in (layout.CONFIG, *_drop_ins(base))],
    }


def hints(root: Path, role: str) -> tuple[str, bool]:
    """The data folder, and whether the datastore is external. Searched for: a device has no YAML parser."""
    found = read(root, role)
    texts = "\n".join([found["environment"], *(text for _, text in found["configs"]), found["unit"]])
    texts = re.sub(r"(?m)^\s*#.*", "", texts)
    folders = re.findall(r"""(?:\bdata-dir|K3S_DATA_DIR|\s'?-d)["']?[\s=:\\]+["']?(/[^\s"']+)""", texts)
    return [layout.DEFAULT_DATA_DIR, *folders][-1], bool(re.search(r"datastore[-_]endpoint", texts, re.IGNORECASE))


def keep(root: Path, role: str) -> None:
    """Copy them, all or none, unless that is done."""
    kept = _at(root, layout.ORIGINALS)
    if kept.is_dir():
        return
    partial = kept.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    kept.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    partial.mkdir(mode=0o700)
    (partial / "hostname").write_text(socket.gethostname())
    paths = (layout.unit_path(role), *_environment_paths(role), layout.CONFIG, layout.REGISTRIES, *_drop_ins(root))
    for path in paths:
        if _at(root, path).is_file():
            _at(partial, path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(_at(root, path), _at(partial, path))
    partial.rename(kept)


def merged_drop_ins(root: Path) -> list[str]:
    """Those whose settings move into our config.yaml, which they would override. Later ones are the user's."""
    kept = _at(root, layout.ORIGINALS)
    return [
        path
        for path in _drop_ins(root)
        if not kept.is_dir() or text_or_empty(_at(kept, path)) == text_or_empty(_at(root, path))
    ]


def _environment_paths(role: str) -> tuple[str, ...]:
    name = layout.UNITS[role].partition(".")[0]
    return (f"/etc/default/{name}", f"/etc/sysconfig/{name}", layout.environment_path(role))


def _drop_ins(base: Path) -> list[str]:
    names = sorted(path.name for path in _at(base, f"{layout.CONFIG}.d").glob("*"))
    return [f"{layout.CONFIG}.d/{n}" for n in names if n.lower().endswith((".yaml", ".yml")) and n not in _OUR_DROP_INS]


def _at(root: Path, path: str) -> Path:
    return root / path.lstrip("/")
