"""Checks a mapping of texts against a table of fields, however their names are spelt."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._base.errors import InvalidInput
from .._base.names import folded, near_miss, shown

_FLAGS = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(("false", "no", "n", "off", "0"), False)
_NUMBER = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,15})?")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|-")


@dataclass(frozen=True)
class Nested:
    """A field whose list or mapping goes to `read` as it is."""

    read: Callable[[Any], Any]


@dataclass(frozen=True)
class ListOf:
    item: Fields


@dataclass(frozen=True)
class MapOf:
    """A mapping whose keys are the user's own."""

    value: Rule


class Fields:
    """Maps each field's name to a rule for its text, to more Fields, or to None if it is passed over."""

    def __init__(self, rules: Mapping[str, Rule], required: tuple[str, ...] = ()) -> None:
        self.names = tuple(rules)
        self._fields = {name: (_WORD_BREAK.sub("_", name).lower(), rule) for name, rule in rules.items()}
        self._required = [(name, self._fields[name][0]) for name in required]
        self._by_spelling = {folded(name): field for name, field in self._fields.items()}

    def read(self, data: Any, problems: list[str], path: str = "") -> dict[str, Any]:
        """The good values under snake_case names. An empty value counts as left out."""
        if not isinstance(data, dict):
            problems.append(f"{path.rstrip('.')} must be a mapping, with fields such as {self.names[0]}.")
            return {}
        values: dict[str, Any] = {}
        given = set()
        for spelling, value in data.items():
            name, rule = self._fields.get(spelling) or self._respelt(spelling, problems, path)
            if type(value) is str:
                value = value.strip() or None
            if rule is None or value is None:
                continue
            if name in given:
                problems.append(f"{path}{spelling} is given twice, in two spellings. Keep one.")
            given.add(name)
            try:
                values[name] = _apply(rule, value, problems, path, spelling)
            except InvalidInput as error:
                problems.append(f"{path}{spelling} {error}")
        for spelling, name in self._required:
            if name not in given:
                problems.append(f"{path}{spelling} is missing. Add it.")
        return values

    def _respelt(self, spelling: str, problems: list[str], path: str) -> tuple[str, Rule]:
        if field := self._by_spelling.get(folded(spelling)):
            return field
        meant = near_miss(spelling, self.names)
        advice = f"Did you mean {meant}?" if meant else f"Use one of: {', '.join(self.names)}."
        problems.append(f"unknown field {shown(path + spelling)}. {advice}")
        # Reading on as the field that was meant keeps one slip from becoming several faults.
        return self._fields[meant] if meant else (spelling, None)


Rule = Callable[[str], Any] | Fields | ListOf | MapOf | Nested | None


def _apply(rule: Rule, value: Any, problems: list[str], path: str, name: str) -> Any:
    if isinstance(rule, Fields):
        return rule.read(value, problems, f"{path}{name}.")
    if callable(rule):
        if not isinstance(value, str):
            raise InvalidInput("must be a single value, not a list or a mapping.")
        return rule(value)
    if isinstance(rule, Nested):
        return rule.read(value)
    if isinstance(rule, MapOf):
        if not isinstance(value, dict):
            raise InvalidInput("must map names to values.")
        return {key: _apply(rule.value, item or "", problems, f"{path}{name}.", key) for key, item in value.items()}
    if not isinstance(rule, ListOf) or not isinstance(value, list) or not value:
        raise InvalidInput("must be a list with at least one item, each starting with '- '.")
    return [rule.item.read(item, problems, f"{path}{name}[{index}].") for index, item in enumerate(value)]


def texts(data: Any) -> list[str]:
    if not isinstance(data, list) or not all(isinstance(item, str) for item in data):
        raise InvalidInput("must be a list of names.")
    return list(data)


def flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise InvalidInput(f"{shown(text)} is neither true nor false. Use one of those.")
    return _FLAGS[text.lower()]


def number(text: str) -> int | float:
    if not _NUMBER.fullmatch(text):
        raise InvalidInput(f"{shown(text)} is not a number. Use digits, with '.' for decimals and no unit.")
    value = float(text)
    return int(value) if value.is_integer() else value


def whole_number(text: str) -> int:
    # Spreadsheets write 22 as 22.0 or 22.00, but 2.000 may be two thousand.
    digits, _, decimals = text.partition(".")
    if not _NUMBER.fullmatch(text) or decimals not in ("", "0", "00"):
        raise InvalidInput(f"{shown(text)} is not a whole number. Use digits only.")
    return int(digits)


def one_of(*choices: str) -> Callable[[str], str]:
    def choice(text: str) -> str:
        if text.lower() not in choices:
            raise InvalidInput(f"{shown(text)} is unknown. Use {' or '.join(choices)}.")
        return text.lower()

    return choice
