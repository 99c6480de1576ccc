"""Accelerators on the PCI bus, by their IDs, so that no driver is needed to find them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from ..._base.files import text_or_empty
from .model import Card, Gpu

_NVIDIA = "10de"
_DISPLAY_CLASSES = ("0300", "0302")
_NVSWITCH_CLASS = "0680"
# nForce chipsets use the same vendor and class for their Ethernet bridges, all with lower IDs.
_FIRST_NVSWITCH_ID = "1ac0"
_MELLANOX = "15b3"
FIRST_BLACKWELL = "2900"
# Thor's integrated GPU sits on the PCI bus, but is no card.
_THOR = "2b00"
# A card that is set aside for virtual machines has one of these drivers.
PASSED_THROUGH = ("vfio-pci", "pci-stub", "pciback")
# A vGPU has its card's device ID. These subsystem IDs are those of an A10's and an L4's in the clouds.
_VGPU_SUBSYSTEMS = {"2236": [f"14b{digit}" for digit in "6789abcdef"], "27b8": ["1733", "1735", "1737"]}
_CAPABILITIES, _VENDOR_CAPABILITY = 0x34, 9


@dataclass(frozen=True)
class Function:
    address: str
    vendor_id: str
    device_id: str
    device_class: str
    driver: str | None
    folder: Path


def physical_functions(root: Path) -> list[Function]:
    return [
        Function(
            address=folder.name,
            vendor_id=_number(folder, "vendor"),
            device_id=_number(folder, "device"),
            device_class=_number(folder, "class"),
            driver=(folder / "driver").resolve().name if (folder / "driver").is_symlink() else None,
            folder=folder,
        )
        for folder in sorted(root.glob("sys/bus/pci/devices/*"))
        if not (folder / "physfn").is_symlink()
    ]


def gpus(functions: Sequence[Function]) -> list[Gpu]:
    return [
        {**card(function, "nvidia"), "vgpu": _is_vgpu(function)}
        for function in functions
        if function.vendor_id == _NVIDIA and function.device_class in _DISPLAY_CLASSES and function.device_id != _THOR
    ]


def has_nvlink5(root: Path, functions: Sequence[Function]) -> bool:
    """Its switches are not on the bus, but behind a network card. Its VPD needs no driver, but is slow to read."""
    if not any(each.vendor_id == _NVIDIA and each.device_id >= FIRST_BLACKWELL for each in functions):
        return False
    on_bus = [each.folder / "vpd" for each in functions if each.vendor_id == _MELLANOX]
    return any("SW_MNG" in text_or_empty(vpd) for vpd in on_bus or root.glob("sys/class/infiniband/*/device/vpd"))


def nvswitch_count(functions: Sequence[Function]) -> int:
    return sum(
        function.vendor_id == _NVIDIA
        and function.device_class == _NVSWITCH_CLASS
        and function.device_id >= _FIRST_NVSWITCH_ID
        and function.driver not in PASSED_THROUGH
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


def _number(folder: Path, name: str) -> str:
    return text_or_empty(folder / name).strip().lower()[2:6]


def _is_vgpu(function: Function) -> bool:
    """The hypervisor signs every vGPU in its vendor capability, which only root may read."""
    if _number(function.folder, "subsystem_device") in _VGPU_SUBSYSTEMS.get(function.device_id, ()):
        return True
    try:
        with (function.folder / "config").open("rb") as stream:
            config = stream.read(256).ljust(264, b"\0")
    except OSError:
        return False
    place, seen = config[_CAPABILITIES], set()
    while place and place not in seen and config[place] != _VENDOR_CAPABILITY:
        seen.add(place)
        place = config[place + 1]
    return bool(place) and config[place] == _VENDOR_CAPABILITY and config[place + 3 : place + 5] == b"VF"
