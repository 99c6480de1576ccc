"""What the names in a profile stand for. Few things in OpenStack have to be uniquely named."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ...._base.errors import InvalidInput, NotFound
from ...._base.names import some_of

Json = dict[str, Any]


def nova_zone(zone: str, known: Collection[str]) -> str | None:
    """None leaves the choice to Nova."""
    if zone in known:
        return zone
    if zone == "default":
        return None
    choices = ", ".join(sorted({*known, "default"}))
    raise InvalidInput(f"Nova has no availability zone {zone}. Name the profile's zones from: {choices}.")


def one_named(kind: str, wanted: str, items: Sequence[Json]) -> Json:
    matches = [item for item in items if item["id"] == wanted] or [item for item in items if item.get("name") == wanted]
    if not matches:
        raise NotFound(f"The OpenStack project has no {kind} {wanted}. It has: {_names(items)}.")
    if len(matches) > 1:
        ids = ", ".join(sorted(item["id"] for item in matches))
        raise InvalidInput(f"More than one {kind} is called {wanted}. Name it by its id: {ids}.")
    return matches[0]


def the_only(kinds: str, items: Sequence[Json], option: str) -> Json:
    if not items:
        raise InvalidInput(f"The OpenStack project has no {kinds}. Ask the cloud's operator for one.")
    if len(items) > 1:
        raise InvalidInput(f"The OpenStack project has several {kinds}. Set `{option}` to one of: {_names(items)}.")
    return items[0]


def _names(items: Sequence[Json]) -> str:
    names = sorted({item.get("name") or item["id"] for item in items})
    return some_of(names, 20) or "none"
