"""Accelerators on the PCI bus, by their IDs, so that no driver is needed to find them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from ..._base.files import text_or_empty
from .model import Card

_NVIDIA = "10de"
_DISPLAY_CLASSES = ("0300", "0302")
_NVSWITCH_CLASS = "0680"
# nForce chipsets use the same vendor and class for their Ethernet bridges, all with lower IDs.
_FIRST_NVSWITCH_ID = "1ac0"


@dataclass(frozen=True)
class Function:
    address: str
    vendor_id: str
    device_id: str
    device_class: str
    driver: str | None
    folder: Path


def physical_functions(root: Path) -> list[Function]:
    def number(folder: Path, name: str) -> str:
        return text_or_empty(folder / name).strip().lower()[2:6]

    return [
        Function(
            address=folder.name,
            vendor_id=number(folder, "vendor"),
            device_id=number(folder, "device"),
            device_class=number(folder, "class"),
            driver=(folder / "driver").resolve().name if (folder / "driver").is_symlink() else None,
            folder=folder,
        )
        for folder in sorted(root.glob("sys/bus/pci/devices/*"))
        if not (folder / "physfn").is_symlink()
    ]


def gpus(functions: Sequence[Function]) -> list[Card]:
    return [
        card(function, "nvidia")
        for function in functions
        if function.vendor_id == _NVIDIA and function.device_class in _DISPLAY_CLASSES
    ]


def nvswitch_count(functions: Sequence[Function]) -> int:
    return sum(
        function.vendor_id == _NVIDIA
        and function.device_class == _NVSWITCH_CLASS
        and function.device_id >= _FIRST_NVSWITCH_ID
        for function in functions
    )


def card(function: Function, vendor: str) -> Card:
    return {
        "address": function.address,
        "vendor": vendor,
        "vendor_id": function.vendor_id,
        "device_id": function.device_id,
        "driver": function.driver,
    }
