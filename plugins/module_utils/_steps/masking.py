"""Makes a step's output fit to show: without the secret's values, and of bounded size."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator

MASK = "********"
MAX_SHOWN = 256 * 1024
CUT = "[earlier output is left out]\n"
# Shorter texts are all over any output, and masking them would spell them out.
_SHORTEST_VALUE = 4
_SHORTEST_PART = 6
_SETTING = re.compile(r"[=:](.+)")
_QUOTED_VALUE = re.compile(r""":\s*"([^"]+)\"""")
_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def masked(text: str, values: Iterable[bytes]) -> str:
    """Finds every occurrence before it replaces any, since two may overlap."""
    hidden = bytearray(len(text))
    for piece in {piece for value in values for piece in _pieces(value)}:
        start = text.find(piece)
        while start >= 0:
            hidden[start : start + len(piece)] = b"\1" * len(piece)
            start = text.find(piece, start + 1)
    shown = MASK.join(text[run.start() : run.end()] for run in re.finditer(b"(?<!\0)\0+|^(?=\1)|(?<=\1)\\Z", hidden))
    return shown if len(shown) <= MAX_SHOWN else CUT + shown[-MAX_SHOWN:]


def _pieces(value: bytes) -> Iterator[str]:
    """The value, its base64, each line, and what a line assigns, as in `aws_secret_access_key = ...` or in JSON."""
    text = value.decode(errors="replace").lstrip("\ufeff").strip()
    if len(text) < _SHORTEST_VALUE:
        return
    yield from (text, base64.b64encode(value).decode())
    for line in text.splitlines():
        assigned = [each.strip().strip("\"',") for each in _SETTING.findall(line)]
        parts = (line.strip(), *assigned, *_QUOTED_VALUE.findall(line), *_IN_URL.findall(line))
        yield from (part for part in parts if len(part) >= _SHORTEST_PART)
