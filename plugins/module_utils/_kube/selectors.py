"""Kubernetes' label selectors, for labels that are already at hand."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from .._base.errors import InvalidInput
from .._base.names import is_label_key, shown

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")
_TERM = re.compile(
    r"(?P<absent>!\s*)?(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?"
)
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_LONGEST = 10_000

Labels = Mapping[str, str]


def selector(text: str) -> Callable[[Labels], bool]:
    """Reads `a=b, c!=d, e, !f, g in (x, y), h notin (z)`."""
    if len(text) > _LONGEST:
        raise InvalidInput(f"is longer than {_LONGEST:,} characters. Name the nodes instead.")
    terms = [_term(part.strip()) for part in _COMMA_OUTSIDE_BRACKETS.split(text)]
    return lambda labels: all(term(labels) for term in terms)


def meets(value: str | None, requirement: tuple[str, str, Sequence[str]]) -> bool:
    """Whether a label meets a (key, operator, values) of the API. `value` is None where the label is missing."""
    _, operator, values = requirement
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if value is None or len(values) != 1 or not all(map(_INTEGER.fullmatch, (value, *values))):
        return False
    return {"Gt": int(value) > int(values[0]), "Lt": int(value) < int(values[0])}.get(operator, False)


def _term(text: str) -> Callable[[Labels], bool]:
    match = _TERM.fullmatch(text)
    if not match or not is_label_key(match["key"]) or (match["absent"] and (match["sign"] or match["word"])):
        raise InvalidInput(f"has {shown(text)}. Write each part as key=value, key!=value, key, !key or key in (a, b).")
    key, negated = match["key"], bool(match["absent"]) or match["sign"] == "!=" or match["word"] == "notin"
    if not (match["sign"] or match["word"]):
        return lambda labels: (key in labels) != negated
    values = {match["value"]} if match["sign"] else {value.strip() for value in match["values"].split(",")}
    return lambda labels: (labels.get(key) in values) != negated
