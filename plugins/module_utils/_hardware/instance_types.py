"""The NVIDIA cards of the clouds' machines. On EKS, AKS and OKE, the instance type may be all that a node says."""

from __future__ import annotations

import re
from collections.abc import Mapping

_UP_TO_8 = {"12xlarge": 4, "24xlarge": 4, "48xlarge": 8}
# By family: the product, the cards of any size, and of the sizes that have more.
_AWS: dict[str, tuple[str, int, Mapping[str, int]]] = {
    "g4dn": ("Tesla-T4", 1, {"12xlarge": 4, "metal": 8}),
    "g5": ("NVIDIA-A10G", 1, _UP_TO_8),
    "g5g": ("NVIDIA-T4G", 1, {"16xlarge": 2, "metal": 2}),
    "g6": ("NVIDIA-L4", 1, _UP_TO_8),
    "gr6": ("NVIDIA-L4", 1, {}),
    "g6e": ("NVIDIA-L40S", 1, _UP_TO_8),
    "g7e": ("NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition", 1, _UP_TO_8 | {"12xlarge": 2}),
    "p3": ("Tesla-V100-SXM2-16GB", 1, {"8xlarge": 4, "16xlarge": 8}),
    "p3dn": ("Tesla-V100-SXM2-32GB", 8, {}),
    "p4d": ("NVIDIA-A100-SXM4-40GB", 8, {}),
    "p4de": ("NVIDIA-A100-SXM4-80GB", 8, {}),
    "p5": ("NVIDIA-H100-80GB-HBM3", 1, {"48xlarge": 8}),
    "p5e": ("NVIDIA-H200", 8, {}),
    "p5en": ("NVIDIA-H200", 8, {}),
    "p6-b200": ("NVIDIA-B200", 8, {}),
}
# The GB of an L4's 24 that each size of g6f and gr6f has.
_AWS_SHARES = {"large": 3, "xlarge": 3, "2xlarge": 6, "4xlarge": 12}
# By series: the product, and the vCPUs that go with each card.
_AZURE = {
    "nc s_v3": ("Tesla-V100-PCIE-16GB", 6),
    "nc as_t4_v3": ("Tesla-T4", 16),
    "nc ads_a100_v4": ("NVIDIA-A100-80GB-PCIe", 24),
    "nc ads_h100_v5": ("NVIDIA-H100-NVL", 40),
    "nc adis_h100_v5": ("NVIDIA-H100-NVL", 40),
    "nd asr_v4": ("NVIDIA-A100-SXM4-40GB", 12),
    "nd amsr_a100_v4": ("NVIDIA-A100-SXM4-80GB", 12),
    "nd isr_h100_v5": ("NVIDIA-H100-80GB-HBM3", 12),
    "nd isr_h200_v5": ("NVIDIA-H200", 12),
}
_ORACLE = {
    "gpu3": "Tesla-V100-SXM2-16GB",
    "gpu4": "NVIDIA-A100-SXM4-40GB",
    "gpu.a10": "NVIDIA-A10",
    "gpu.a100-v2": "NVIDIA-A100-SXM4-80GB",
    "gpu.l40s": "NVIDIA-L40S",
    "gpu.h100": "NVIDIA-H100-80GB-HBM3",
    "gpu.h200": "NVIDIA-H200",
    "gpu.b200": "NVIDIA-B200",
}


def cards_of_type(instance_type: str) -> tuple[str, int] | None:
    """The product, and how many of it the machine sees."""
    name = instance_type.lower()
    family, _, size = name.partition(".")
    if family in _AWS and re.fullmatch(r"\d*x?large|metal", size):
        product, usual, larger = _AWS[family]
        return product, larger.get(size, usual)
    if family in ("g6f", "gr6f") and size in _AWS_SHARES:
        return f"NVIDIA-L4-{_AWS_SHARES[size]}Q", 1
    if match := re.fullmatch(r"standard_(n[cdv])([0-9]{1,3})(\w+)", name):
        series, vcpus = f"{match[1]} {match[3]}", int(match[2])
        if series in ("nv ads_a10_v5", "nv adms_a10_v5"):
            return f"NVIDIA-A10-{min(vcpus, 36) * 2 // 3}Q", max(vcpus // 36, 1)
        if series in _AZURE:
            return _AZURE[series][0], max(vcpus // _AZURE[series][1], 1)
    if (match := re.fullmatch(r"[vb]m\.(.+)\.([1-8])", name)) and match[1] in _ORACLE:
        return _ORACLE[match[1]], int(match[2])
    return None
