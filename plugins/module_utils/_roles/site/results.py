"""What a playbook publishes with set_stats."""

from __future__ import annotations

import json
from typing import Any

# AWX drops a result of over 700,000 characters whole. Ansible adds its own marks to what is counted here.
MOST_CHARACTERS = 300_000
_CHARACTERS_FOR_AN_ITEM = 20


def published(name: str, value: Any, limit: int | None) -> dict[str, Any]:
    """Above `limit`, the longest lists, dictionaries and texts lose their ends, and NAME_cut says so."""
    if limit is None or _size(value) <= limit:
        return {name: value}
    most = limit // _CHARACTERS_FOR_AN_ITEM
    while most and _size(_shortened(value, most)) > limit:
        most = most * 2 // 3
    return {name: _shortened(value, most), f"{name}_cut": True}


def _size(value: Any) -> int:
    return len(json.dumps(value))


def _shortened(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(value[key], most) for key in list(value)[:most]}
    if isinstance(value, list):
        return [_shortened(item, most) for item in value[:most]]
    return value[: most * _CHARACTERS_FOR_AN_ITEM] if isinstance(value, str) else value
