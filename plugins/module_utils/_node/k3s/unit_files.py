"""systemd's unit and environment files, read as systemd reads them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, List, Sequence

from ..._base.files import text_or_empty
from . import layout

# Section, key and value. A list, since it travels as JSON.
Line = List[str]

# Of two files with one name, the one in the earlier folder counts.
_SEARCHED = tuple(f"{top}/systemd/system" for top in ("/etc", "/run", "/usr/local/lib", "/lib", "/usr/lib"))
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\\.|[^\s"'\\])+|(\S)""", re.DOTALL)
_QUOTED = re.compile(r""""((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|((?:\\.|[^"'\\])+)""", re.DOTALL)
_ESCAPES = dict(zip("abfnrstv\\\"'", "\a\b\f\n\r \t\v\\\"'"))
_IN_QUOTES = r"""[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)")"""
_ASSIGNMENT = re.compile(
    rf"\s*(?:[#;][^\n]*|(?P<name>[^=\n]*)=(?P<quoted>(?:{_IN_QUOTES})*)(?P<bare>(?:\\.|[^\n\\])*)|[^\n]+)", re.DOTALL
)
_MAY_BE_SECRET = re.compile(r"Exec\w+|SetCredential\w*|StandardInput(Text|Data)")


def parse(text: str) -> list[Line]:
    text = re.sub(r"(?m)^[ \t]*[#;].*\n?", "", text.lstrip("\ufeff"))
    lines, section = [], ""
    for line in re.sub(r"\\(.)", lambda it: " " if it[1] == "\n" else it[0], text, flags=re.DOTALL).split("\n"):
        key, equals, value = (part.strip() for part in line.partition("="))
        if key.startswith("["):
            section = key.strip("[]")
        elif equals:
            lines.append([section, key, value])
    return lines


def render(lines: Iterable[Line]) -> str:
    sections: dict[str, str] = {}
    for section, key, value in lines:
        sections[section] = f"{sections.get(section, '')}{key}={value}\n"
    return "\n".join(f"[{section}]\n{text}" for section, text in sections.items())


def values(lines: Iterable[Line], key: str) -> list[str]:
    """Of a key of the service that may come several times. An empty value clears those before it."""
    found: list[str] = []
    for line in lines:
        if line[:2] == ["Service", key]:
            found = [*found, line[2]] if line[2] else []
    return found


def words(value: str) -> list[str]:
    """Raises ValueError for what systemd would not split, or might split in another way."""
    found = list(_WORD.finditer(value))
    if any(word[1] for word in found):
        raise ValueError("a quote that is never closed")
    unquoted = ("".join(map("".join, _QUOTED.findall(word[0]))) for word in found)
    return [re.sub(r"\\(x[0-7][0-9a-fA-F]|.)", _unescaped, word, flags=re.DOTALL) for word in unquoted]


def expanded(value: str, unit: str) -> str:
    """Raises ValueError for a specifier that depends on more than the unit's name."""
    name = unit.rpartition(".")[0]
    known = {"%": "%", "n": unit, "N": name, "p": name}
    if any(letter not in known for letter in re.findall(r"%([%A-Za-z0-9])", value)):
        raise ValueError("a % specifier")
    return re.sub(r"%([%nNp])", lambda found: known[found[1]], value)


def variables(text: str) -> dict[str, str]:
    """Those of an environment file. It is no shell script: a line with `export` counts for nothing."""
    found = {}
    for line in _ASSIGNMENT.finditer(text):
        name = (line["name"] or "").strip()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            pieces = re.findall(_IN_QUOTES, line["quoted"], re.DOTALL)
            quoted = "".join(single + re.sub(r'\\(?:(["\\`$])|\n)', r"\1", double) for single, double in pieces)
            bare = re.sub(r"(?<!\\)[ \t]+\Z", "", line["bare"].lstrip(" \t"))
            found[name] = quoted + re.sub(r"\\(?:\n|(.))", r"\1", bare)
    return found


def drop_ins(root: Path, unit: str) -> list[str]:
    """In the order in which they apply."""
    folders = (f"{unit}.d", *[f"{unit.partition('-')[0]}-.service.d"] * ("-" in unit), "service.d")
    by_name: dict[str, str] = {}
    for folder in (f"{top}/{name}" for top in _SEARCHED for name in folders):
        for path in layout.under(root, folder).glob("*.conf"):
            by_name.setdefault(path.name, f"{folder}/{path.name}")
    return [by_name[name] for name in sorted(by_name)]


def that_run_k3s(root: Path) -> dict[str, str]:
    """The role that each unit gives K3s, by the unit's path. Links to another unit are left out."""
    found: dict[Path, tuple[str, str]] = {}
    for folder in _SEARCHED:
        for path in sorted(layout.under(root, folder).glob("*.service")):
            text = text_or_empty(path)
            command = " ".join(values(parse(text), "ExecStart")) if "k3s" in text else ""
            role = re.search(r"""(?:^|[\s/"'])k3s["']?\s+(?:-\S+\s+)*["']?(server|agent)\b""", command)
            if role and not any(Path(known).name == path.name for known, _ in found.values()):
                found.setdefault(path.resolve(), (f"{folder}/{path.name}", role[1]))
    return dict(found.values())


def masked(text: str, harmless: Sequence[Line]) -> str:
    """A unit for a diff: variables without their values, and commands without their arguments."""

    def shown(key: str, value: str) -> str:
        if key == "Environment":
            try:
                return " ".join(f"{word.partition('=')[0]}=(hidden)" for word in words(value) if "=" in word)
            except ValueError:
                return "(hidden)"
        first = re.match(r"[^\s:=]*", value)
        return f"{first[0]} (hidden)" if _MAY_BE_SECRET.fullmatch(key) and first and first[0] != value else value

    return render(line if line in harmless else [*line[:2], shown(*line[1:])] for line in parse(text))


def _unescaped(found: re.Match[str]) -> str:
    if len(found[1]) > 1:
        return chr(int(found[1][1:], 16))
    if found[1] not in _ESCAPES:
        raise ValueError("a backslash before an ordinary character")
    return _ESCAPES[found[1]]
