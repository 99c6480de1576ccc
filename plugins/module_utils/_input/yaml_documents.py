"""Reads YAML or JSON into dictionaries, lists, text and None, one document at a time.

Documents are built from the parser's events rather than by PyYAML's loaders. That is several times faster, sees
repeated keys, cannot overflow the C stack, and guesses no types: a device called `007` or a zone called `no` keeps
its name, and the field decides what is a number.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    StreamEndEvent,
)

from .._base.names import shown
from .ciphertext import Tagged, first_problem
from .locations import Findings, Place

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 2_000_000
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
# These change nothing here: the field decides what is a number, and no text is ever templated.
_PLAIN_TAGS = frozenset(
    (
        "!",
        "!unsafe",
        *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "timestamp", "map", "seq")),
    )
)
_LONGEST_KEY_SHOWN = 40
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep. Flatten it."
# The one piece of JSON that YAML lacks: a character written as two escapes. A doubled backslash is no escape.
_SURROGATE_PAIR = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


class _RefusedError(Exception):
    def __init__(self, event: Any, problem: str) -> None:
        super().__init__(problem)
        self.line = _line(event)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def read_documents(text: str, file: str, findings: Findings) -> Iterator[tuple[Place, Any]]:
    """Every document that is not empty. One that holds ciphertext or a tag is a fault."""
    for place, document in parse_documents(text, file, findings):
        if problem := first_problem(document):
            findings.unreadable(place, problem)
        else:
            yield place, document


def parse_documents(text: str, file: str, findings: Findings) -> Iterator[tuple[Place, Any]]:
    """For a caller that checks only those that it uses. Messages never quote the file, which may hold a Secret."""
    if file.lower().endswith(".json"):
        text = _SURROGATE_PAIR.sub(lambda match: json.loads(f'"{match[1].lower()}"') if match[1] else match[0], text)
    number = 0

    def at(line: int) -> Place:
        return Place(file, f"document {max(number, 1)}, line {line}")

    try:
        parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)
        builder = _Builder(parser.get_event, lambda line, problem: findings.unreadable(at(line), problem))
        while not isinstance(event := parser.get_event(), StreamEndEvent):
            if isinstance(event, DocumentStartEvent):
                number += 1
                first = parser.get_event()
                document = builder.document(first)
                if document is not None:
                    yield at(_line(first)), document
    except _RefusedError as refusal:
        findings.unreadable(at(refusal.line), str(refusal))
    except yaml.MarkedYAMLError as error:
        problem = f"not valid YAML: {error.problem}. Check the quotes, and use plain spaces, not tabs or no-break ones."
        # A recent libyaml looks ahead and reaches a limit of its own first.
        too_deep = "nesting depth" in problem
        findings.unreadable(
            at(error.problem_mark.line + 1 if error.problem_mark else 1), _TOO_DEEP if too_deep else problem
        )
    except yaml.YAMLError:
        findings.unreadable(Place(file), "holds a control character, which YAML forbids. Remove it.")


class _Builder:
    def __init__(self, next_event: Callable[[], Any], report: Callable[[int, str], None]) -> None:
        self._next_event = next_event
        self._report = report
        self._anchors: dict[str, tuple[Any, int]] = {}
        # How many values there would be with every alias written out, and how many of those the aliases add.
        self._values = 0
        self._aliased = 0

    def document(self, first: Any) -> Any:
        self._anchors.clear()
        return self._value(first, 1)

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event)
        before = self._values
        self._values += 1
        value: Any
        if kind is ScalarEvent:
            value = None if event.value in _NULLS and not event.style else event.value
        elif depth > MAX_DEPTH:
            raise _RefusedError(event, _TOO_DEEP)
        elif kind is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next_event()) is not SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.tag:
            value = _as_tagged(event, value)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        next_event = self._next_event
        while type(event := next_event()) is not MappingEndEvent:
            if type(event) is not ScalarEvent:
                raise _RefusedError(event, "has a key that is not text. Fill in or quote any {{ placeholder }}.")
            key = event.value
            if key in mapping:
                named = shown(key) if len(key) <= _LONGEST_KEY_SHOWN else "a key"
                self._report(_line(event), f"{named} is repeated. Keep one, or put '---' between documents.")
            if key == "<<":
                merge_event = event
            mapping[key] = self._value(next_event(), depth)
        return _merged(mapping, merge_event) if "<<" in mapping else mapping

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _RefusedError(event, "has an alias (*) with no anchor (&) before it in this document. Add one.")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _RefusedError(event, f"its aliases stand for more than {MAX_ALIASED_VALUES:,} values. Use fewer.")
        return value


def _as_tagged(event: Any, value: Any) -> Any:
    if event.tag == "tag:yaml.org,2002:null":
        return None
    if event.tag not in _PLAIN_TAGS:
        return Tagged(event.tag.replace("tag:yaml.org,2002:", "!!"))
    return event.value if value is None else value


def _merged(mapping: dict[str, Any], event: Any) -> dict[str, Any]:
    sources = mapping.pop("<<")
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise _RefusedError(event, "'<<' merges something that is not a mapping. Point it at one.")
        for key, value in source.items():
            mapping.setdefault(key, value)
    return mapping
