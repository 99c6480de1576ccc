"""The file that the MIG manager reads: named entries, each a list of groups of cards."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from .._hardware.mig.cards import as_in_mig
from .layouts import WHOLE, Layout, Layouts, layout_of

Entry = list[dict[str, Any]]
OUR_PREFIX, TWIN = "accelfleet-", "-b"
_KEYS = {"devices", "device-filter", "mig-enabled", "mig-devices"}


@dataclass(frozen=True)
class Group:
    """`devices` is None for all, and an empty `pci_ids` matches every card."""

    devices: Collection[int] | None
    pci_ids: Collection[str]
    layout: Layout


def groups_of(entry: Any) -> list[Group] | None:
    """None for an entry that the manager cannot parse."""
    if not (isinstance(entry, list) and entry and all(map(_is_group, entry))):
        return None
    return [
        Group(
            None if group["devices"] == "all" else group["devices"],
            [pci_id_in(text) for text in _filters(group) if text],
            layout_of({as_in_mig(name): count for name, count in (group["mig-devices"] or {}).items()})
            if group["mig-enabled"]
            else WHOLE,
        )
        for group in entry
    ]


def pci_id_in(device_filter: str) -> str:
    return device_filter.lower().removeprefix("0x")[:4]


def listed_cards(groups: Sequence[Group], count: int, pci_ids: Collection[str]) -> dict[int, Layout]:
    """By index. A card that no group lists keeps its layout, and of two groups the later one counts."""
    return {
        index: group.layout
        for group in groups
        if not group.pci_ids or any(pci_id in pci_ids for pci_id in group.pci_ids)
        for index in range(count)
        if group.devices is None or index in group.devices
    }


def entry_for(layouts: Layouts) -> Entry:
    """Every card exactly once. Else the manager never finds the layout in place, and pauses the node at each start."""
    return [
        group_for(layout, [index for index, each in enumerate(layouts) if each == layout])
        for layout in dict.fromkeys(layouts)
    ]


def group_for(layout: Layout, devices: list[int] | str) -> dict[str, Any]:
    slices = {} if layout is None else {"mig-devices": dict(layout)}
    return {"devices": devices, "mig-enabled": layout is not None, **slices}


def names_for(layouts: Layouts) -> tuple[str, str]:
    """Two names for one entry: only a change of name starts the manager, so a retry takes the other."""
    name = OUR_PREFIX + digest(layouts)
    return name, name + TWIN


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def as_file(entries: Mapping[str, Any]) -> str:
    return yaml.safe_dump({"version": "v1", "mig-configs": dict(entries)}, sort_keys=False, default_flow_style=None)


def _is_group(group: Any) -> bool:
    if not (isinstance(group, dict) and {"devices", "mig-enabled"} <= group.keys() <= _KEYS):
        return False
    devices, enabled, slices = group["devices"], group["mig-enabled"], group.get("mig-devices") or {}
    return (
        (devices == "all" or (isinstance(devices, list) and all(type(index) is int for index in devices)))
        and all(isinstance(text, str) for text in _filters(group))
        and isinstance(enabled, bool)
        and isinstance(slices, dict)
        and all(isinstance(name, str) and type(count) is int and count >= 0 for name, count in slices.items())
        and ("mig-devices" in group if enabled else not slices)
    )


def _filters(group: Mapping[str, Any]) -> list[Any]:
    given = group.get("device-filter") or []
    return given if isinstance(given, list) else [given]
