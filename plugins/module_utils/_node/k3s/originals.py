"""The files that another installer wrote for K3s. Adoption keeps a copy, from which every later run reads."""

from __future__ import annotations

import re
import shutil
import socket
from pathlib import Path
from typing import TypedDict

from ..._base.files import text_or_empty
from . import layout, unit_files
from .layout import under
from .unit_files import Line

# A copy without this file is from a release that put its own unit and defaults in place of the owner's.
_UNIT_IS_KEPT = "unit-is-kept"


class Originals(TypedDict):
    """As they were at the adoption, unless a field says `now`. They may hold tokens."""

    hostname: str
    unit_path: str
    unit: list[Line]
    # The paths and texts of config.yaml and its drop-ins, in their order.
    configs: list[list[str]]
    # Of the variables that the unit gets, those that start with K3S_.
    environment: dict[str, str]
    unit_is_kept: bool
    # What keeps the unit from being read for certain, or from running as we write it.
    faults: list[str]
    names_now: list[str]
    # The variables in the unit's usual environment file, unless that is ours.
    names_in_file_now: list[str]


def read(root: Path, role: str) -> Originals:
    base = under(root, layout.ORIGINALS) if _copy_counts(root, role) else root
    path, own_file = layout.unit_path(role), text_or_empty(under(root, layout.environment_path(role)))
    unit_is_kept = base == root or (base / _UNIT_IS_KEPT).exists()
    environment, faults = _environment(base, role, with_settings=unit_is_kept)
    return {
        "hostname": (text_or_empty(base / "hostname") if base != root else "") or socket.gethostname(),
        "unit_path": path,
        "unit": unit_files.parse(text_or_empty(under(base, path))),
        "configs": [[each, text_or_empty(under(base, each))] for each in (layout.CONFIG, *_drop_ins(base))],
        "environment": environment,
        "unit_is_kept": unit_is_kept,
        "faults": [*_overrides(root, role), *faults],
        "names_now": sorted(_environment(root, role)[0]),
        "names_in_file_now": [] if own_file.startswith(layout.HEADER) else sorted(unit_files.variables(own_file)),
    }


def hints(root: Path, role: str) -> tuple[str, bool]:
    """The data folder, and whether the datastore is external. Searched for: a device has no YAML parser."""
    found = read(root, role)
    texts = [f"{name}={value}" for name, value in found["environment"].items()]
    texts += [re.sub(r"(?m)^\s*#.*", "", text) for _, text in found["configs"]]
    text = "\n".join([*texts, *unit_files.values(found["unit"], "ExecStart")])
    folders = re.findall(r"""(?m)(?:\bdata-dir|K3S_DATA_DIR|\s["']?--?d|^d)["']?[\s=:]+["']?(/[^\s"']+)""", text)
    external = re.search(r"""datastore[-_]endpoint["']?[ \t=:]+["']?(?!null)\w""", text, re.IGNORECASE)
    return [layout.DEFAULT_DATA_DIR, *folders][-1], bool(external)


