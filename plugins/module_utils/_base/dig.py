"""Reading a cluster's objects, any part of which may be missing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Read = Callable[[str], Any]
"""From a path to its object, or None if it cannot be had."""


def dig(value: Any, *keys: str | int) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def text_at(value: Any, *keys: str | int) -> str | None:
    found = dig(value, *keys)
    return found if found and isinstance(found, str) else None
