"""The options of lease_pool and lease."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._base.errors import InvalidInput
from ..._base.names import shown
from ..._base.quantities import seconds
from .model import MOST_RESOURCES, resource_name

_LONGEST_HOLDER = 200
_LONGEST_SECONDS = 30 * 86_400


def holder(text: str) -> str:
    """The rule for an owner and a request."""
    if not (0 < len(text) <= _LONGEST_HOLDER and text.isascii() and text.isprintable()):
        raise InvalidInput(f"{shown(text)} is not allowed. Use 1 to {_LONGEST_HOLDER} printable ASCII characters.")
    return text


def waiting_time(text: str) -> int:
    if (length := seconds(text)) > _LONGEST_SECONDS:
        raise InvalidInput(f"{shown(text)} is over 30 days. Give less.")
    return length


def time_to_live(text: str) -> int:
    if (length := waiting_time(text)) < 1:
        raise InvalidInput(f"{shown(text)} is under a second. Give more.")
    return length


def resource_names(items: Iterable[str]) -> list[str]:
    """An item may hold several, as a survey's text does."""
    texts = [text for item in items for text in re.split(r"[\s,;\ufeff]+", re.sub("#.*", "", item)) if text]
    if len(texts) > MOST_RESOURCES:
        raise InvalidInput(f"names has {len(texts):,} resources. Keep to {MOST_RESOURCES:,}.")
    try:
        return list(dict.fromkeys(map(resource_name, texts)))
    except InvalidInput as error:
        raise InvalidInput(f"names: {error}") from None
