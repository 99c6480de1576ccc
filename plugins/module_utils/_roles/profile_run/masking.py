"""Makes a step's output fit to show: without the secret's values, and of bounded size."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

MASK = "********"
MAX_SHOWN = 256 * 1024
CUT = "[earlier output is left out]\n"
# Shorter texts are all over any output, and masking them would spell them out.
_SHORTEST_VALUE = 4
_SHORTEST_PART = 6
_SETTING = re.compile(r"[=:](.+)")
_QUOTED_VALUE = re.compile(r""":\s*"([^"]+)\"""")
_JSON_STRING = re.compile(r"""("(?:[^"\\]|\\.)*")(\s*:)?""")
_BASE64_COLUMNS = (64, 76)  # openssl's, and base64's
_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def masked(text: str, values: Iterable[bytes]) -> str:
    """Finds every occurrence before it replaces any, since two may overlap."""
    hidden = bytearray(len(text))
    secrets = set(values)
    pieces = {piece for value in secrets for piece in _pieces(value.decode(errors="replace"))}
    whole = {each for value in secrets for each in _encodings(value)}
    encoded = whole | {each for piece in pieces for each in _encodings(piece.encode(errors="replace"))}
    for start, end in chain(_spans(text, pieces | _wrapped(whole)), _spans_across_breaks(text, encoded)):
        hidden[start:end] = b"\1" * (end - start)
    shown = MASK.join(text[run.start() : run.end()] for run in re.finditer(b"(?<!\0)\0+|^(?=\1)|(?<=\1)\\Z", hidden))
    return shown if len(shown) <= MAX_SHOWN else CUT + shown[-MAX_SHOWN:]


def _spans(text: str, pieces: Iterable[str]) -> Iterator[tuple[int, int]]:
    for piece in pieces:
        start = text.find(piece)
        while start >= 0:
            yield start, start + len(piece)
            start = text.find(piece, start + 1)


def _spans_across_breaks(text: str, pieces: Iterable[str]) -> Iterator[tuple[int, int]]:
    """However they are wrapped or indented."""
    if spans := list(_spans("".join(text.split()), pieces)):
        places = [place for place, character in enumerate(text) if not character.isspace()]
        yield from ((places[start], places[end - 1] + 1) for start, end in spans)


def _encodings(value: bytes) -> set[str]:
    """Its base64, also as `$(...)` and `echo` leave it: with no newline at its end, or with one."""
    if len(value.strip()) < _SHORTEST_VALUE:
        return set()
    bare = value.rstrip(b"\n")
    return {base64.b64encode(each).decode() for each in (value, value + b"\n", bare, bare + b"\n")}


def _wrapped(texts: Iterable[str]) -> set[str]:
    """Their lines, since a log may have only some of them, or put a prefix on each."""
    lines = (text[at : at + width] for text in texts for width in _BASE64_COLUMNS for at in range(0, len(text), width))
    return {line for line in lines if len(line) >= _SHORTEST_PART}


def _pieces(value: str, shortest: int = _SHORTEST_VALUE) -> Iterator[str]:
    """The value, each line, and what a line assigns, as in `aws_secret_access_key = ...` or in JSON."""
    text = value.lstrip("\ufeff").strip()
    if len(text) < shortest:
        return
    yield text
    for line in text.splitlines():
        assigned = [each.strip().strip("\"',") for each in _SETTING.findall(line)]
        parts = (line.strip(), *assigned, *_QUOTED_VALUE.findall(line), *_IN_URL.findall(line))
        yield from (part for part in parts if len(part) >= _SHORTEST_PART)
        # As `jq -r` prints them. YAML escapes a quoted string in the same way.
        for string, is_key in _JSON_STRING.findall(line):
            if not is_key and (text[0] in "{[" or "\\" in string):
                with suppress(ValueError):
                    yield from _pieces(json.loads(string, strict=False), _SHORTEST_PART)
