"""A card's MIG layout as people write it. Profiles stay as typed, since only the card knows their spelling.

The readers raise InvalidInput with a phrase that follows the field's name.
"""

from __future__ import annotations

import re
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import shown
from ..._input.fields import Fields, whole_number
from ..._input.options import as_texts
from .cards import Card
from .layouts import Placement, check_placements, place, profile_name

_MOST_ENTRIES = 256
_LONGEST_TEXT = 16_384
_PAIR = re.compile(r"([^=:]+)[=:]\s*([^\s=:]+)\s*")
_COUNTS_FORM = "must give each profile one count, as in {3g.40gb: 1, 1g.10gb: 4} or 3g.40gb=1, 1g.10gb=4."
# With size, what mig_layout returns can be given again.
_PLACEMENT = Fields({"profile": str, "start": whole_number, "size": None}, required=("profile", "start"))


def read_counts(data: Any) -> dict[str, int]:
    """From a mapping, or from text such as `3g.40gb=1, 1g.10gb=4`."""
    data = as_texts(data)
    if not isinstance(data, str | dict):
        raise InvalidInput(_COUNTS_FORM)
    pairs = _pairs(data) if isinstance(data, str) else list(data.items())
    _refuse_too_many(pairs)
    counts = {}
    for name, text in pairs:
        if not name.strip() or not isinstance(text, str):
            raise InvalidInput(_COUNTS_FORM)
        if name.strip() in counts:
            raise InvalidInput(f"names {shown(name)} twice. Keep one.")
        try:
            counts[name.strip()] = whole_number(text.strip())
        except InvalidInput as error:
            raise InvalidInput(f"has {shown(name)}, whose count {error}") from None
    return counts


def read_placements(data: Any) -> list[Placement]:
    data = as_texts(data)
    if not isinstance(data, list) or not all(isinstance(item, dict) for item in data):
        raise InvalidInput("must be a list such as [{profile: 3g.40gb, start: 4}], or else counts by profile.")
    _refuse_too_many(data)
    problems: list[str] = []
    entries = [_PLACEMENT.read(item, problems, f"[{index}].") for index, item in enumerate(data)]
    if problems:
        raise InvalidInput(f"has a fault: {problems[0]}")
    return [Placement(**entry) for entry in entries]


def placed_on(card: Card, layout: dict[str, int] | list[Placement], driver: int | None) -> tuple[Placement, ...]:
    """What either reader gave, checked, in the card's spelling and sorted by start."""
    if isinstance(layout, list):
        pinned = [Placement(profile_name(card, each.profile), each.start) for each in layout]
        check_placements(card, pinned, driver)
        return tuple(sorted(pinned, key=lambda each: each.start))
    counts: dict[str, int] = {}
    for text in filter(layout.get, layout):
        name = profile_name(card, text)
        if name in counts:
            raise InvalidInput(f"The layout names {name} twice, in two spellings. Keep one.")
        counts[name] = layout[text]
    return place(card, counts, driver)


def _pairs(text: str) -> list[tuple[str, str]]:
    if len(text) > _LONGEST_TEXT:
        raise InvalidInput(f"is longer than {_LONGEST_TEXT} characters. Give the layout of one card.")
    pairs = []
    for part in re.split(r"[,;\r\n]", re.sub("#.*|[\ufeff\"'{}]", "", text)):
        part, position = part.strip(), 0
        while position < len(part):
            if not (match := _PAIR.match(part, position)):
                raise InvalidInput(f"has {shown(part)}, but {_COUNTS_FORM}")
            pairs.append((match[1], match[2]))
            position = match.end()
    return pairs


def _refuse_too_many(entries: list[Any]) -> None:
    if len(entries) > _MOST_ENTRIES:
        raise InvalidInput(f"has more than {_MOST_ENTRIES} entries. Give the layout of one card.")
