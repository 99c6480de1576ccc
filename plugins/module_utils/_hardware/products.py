"""NVIDIA's cards under the names that others give them, and the labels that GPU feature discovery (GFD) gives each."""

from __future__ import annotations

import re
from typing import NamedTuple


class Product(NamedTuple):
    """`memory_mib` is what the driver reports, with the card's default for ECC."""

    memory_mib: int
    compute_capability: str
    has_mig: bool = False


PRODUCTS = {
    "Tesla-P4": Product(7680, "6.1"),
    "Tesla-P100-PCIE-16GB": Product(16384, "6.0"),
    "Tesla-V100-PCIE-16GB": Product(16384, "7.0"),
    "Tesla-V100-SXM2-16GB": Product(16384, "7.0"),
    "Tesla-V100-SXM2-32GB": Product(32768, "7.0"),
    "Tesla-T4": Product(15360, "7.5"),
    "NVIDIA-T4G": Product(15360, "7.5"),
    "NVIDIA-A10": Product(23028, "8.6"),
    "NVIDIA-A10G": Product(23028, "8.6"),
    "NVIDIA-A40": Product(46068, "8.6"),
    "NVIDIA-A30": Product(24576, "8.0", True),
    "NVIDIA-A100-SXM4-40GB": Product(40960, "8.0", True),
    "NVIDIA-A100-SXM4-80GB": Product(81920, "8.0", True),
    "NVIDIA-A100-80GB-PCIe": Product(81920, "8.0", True),
    "NVIDIA-L4": Product(23034, "8.9"),
    "NVIDIA-L40": Product(46068, "8.9"),
    "NVIDIA-L40S": Product(46068, "8.9"),
    "NVIDIA-H100-80GB-HBM3": Product(81559, "9.0", True),
    "NVIDIA-H100-NVL": Product(95830, "9.0", True),
    "NVIDIA-H200": Product(143771, "9.0", True),
    "NVIDIA-B200": Product(183359, "10.0", True),
    "NVIDIA-GB200": Product(189471, "10.0", True),
}
_AWS_PRODUCTS = {
    "t4": "Tesla-T4",
    "v100 16384": "Tesla-V100-SXM2-16GB",
    "v100 32768": "Tesla-V100-SXM2-32GB",
    "a100 40960": "NVIDIA-A100-SXM4-40GB",
    "a100 81920": "NVIDIA-A100-SXM4-80GB",
    "h100": "NVIDIA-H100-80GB-HBM3",
}
_MODEL = re.compile(r"k80|m[46]0|p(?:4|40|100)|v100s?|t4g?|a\d{1,4}g?|l\d{1,2}[sd]?|g?[hb]\d{2,3}")
_VGPU = re.compile(r"(?:GRID|NVIDIA)-(.+)-(\d{1,3})[ABCQ]")
# From the lowest compute capability of each.
_FAMILIES = {(6, 0): "pascal", (7, 0): "volta", (7, 5): "turing", (8, 0): "ampere", (8, 9): "ada-lovelace"}
_FAMILIES |= {(9, 0): "hopper", (10, 0): "blackwell"}


def as_label(name: str) -> str:
    """The driver's name for a card, as GFD makes a label of it."""
    return "-".join(re.sub(r"[^A-Za-z0-9._ -]", "", name).split())


def product_of(model: str, memory_mib: str | int | None) -> str:
    """GFD's label for a card as AWS names it, in lower case."""
    product = _AWS_PRODUCTS.get(f"{model} {memory_mib}") or _AWS_PRODUCTS.get(model, f"NVIDIA-{model.upper()}")
    memory = int(memory_mib) if re.fullmatch(r"[0-9]{1,9}", str(memory_mib)) and memory_mib else 0
    if product in PRODUCTS and 0 < memory < PRODUCTS[product].memory_mib * 0.6:
        # Such a machine has a virtual GPU, which is named after its share of the card's nominal memory.
        parts = round(PRODUCTS[product].memory_mib / memory)
        return f"{product}-{max(_nominal_gib(product) // parts, 1)}Q"
    return product


def product_in(text: str) -> str | None:
    """From a name such as nvidia-tesla-t4 or A100_PCIE_80GB. Of a card with variants, it keeps what the name says."""
    words = [word for word in re.findall("[a-z0-9]+", text.lower()) if word not in ("nvidia", "tesla")]
    start = next((place for place, word in enumerate(words) if word == "rtx" or _MODEL.fullmatch(word)), None)
    if start is None:
        return None
    name = "-".join(words[start:]).upper()
    return next(
        (each for each in PRODUCTS if each.upper().partition("-")[2] == name),
        f"{'Tesla' if name[0] in 'KMPV' else 'NVIDIA'}-{name}",
    )


def vgpu_share(product: str | None) -> float | None:
    """The part of its card that a virtual GPU is: 1 for any other product, and None if the card is not known."""
    match = _VGPU.fullmatch(product or "")
    if not match:
        return 1
    whole = product_in(match[1])
    return min(int(match[2]) / _nominal_gib(whole), 1) if whole in PRODUCTS else None


def predicted_labels(product: str | None, count: int, memory_mib: int | None) -> dict[str, str]:
    """What the GPU Operator puts on a new node, but for what follows from its driver and settings."""
    gpu = {"present": "true", "count": str(count), "replicas": "1", "sharing-strategy": "none"}
    labels = {"feature.node.kubernetes.io/pci-10de.present": "true", "nvidia.com/mps.capable": "false"}
    if product:
        gpu["product"] = product
    if known := PRODUCTS.get(product or ""):
        major, minor = known.compute_capability.split(".")
        family = _FAMILIES[max(lowest for lowest in _FAMILIES if lowest <= (int(major), int(minor)))]
        gpu |= {"memory": str(known.memory_mib), "family": family, "compute.major": major, "compute.minor": minor}
        labels["nvidia.com/mig.capable"] = str(known.has_mig).lower()
    elif memory_mib:
        gpu["memory"] = str(memory_mib)
    return labels | {f"nvidia.com/gpu.{name}": value for name, value in gpu.items()}


def _nominal_gib(product: str) -> int:
    return -(-PRODUCTS[product].memory_mib // 8192) * 8
