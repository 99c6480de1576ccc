"""What a Compute Engine machine type is made of."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...catalog.offerings import AMD64, ARM64, GPU, OTHER, Accelerator, architecture

# The API gives neither a model nor its memory, which is here in GiB.
_GPUS = {
    "nvidia-l4": ("L4", 24),
    "nvidia-tesla-a100": ("A100", 40),
    "nvidia-a100-80gb": ("A100", 80),
    "nvidia-h100-80gb": ("H100", 80),
    "nvidia-h100-mega-80gb": ("H100", 80),
    "nvidia-h200-141gb": ("H200", 141),
    "nvidia-b200": ("B200", 180),
    "nvidia-gb200": ("GB200", 186),
    "nvidia-gb300": ("GB300", 279),
    "nvidia-rtx-pro-6000": ("RTX PRO 6000", 96),
}
_TPUS = {
    "ct3": ("TPU v3", 32),
    "ct3p": ("TPU v3", 32),
    "ct4p": ("TPU v4", 32),
    "ct5l": ("TPU v5e", 16),
    "ct5lp": ("TPU v5e", 16),
    "ct5p": ("TPU v5p", 95),
    "ct6e": ("TPU v6e", 32),
    "tpu7x": ("TPU7x", 192),
}
# The API counts each of these as one whole card.
_FRACTIONS = {"g4-standard-6": 1 / 8, "g4-standard-12": 1 / 4, "g4-standard-24": 1 / 2}
_ARM_SERIES = re.compile(r"[a-z]\d+a|a4x")
_TPU_TYPE = re.compile(r"((?:ct|tpu)\d\w*)-\w+-(\d+)t\b")
_HAS_LOCAL_SSD = re.compile(r"(?!.*nolssd)(?:.*lssd|a2-ultragpu|a3-|z3-)")


@dataclass(frozen=True, slots=True)
class MachineType:
    """`cards` counts accelerators under Google's names. `local_ssd_gib` is None for disks of unknown size."""

    name: str
    vcpus: int
    memory_mib: int
    architecture: str
    shared_core: bool
    cards: Mapping[str, int]
    local_ssd_gib: int | None

    @property
    def series(self) -> str:
        return self.name.partition("-")[0]

    @property
    def fraction(self) -> float:
        return _FRACTIONS.get(self.name, 1)

    @property
    def accelerators(self) -> tuple[Accelerator, ...]:
        return tuple(_accelerator(card, count, self.fraction) for card, count in self.cards.items())


def is_current(item: Mapping[str, Any]) -> bool:
    return bool(item.get("deprecated", {}).get("state", "ACTIVE") == "ACTIVE")


def machine_type(item: Mapping[str, Any]) -> MachineType:
    name = item["name"]
    cards = {each["guestAcceleratorType"]: int(each["guestAcceleratorCount"]) for each in item.get("accelerators", ())}
    if not cards and (tpu := _TPU_TYPE.match(name)):
        cards = {tpu[1]: int(tpu[2])}
    return MachineType(
        name=name,
        vcpus=int(item["guestCpus"]),
        memory_mib=int(item["memoryMb"]),
        architecture=_architecture(name, item.get("architecture")),
        shared_core=bool(item.get("isSharedCpu")),
        cards=cards,
        local_ssd_gib=_local_ssd_gib(name, int(item.get("bundledLocalSsds", {}).get("partitionCount", 0))),
    )


def _architecture(name: str, stated: str | None) -> str:
    if stated and stated != "ARCHITECTURE_UNSPECIFIED":
        return architecture(stated)
    return ARM64 if _ARM_SERIES.fullmatch(name.partition("-")[0]) else AMD64


def _local_ssd_gib(name: str, partitions: int) -> int | None:
    if not partitions:
        return None if _HAS_LOCAL_SSD.match(name) else 0
    metal = name.endswith("-metal")
    if name.startswith("z3-"):
        return partitions * (6000 if metal else 3000)
    return partitions * (3000 if metal or name.startswith("a4x-") else 375)


def _accelerator(card: str, count: int, fraction: float) -> Accelerator:
    if card.startswith("nvidia-"):
        model, gib = _GPUS.get(card, (re.sub(r"^nvidia-(tesla-)?|-\d+gb$", "", card).upper(), 0))
        return Accelerator(GPU, count, "NVIDIA", model, fraction, round(gib * 1024 * fraction) or None)
    model, gib = _TPUS.get(card, (card, 0))
    maker = "Google" if card.startswith(("ct", "tpu")) else None
    return Accelerator(OTHER, count, maker, model, memory_mib=gib * 1024 or None)
