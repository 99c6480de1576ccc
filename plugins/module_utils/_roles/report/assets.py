"""The page's style and script, each joined from its files. A page in one file cannot load modules."""

from __future__ import annotations

import re
from pathlib import Path

_CSS_IMPORT = re.compile(r'^@import "(.+)";\n', re.MULTILINE)
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "(.+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:const|function) (\w+))", re.MULTILINE)


def style_in(folder: Path) -> str:
    return _CSS_IMPORT.sub(lambda found: _text(folder / found[1]), _text(folder / "main.css"))


def script_in(folder: Path) -> str:
    """Each module becomes a block, after those that it imports. It may import and export only by name."""
    folder, blocks = folder.resolve(), dict[str, str]()

    def add(path: Path) -> str:
        name = path.resolve().relative_to(folder).as_posix()
        if name not in blocks:
            text = _IMPORT.sub(
                lambda found: f'const {found[1]} = modules["{add(path.parent / found[2])}"];', _text(path)
            )
            body, exported = _EXPORT.sub(r"\1", text), ", ".join(found[2] for found in _EXPORT.finditer(text))
            blocks[name] = f'{{\n{body}modules["{name}"] = {{ {exported} }};\n}}\n'
        return name

    add(folder / "main.js")
    return "const modules = {};\n" + "".join(blocks.values())


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
