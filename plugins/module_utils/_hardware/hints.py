"""What others than GPU feature discovery (GFD) say of a node's NVIDIA cards: clouds, autoscalers and device plugins."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from .._kube.node_resources import amount, number
from .instance_types import cards_of_type
from .products import as_label, product_in, product_of

INSTANCE_TYPES = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
_NFD_PCI = "feature.node.kubernetes.io/pci-"
_ON_AWS = {
    "karpenter.k8s.aws/instance-gpu-": "Karpenter's labels",
    "eks.amazonaws.com/instance-gpu-": "EKS Auto Mode's labels",
}
# GKE has one variant of each of these cards, so GFD's label is certain.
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
# Labels that name the card in a way of their own, each with the one that counts the cards.
_NAMING = {
    "karpenter.azure.com/sku-gpu-name": "karpenter.azure.com/sku-gpu-count",
    "gpu.nvidia.com/model": "gpu.nvidia.com/count",
    "gpu.nvidia.com/class": "gpu.nvidia.com/count",
    "doks.digitalocean.com/gpu-model": "",
    "k8s.amazonaws.com/accelerator": "",
    "cluster-api/accelerator": "",
}
# Each plugin's annotation, and the place of the model among the fields of a card. They are separated by commas.
_REGISTERS = {"hami.io/node-nvidia-register": ("HAMi", 4), "volcano.sh/node-vgpu-register": ("Volcano", 3)}
_PRESENT = {
    "nvidia.com/gpu.present": "true",
    "accelfleet.io/gpu": "discrete",
    "kubernetes.azure.com/accelerator": "nvidia",
    "doks.digitalocean.com/gpu-brand": "nvidia",
}


@dataclass(frozen=True)
class Hint:
    """`source` completes "from ...". With `splits`, a plugin has listed every card, and may offer each many times."""

    source: str
    product: str | None = None
    cards: int | None = None
    memory_mib: int | None = None
    integrated: bool = False
    splits: bool = False


def is_jetson(labels: Mapping[str, str], kernel: str) -> bool:
    return labels.get("accelfleet.io/gpu") == "jetson" or "-tegra" in kernel


def nvidia_hint(labels: Mapping[str, str], annotations: Mapping[str, str], kernel: str) -> Hint | None:
    """None if nothing suggests an NVIDIA GPU. The best publisher names the card, and any may count."""
    if is_jetson(labels, kernel):
        return Hint("its being a Jetson, which has one GPU", "NVIDIA-Jetson", 1, integrated=True)
    hints = [*_registered(annotations), *_labelled(labels)]
    if hints:
        best, counted = hints[0], next((each for each in hints if each.cards), hints[0])
        source = " and ".join(dict.fromkeys((best.source, counted.source)))
        return replace(best, source=source, cards=counted.cards)
    if any(labels.get(key) == value for key, value in _PRESENT.items()) or pci_devices(labels, "10de"):
        return Hint("a label that only says that there is a GPU")
    return None


def pci_devices(labels: Mapping[str, str], vendor: str) -> set[str]:
    """The IDs of the vendor's displays and accelerators. By default NFD leaves the ID out, which gives ''."""
    pattern = re.compile(rf"(?:(?:03|12)\w\w_)?{vendor}(?:_([0-9a-f]{{4}}))?(?:_\w+)?\.present")
    keys = (key for key in labels if vendor in key and key.startswith(_NFD_PCI) and labels[key] == "true")
    return {match[1] or "" for key in keys if (match := pattern.fullmatch(key, len(_NFD_PCI)))}


def _labelled(labels: Mapping[str, str]) -> Iterator[Hint]:
    if (name := labels.get("cloud.google.com/gke-accelerator", "")).startswith("nvidia-"):
        yield Hint("GKE's accelerator label", _GKE_PRODUCTS.get(name, name.upper()))
    for prefix, source in _ON_AWS.items():
        if (name := labels.get(f"{prefix}name", "")) and labels.get(f"{prefix}manufacturer", "nvidia") == "nvidia":
            memory = number(labels.get(f"{prefix}memory"))
            yield Hint(source, product_of(name, memory), number(labels.get(f"{prefix}count")) or None, memory)
    if name := labels.get("aliyun.accelerator/nvidia_name", ""):
        size = amount(labels.get("aliyun.accelerator/nvidia_mem", "").removesuffix("MiB")) or None
        yield Hint("Alibaba Cloud's labels", name, number(labels.get("aliyun.accelerator/nvidia_count")) or None, size)
    if of_type := cards_of_type(next(filter(None, map(labels.get, INSTANCE_TYPES)), "")):
        yield Hint("the instance type", *of_type)
    for key, count in _NAMING.items():
        if key in labels and (product := product_in(labels[key])):
            yield Hint(f"the label {key}", product, number(labels.get(count)) or None)


def _registered(annotations: Mapping[str, str]) -> Iterator[Hint]:
    for key, (plugin, place) in _REGISTERS.items():
        if models := _models_in(annotations.get(key, ""), place):
            # The plugins put the maker before the driver's name, which may have it already.
            products = {as_label(re.sub("^NVIDIA-(?=NVIDIA|Tesla|Quadro|GRID)", "", each)) for each in models}
            product = products.pop() if len(products) == 1 else None
            yield Hint(f"{plugin}'s annotation", product or None, len(models), splits=True)


def _models_in(register: str, place: int) -> list[str]:
    """One for each card. HAMi's newer releases write JSON."""
    try:
        if register.lstrip().startswith("["):
            return [str(card["type"]) for card in json.loads(register)]
        return [card.split(",")[place] for card in register.split(":") if card.strip()]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
