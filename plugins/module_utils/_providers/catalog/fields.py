"""Images and instance types as people enter them, in SkyCluster's documents or in a module's options."""

from __future__ import annotations

import re
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import label_value, shown
from ..._base.quantities import mebibytes
from ..._input.fields import Fields, Nested, Rule, flag, number, texts, whole_number
from ..._input.manifests import lookup
from ..ssh import values
from .model import IMAGES, Entry
from .offerings import AMD64, ARM64, architecture

_PRICE = re.compile(r"(?:[0-9]{1,9}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE]-[0-9]{1,2})?")


def size(text: str) -> str:
    mebibytes(text)
    return text


def price(text: str) -> str:
    if not _PRICE.fullmatch(text):
        raise InvalidInput(f"{shown(text)} is not a price. Give it for an hour, as in 0.25, with no currency sign.")
    return text


def share(text: str) -> float:
    if not 0 < number(text) <= 1:
        raise InvalidInput(f"{shown(text)} is no share of a card. Give a number above 0 and up to 1.")
    return number(text)


def known_architecture(text: str) -> str:
    if architecture(text) not in (AMD64, ARM64):
        raise InvalidInput(f"{shown(text)} is unknown. Use {AMD64} or {ARM64}.")
    return architecture(text)


def currency(text: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", text):
        raise InvalidInput(f"{shown(text)} is no currency's code. Use three letters, as in USD.")
    return text.upper()


_CARD: dict[str, Rule] = {"enabled": flag, "manufacturer": str, "model": str, "count": number, "memory": str}
_IMAGE = Fields(
    {
        "nameLabel": str.lower,
        "name": str,
        "zone": label_value,
        "architecture": known_architecture,
        "username": values.username,
        **dict.fromkeys(("generation", "pattern", "description"), str),
    }
)
_INSTANCE_TYPE = Fields(
    {
        "name": str,
        "nameLabel": str,
        "zone": label_value,
        "vcpus": whole_number,
        "ram": size,
        "memory": size,
        "architecture": known_architecture,
        "price": price,
        "currency": currency,
        "generation": str,
        "burstable": flag,
        "volumeTypes": Nested(texts),
        "spot": Fields({"price": price, "enabled": flag}),
        "gpu": Fields({**_CARD, "unit": str, "fraction": share}),
        "fpga": Fields(_CARD),
    }
)
_ZONE_OFFERINGS = Fields({"zone": label_value, "zoneOfferings": Nested(lambda data: data)}, required=("zone",))


def read_entries(part: str, items: Any, problems: list[str], path: str) -> list[Entry]:
    """Instance types may stand alone, or in SkyCluster's groups of `zone` and `zoneOfferings`."""
    if not isinstance(items, list | None):
        problems.append(f"{path} must be a list, each item starting with '- '.")
        return []
    entries: list[Entry] = []
    for index, item in enumerate(items or ()):
        here = f"{path}[{index}]."
        if part != IMAGES and isinstance(lookup(item, "zoneOfferings"), list):
            group = _ZONE_OFFERINGS.read(item, problems, here)
            inside = read_entries(part, group.pop("zone_offerings"), problems, f"{here}zoneOfferings")
            entries += [{**group, **entry} for entry in inside]
        elif entry := _entry(part, {"name": item} if isinstance(item, str) else item, problems, here):
            entries.append(entry)
    return entries


def _entry(part: str, item: Any, problems: list[str], path: str) -> Entry | None:
    entry = (_IMAGE if part == IMAGES else _INSTANCE_TYPE).read(item, problems, path)
    name = entry.get("name") or entry.get("name_label")
    if not name:
        problems += [f"{path}name is missing. Add it."] if isinstance(item, dict) else []
        return None
    if "memory" in entry and entry.setdefault("ram", entry["memory"]) != entry.pop("memory"):
        problems.append(f"{path}memory and ram differ, but mean the same. Keep one.")
    for kind in ("gpu", "fpga"):
        count = entry.get(kind, {}).get("count", 1)
        if count > 1 and count % 1 and "unit" not in entry[kind]:
            problems.append(
                f"{path}{kind}.count is {count}. Give whole cards, a share of one, or a unit of throughput."
            )
    return {"name_label": name.lower(), **entry} if part == IMAGES else {"name": name, **entry}
