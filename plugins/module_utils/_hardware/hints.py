"""What clouds, node feature discovery (NFD) and onboarding say of a node's hardware, for lack of NVIDIA's labels."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .._kube.node_resources import number

_NFD_PCI = "feature.node.kubernetes.io/pci-"
_KARPENTER = "karpenter.k8s.aws/instance-gpu-"
# Each cloud has one variant of these cards, so the label of GPU feature discovery is certain.
_GKE_PRODUCTS = {
    "nvidia-tesla-p4": "Tesla-P4",
    "nvidia-tesla-p100": "Tesla-P100-PCIE-16GB",
    "nvidia-tesla-v100": "Tesla-V100-SXM2-16GB",
    "nvidia-tesla-t4": "Tesla-T4",
    "nvidia-tesla-a100": "NVIDIA-A100-SXM4-40GB",
    "nvidia-a100-80gb": "NVIDIA-A100-SXM4-80GB",
    "nvidia-h100-80gb": "NVIDIA-H100-80GB-HBM3",
    "nvidia-h100-mega-80gb": "NVIDIA-H100-80GB-HBM3",
    "nvidia-h200-141gb": "NVIDIA-H200",
    "nvidia-rtx-pro-6000": "NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition",
}
_AWS_PRODUCTS = {
    "t4": "Tesla-T4",
    "v100 16384": "Tesla-V100-SXM2-16GB",
    "v100 32768": "Tesla-V100-SXM2-32GB",
    "a100 40960": "NVIDIA-A100-SXM4-40GB",
    "a100 81920": "NVIDIA-A100-SXM4-80GB",
    "h100": "NVIDIA-H100-80GB-HBM3",
}
_PRESENT = {
    "nvidia.com/gpu.present": "true",
    "accelfleet.io/gpu": "discrete",
    "kubernetes.azure.com/accelerator": "nvidia",
}


@dataclass(frozen=True)
class Hint:
    """`source` completes "from ..."."""

    source: str
    product: str | None = None
    cards: int | None = None
    memory_mib: int | None = None
    integrated: bool = False


def nvidia_hint(labels: Mapping[str, str], kernel: str) -> Hint | None:
    """None if nothing suggests an NVIDIA GPU."""
    if labels.get("accelfleet.io/gpu") == "jetson" or "-tegra" in kernel:
        return Hint("its being a Jetson, which has one GPU", "NVIDIA-Jetson", 1, integrated=True)
    if (name := labels.get("cloud.google.com/gke-accelerator", "")).startswith("nvidia-"):
        return Hint("GKE's accelerator label", _GKE_PRODUCTS.get(name, name.upper()))
    name = labels.get(f"{_KARPENTER}name", "")
    if name and labels.get(f"{_KARPENTER}manufacturer", "nvidia") == "nvidia":
        memory = labels.get(f"{_KARPENTER}memory")
        product = product_of(name, memory)
        return Hint("Karpenter's labels", product, number(labels.get(f"{_KARPENTER}count")) or None, number(memory))
    if any(labels.get(key) == value for key, value in _PRESENT.items()) or pci_devices(labels, "10de"):
        return Hint("a label that only says that there is a GPU")
    return None


def product_of(model: str, memory_mib: str | int | None) -> str:
    """The label of GPU feature discovery for a card as AWS names it, in lower case."""
    return _AWS_PRODUCTS.get(f"{model} {memory_mib}") or _AWS_PRODUCTS.get(model, f"NVIDIA-{model.upper()}")


def pci_devices(labels: Mapping[str, str], vendor: str) -> set[str]:
    """The IDs of the vendor's displays and accelerators. By default NFD leaves the ID out, which gives ''."""
    pattern = re.compile(rf"(?:(?:03|12)\w\w_)?{vendor}(?:_([0-9a-f]{{4}}))?(?:_\w+)?\.present")
    keys = (key for key in labels if vendor in key and key.startswith(_NFD_PCI) and labels[key] == "true")
    return {match[1] or "" for key in keys if (match := pattern.fullmatch(key, len(_NFD_PCI)))}
