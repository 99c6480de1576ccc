"""What a user asks of an instance type."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.quantities import mebibytes
from ..._input.fields import Fields, Rule, flag, number, whole_number
from ..._input.options import read_options
from .fields import known_architecture
from .search import Requirements

REQUIREMENTS: dict[str, Rule] = {
    "architecture": known_architecture,
    "min_vcpus": whole_number,
    "min_memory": mebibytes,
    "gpu_model": str,
    "gpu_manufacturer": str,
    "min_gpus": number,
    "min_gpu_memory": mebibytes,
    "min_fpgas": whole_number,
}
NEEDS = Fields({"instance_type": str, "zone": str, "spot": flag, "max_price": number, **REQUIREMENTS})


def requirements_from(options: Mapping[str, Any]) -> Requirements:
    return Requirements(**{name: value for name, value in read_options(NEEDS, options).items() if value is not None})
