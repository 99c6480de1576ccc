"""Accelerators on the PCI bus, by their IDs, so that no driver is needed to find them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from .._base.files import text_or_empty

_NVIDIA = "10de"
_DISPLAY_CLASSES = ("0300", "0302")
_NVSWITCH_CLASS = "0680"
# nForce chipsets use the same vendor and class for their Ethernet bridges, all with lower IDs.
_FIRST_NVSWITCH_ID = "1ac0"
_ACCELERATOR_CLASS = "1200"

# Never by vendor alone: these makers also sell sound cards, network adapters and disks.
_FPGA_IDS = {
    "10ee": ("xilinx", "5000 5001 5004 5005 500c 5020 505c d000 d004 d00c d020"),
    "8086": ("intel", "09c4 0b2b 0b30 bcbd bcc0 bcce"),
    "1c2c": ("silicom", "1000 1001"),
    "12ba": ("bittware", "0070 0071"),
    # An F1 slot also has a management function, 1041, under another device number.
    "1d0f": ("aws", "1042 f000 f001 f010 9048 9248"),
}


@dataclass(frozen=True)
class Function:
    address: str
    vendor_id: str
    device_id: str
    device_class: str
    driver: str | None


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
        )
        for folder in sorted(root.glob("sys/bus/pci/devices/*"))
        if not (folder / "physfn").is_symlink()
    ]


def gpus(functions: Sequence[Function]) -> list[dict[str, Any]]:
    return [
        _card(function, "nvidia")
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


def fpgas(functions: Sequence[Function]) -> list[dict[str, Any]]:
    """One entry a card, though most cards show several functions."""
    cards: dict[str, dict[str, Any]] = {}
    for function in functions:
        vendor, known_ids = _FPGA_IDS.get(function.vendor_id, ("", ""))
        is_alveo = vendor == "xilinx" and function.device_class == _ACCELERATOR_CLASS
        if is_alveo or function.device_id in known_ids.split():
            cards.setdefault(function.address.rpartition(".")[0], _card(function, vendor))
    return list(cards.values())


def _card(function: Function, vendor: str) -> dict[str, Any]:
    return {
        "address": function.address,
        "vendor": vendor,
        "vendor_id": function.vendor_id,
        "device_id": function.device_id,
        "driver": function.driver,
    }
