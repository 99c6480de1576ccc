"""An entry of DescribeInstanceTypes as an Offering."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...catalog.offerings import FPGA, GPU, NEURON, OTHER, Accelerator, Offering, architecture

_MAKERS = {"nvidia": "NVIDIA", "amd": "AMD", "xilinx": "Xilinx", "habana": "Habana", "aws": "AWS", "annapurna": "AWS"}
_BLOCKS = (
    ("NeuronInfo", "NeuronDevices", NEURON),
    ("GpuInfo", "Gpus", GPU),
    ("FpgaInfo", "Fpgas", FPGA),
    ("InferenceAcceleratorInfo", "Accelerators", OTHER),
    ("MediaAcceleratorInfo", "Accelerators", OTHER),
)
# A botocore older than the field GpuPartitionSize drops it. The share of the card's memory says the same.
_WHOLE_CARD_MIB = {"L4": 22888}
_ACCELERATED = re.compile(r"(?:dl|f|g|gr|inf|p|trn|vt)\d")


def offering(described: Mapping[str, Any]) -> Offering:
    """Without a zone or prices."""
    return Offering(
        name=described["InstanceType"],
        vcpus=described["VCpuInfo"]["DefaultVCpus"],
        memory_mib=described["MemoryInfo"]["SizeInMiB"],
        architecture=_architecture(described["ProcessorInfo"]["SupportedArchitectures"]),
        accelerators=_accelerators(described),
        spot="spot" in described.get("SupportedUsageClasses", ()),
        burstable=described.get("BurstablePerformanceSupported") or None,
    )


def _architecture(supported: Sequence[str]) -> str:
    # x86_64_mac and arm64_mac keep their names, so that no Linux image matches them.
    return architecture(min(supported, key=lambda name: name == "i386"))


def _accelerators(described: Mapping[str, Any]) -> tuple[Accelerator, ...] | None:
    found: list[Accelerator] = []
    for block, key, kind in _BLOCKS:
        # AWS's own chips may be listed in two blocks. The first counts.
        counted = any(each.kind == NEURON for each in found)
        for device in described.get(block, {}).get(key, ()):
            accelerator = _accelerator(device, kind)
            if accelerator is None:
                return None
            if not (counted and accelerator.kind == NEURON):
                found.append(accelerator)
    # AWS describes some types, such as trn2u.48xlarge, without their chips. That is "not known", and not "none".
    return None if not found and _ACCELERATED.match(described["InstanceType"]) else tuple(found)


def _accelerator(device: Mapping[str, Any], kind: str) -> Accelerator | None:
    """None for a part of a card whose size cannot be told."""
    named = device.get("Manufacturer", "AWS" if kind == NEURON else "")
    maker = _MAKERS.get(named.lower().partition(" ")[0], named)
    if kind in (GPU, OTHER) and maker == "AWS":
        kind = NEURON
    elif kind == GPU and maker not in ("NVIDIA", "AMD"):
        kind = OTHER
    model = _model(device.get("Name", ""), maker)
    memory = device.get("MemoryInfo", {}).get("SizeInMiB")
    # A type with part of a card has Count 0.
    count = device.get("LogicalGpuCount") or device["Count"]
    fraction = device.get("GpuPartitionSize")
    if not fraction and not device.get("Count"):
        if not memory or model not in _WHOLE_CARD_MIB:
            return None
        fraction = round(memory / _WHOLE_CARD_MIB[model], 3)
    return Accelerator(kind, count or 1, maker or None, model or None, fraction or 1, memory)


def _model(name: str, maker: str) -> str:
    """AI100 for "Qualcomm AI100", and VU47P for "Virtex UltraScale+ (VU47P)"."""
    part = re.search(r"\((\w+)\)$", name)
    return part[1] if part else name.removeprefix(f"{maker} ")