def keep(root: Path, role: str) -> None:
    """Copy them, all or none, unless that is done. An outdated copy stays beside the new one."""
    if _copy_counts(root, role):
        return
    kept = under(root, layout.ORIGINALS)
    partial = kept.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    kept.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    partial.mkdir(mode=0o700)
    (partial / "hostname").write_text(socket.gethostname())
    (partial / _UNIT_IS_KEPT).touch()
    of_unit = (*_unit_files(root, role), layout.environment_path(role), *_environment_files(root, role)[0])
    for path in (*of_unit, layout.CONFIG, layout.REGISTRIES, *_drop_ins(root)):
        if under(root, path).is_file():
            under(partial, path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(under(root, path), under(partial, path))
    if kept.is_dir():
        earlier = [int(path.suffix[1:]) for path in kept.parent.glob(f"{kept.name}.*") if path.suffix[1:].isdecimal()]
        kept.rename(kept.with_suffix(f".{max(earlier, default=0) + 1}"))
    partial.rename(kept)


def merged_drop_ins(root: Path, role: str) -> list[str]:
    """Those whose settings move into our config.yaml, which they would override. Later ones are the user's."""
    base = under(root, layout.ORIGINALS) if _copy_counts(root, role) else root
    return [
        path
        for path in _drop_ins(root)
        if path not in (layout.SECRET_CONFIG, layout.REGISTRATION_CONFIG)
        and text_or_empty(under(base, path)) == text_or_empty(under(root, path))
    ]


def _copy_counts(root: Path, role: str) -> bool:
    """Not once the other installer has run again. An adoption that was killed has our config beside their unit."""
    kept = under(root, layout.ORIGINALS)
    unit, config = (text_or_empty(under(root, path)) for path in (layout.unit_path(role), layout.CONFIG))
    is_unfinished = config.startswith(layout.HEADER) and unit == text_or_empty(under(kept, layout.unit_path(role)))
    return kept.is_dir() and (unit.startswith(layout.HEADER) or is_unfinished)


def _unit_files(base: Path, role: str) -> list[str]:
    return [layout.unit_path(role), *unit_files.drop_ins(base, layout.UNITS[role])]


def _service_values(base: Path, role: str, key: str) -> list[str]:
    lines = (line for path in _unit_files(base, role) for line in unit_files.parse(text_or_empty(under(base, path))))
    return unit_files.values(lines, key)


def _overrides(root: Path, role: str) -> list[str]:
    return [
        f"{path} sets an ExecStart of its own, whose flags belong in config.yaml"
        if key == "ExecStart"
        else f"{path} clears ExecStartPre, with which the unit records what it starts on"
        for path in unit_files.drop_ins(root, layout.UNITS[role])
        for _, key, value in unit_files.parse(text_or_empty(under(root, path)))
        if (key == "ExecStart" and value) or (key == "ExecStartPre" and not value)
    ]


def _environment_files(base: Path, role: str) -> tuple[list[str], list[str]]:
    paths, faults = [], []
    for value in _service_values(base, role, "EnvironmentFile"):
        try:
            pattern = unit_files.expanded(value.lstrip("-"), layout.UNITS[role])
        except ValueError as error:
            faults.append(f"its unit's EnvironmentFile={value} has {error}")
        else:
            found = base.glob(pattern.lstrip("/")) if pattern.startswith("/") and pattern.strip("/") else ()
            paths += sorted(f"/{path.relative_to(base)}" for path in found)
    return paths, faults


def _environment(base: Path, role: str, with_settings: bool = True) -> tuple[dict[str, str], list[str]]:
    """Files override Environment=, wherever they stand in the unit."""
    paths, faults = _environment_files(base, role)
    found = {}
    for value in _service_values(base, role, "Environment") if with_settings else ():
        try:
            pairs = [word.partition("=") for word in (unit_files.words(value) if "K3S_" in value else ())]
            found.update({n: unit_files.expanded(v, layout.UNITS[role]) for n, _, v in pairs if n.startswith("K3S_")})
        except ValueError as error:
            faults.append(f"a line Environment= of its unit has {error}")
    for path in paths:
        found.update(unit_files.variables(text_or_empty(under(base, path))))
    unset = " ".join(_service_values(base, role, "UnsetEnvironment")).replace('"', "").split()
    return {n: v for n, v in found.items() if n.startswith("K3S_") and not {n, f"{n}={v}"} & {*unset}}, faults


def _drop_ins(base: Path) -> list[str]:
    names = sorted(path.name for path in under(base, f"{layout.CONFIG}.d").glob("*") if path.is_file())
    paths = (f"{layout.CONFIG}.d/{name}" for name in names if name.lower().endswith((".yaml", ".yml")))
    return [path for path in paths if path != layout.NVIDIA_CONFIG]
