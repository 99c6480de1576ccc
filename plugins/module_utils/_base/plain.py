"""Dataclasses as JSON's own types."""

from __future__ import annotations

from dataclasses import is_dataclass
from typing import Any


def plain(value: Any) -> Any:
    """A field that is None is left out. Several times faster than dataclasses.asdict, which copies every leaf."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if is_dataclass(value):
        fields = ((name, getattr(value, name)) for name in value.__dataclass_fields__)
        return {name: plain(item) for name, item in fields if item is not None}
    return {key: plain(item) for key, item in value.items()}
