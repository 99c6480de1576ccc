"""What an Azure VM size is made of, and where it may be had. A `sku` is the SDK's ResourceSku."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...catalog.offerings import FPGA, GPU, OTHER, Accelerator, Offering, architecture

# Stands for no zone: Azure places the machine anywhere in the region.
NO_ZONE = "default"


@dataclass(frozen=True)
class _Family:
    """`cards` is by the number in the size's name, where the API's count is absent or rounded up."""

    manufacturer: str
    model: str
    memory_gib: int | None
    cards: Mapping[int, float] = field(default_factory=dict)
    kind: str = GPU


# By the size's name with its number left out. The API's own `family` strings follow no rule.
_FAMILIES = {
    r"NCr?": _Family("NVIDIA", "K80", 12),
    r"NCr?s_v2": _Family("NVIDIA", "P100", 16),
    r"NCr?s_v3": _Family("NVIDIA", "V100", 16),
    r"NC\w+_T4_v3": _Family("NVIDIA", "T4", 16),
    r"NC\w+_A10_v4": _Family("NVIDIA", "A10", 24),
    r"NC\w+_A100_v4|NDams\w*_A100_v4": _Family("NVIDIA", "A100", 80),
    r"NC\w+_H100_v5": _Family("NVIDIA", "H100", 94),
    r"NC\w+_RTXPRO6000BSE_v6": _Family(
        "NVIDIA", "RTX PRO 6000", 96, {24: 1 / 4, 32: 1 / 4, 36: 1 / 4, 64: 1 / 2, 72: 1 / 2}
    ),
    r"NDr?s": _Family("NVIDIA", "P40", 24),
    r"NDrs_v2": _Family("NVIDIA", "V100", 32),
    r"NDasr(_A100)?_v4": _Family("NVIDIA", "A100", 40),
    r"ND\w+_H100_v5": _Family("NVIDIA", "H100", 80),
    r"ND\w+_H200_v5": _Family("NVIDIA", "H200", 141),
    r"ND\w+_GB200_v6": _Family("NVIDIA", "GB200", 192, {128: 4}),
    r"ND\w+_GB300_v6": _Family("NVIDIA", "GB300", 288, {128: 4}),
    r"ND\w+_MI300X_v5": _Family("AMD", "MI300X", 192, {96: 8}),
    r"NG\w+_V620_v1": _Family("AMD", "V620", 32, {8: 1 / 4, 16: 1 / 2}),
    r"NM\w+_MA35D": _Family("AMD", "MA35D", None, {16: 1}, OTHER),
    r"NPs": _Family("Xilinx", "U250", 64, {10: 1, 20: 2, 40: 4}, FPGA),
    r"NV(s_v[23])?": _Family("NVIDIA", "M60", 8),
    r"NVas_v4": _Family("AMD", "MI25", 16, {4: 1 / 8, 8: 1 / 4, 16: 1 / 2}),
    r"NV\w+_A10_v5": _Family("NVIDIA", "A10", 24, {6: 1 / 6, 12: 1 / 3, 18: 1 / 2}),
    r"NV\w+_V710_v5": _Family("AMD", "V710", 24, {4: 1 / 6, 8: 1 / 3, 12: 1 / 2}),
}
_ACCELERATED = re.compile(r"Standard_(N[A-Z]+)(\d+)(.*?)(?:_Promo)?", re.IGNORECASE)


@dataclass(frozen=True)
class Size:
    """`listed` holds the zones that have it, and `usable` those that this subscription may use, NO_ZONE included."""

    offering: Offering
    listed: frozenset[str]
    usable: frozenset[str]


def size(sku: Any, region: str) -> Size | None:
    """None for what is not a virtual machine of that region."""
    if sku.resource_type.lower() != "virtualmachines" or not _names(sku.locations, region):
        return None
    here = [info for info in sku.location_info or () if _names([info.location], region)]
    listed = frozenset(zone for info in here for zone in info.zones or ())
    return Size(_offering(sku), listed, _usable(listed, sku.restrictions or (), region))


def accelerators(name: str, reported: float) -> tuple[Accelerator, ...] | None:
    """None for a size that has some, but does not say how many."""
    parts = _ACCELERATED.fullmatch(name)
    if not parts:
        return (Accelerator(GPU, math.ceil(reported)),) if reported else ()
    family = next((each for key, each in _FAMILIES.items() if re.fullmatch(key, parts[1] + parts[3], re.I)), None)
    cards = family.cards.get(int(parts[2]), reported) if family else reported
    if not cards:
        return None
    count, fraction = math.ceil(cards), min(cards, 1)
    if not family:
        return (Accelerator(FPGA if parts[1].upper() == "NP" else GPU, count, fraction=fraction),)
    memory_mib = round(family.memory_gib * 1024 * fraction) if family.memory_gib else None
    return (Accelerator(family.kind, count, family.manufacturer, family.model, fraction, memory_mib),)


def _names(locations: Any, region: str) -> bool:
    # Some regions come as WestUS3.
    return region in (location.lower() for location in locations)


def _usable(listed: frozenset[str], restrictions: Any, region: str) -> frozenset[str]:
    left = listed
    for restriction in restrictions:
        where = restriction.restriction_info
        if where and where.locations and not _names(where.locations, region):
            continue
        if restriction.type != "Zone":
            return frozenset()
        left -= set(where.zones or ())
    return left | {NO_ZONE} if left or not listed else frozenset()


def _offering(sku: Any) -> Offering:
    has = {each.name: each.value for each in sku.capabilities or ()}
    # A constrained size, such as Standard_E8-2s_v5, gives its parent's number as vCPUs.
    vcpus = has.get("vCPUsAvailable") or has.get("vCPUs")
    return Offering(
        name=sku.name,
        vcpus=int(vcpus) if vcpus else None,
        memory_mib=round(float(has["MemoryGB"]) * 1024) if "MemoryGB" in has else None,
        architecture=architecture(has["CpuArchitectureType"]) if "CpuArchitectureType" in has else None,
        accelerators=accelerators(sku.name, float(has.get("GPUs", 0))),
        spot=has["LowPriorityCapable"].lower() == "true" if "LowPriorityCapable" in has else None,
        generation=has.get("HyperVGenerations"),
    )
