"""A node's resources as numbers, and what the extended ones that are not GPUs stand for."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from .._base.errors import InvalidInput
from .._base.quantities import quantity

# InAccel names a resource VENDOR/BOARD. AMD's plugin shares its prefix with AMD's GPUs.
_FPGA = re.compile(r"fpga|xilinx|^intel/(pac|ofs)_|^bittware/|^amd\.com/(ama_|ma35|advantech_|arista_)", re.IGNORECASE)
_ACCELERATORS = (
    "aws.amazon.com/neuron",
    "cambricon.com/mlu",
    "cloud-tpus.google.com/",
    "furiosa.ai/",
    "google.com/tpu",
    "graphcore.ai/",
    "habana.ai/",
    "hailo.ai/",
    "huawei.com/Ascend",
    "npu.intel.com/",
    "qualcomm.com/qaic",
    "rebellions.ai/",
    "tenstorrent.com/",
)


@dataclass(frozen=True)
class Advertised:
    """The extended resources of a node. Both mappings have every name."""

    allocatable: Mapping[str, int]
    capacity: Mapping[str, int]

    def total(self, name: str) -> int:
        return self.capacity.get(name, 0)


@lru_cache(maxsize=4096)
def amount(text: str | None, scale: int = 1) -> int | None:
    """Rounded down, so that nothing is promised that is not there. None if it is missing or not a quantity."""
    try:
        return max(0, math.floor(quantity(str(text)) * scale))
    except InvalidInput:
        return None


def number(text: str | None) -> int | None:
    """The count in a label, which anyone may have written."""
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 16 else None


def advertised(allocatable: Mapping[str, str], capacity: Mapping[str, str]) -> Advertised:
    names = sorted(name for name in {*allocatable, *capacity} if "/" in name and "kubernetes.io/" not in name)
    usable = {name: amount(allocatable.get(name)) or 0 for name in names}
    return Advertised(usable, {name: max(usable[name], amount(capacity.get(name)) or 0) for name in names})


def is_fpga(name: str) -> bool:
    return bool(_FPGA.search(name))


def is_accelerator(name: str) -> bool:
    return name.startswith(_ACCELERATORS)
