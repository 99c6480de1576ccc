"""Holds plain data against a TypedDict. mypy cannot see what comes out of the store, or what is cut to a table."""

from collections.abc import Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Any, NotRequired, Required, Union, get_args, get_origin, get_type_hints, is_typeddict


@cache
def _fields(kind):
    return get_type_hints(kind, include_extras=True)


def mismatches(value, kind, path="value"):
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind) and isinstance(value, dict):
        fields = _fields(kind)
        required = {name for name, each in fields.items() if get_origin(each) is not NotRequired}
        odd = (value.keys() - fields.keys()) | (required - value.keys() if kind.__total__ else set())
        found = [f"{path}.{name} is missing or not declared" for name in sorted(odd)]
        return found + [it for key in value.keys() - odd for it in mismatches(value[key], fields[key], f"{path}.{key}")]
    if origin in (UnionType, Union, Required, NotRequired):
        return min((mismatches(value, each, path) for each in parts), key=len)
    if origin in (list, Sequence) and isinstance(value, origin):
        return [it for each in value for it in mismatches(each, parts[0], f"{path}[]")]
    if origin in (dict, Mapping) and isinstance(value, origin):
        return [it for key, each in value.items() for it in mismatches(each, parts[1], f"{path}.{key}")]
    is_plain = not origin and not is_typeddict(kind)
    fits = kind is Any or (is_plain and isinstance(value, int | float if kind is float else kind))
    return [] if fits else [f"{path} is {value!r}, which is no {kind}"]


def checked(value, kind):
    found = mismatches(value, kind)
    assert not found, found
    return value
