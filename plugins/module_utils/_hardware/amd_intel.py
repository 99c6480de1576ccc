"""A node's AMD and Intel GPUs, as their makers' device plugins and labellers show them."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._kube.node_resources import Advertised, number
from .gpus import add_flavor, no_gpus
from .model import Gpus

_AMD = "amd.com/gpu"
_AMD_PARTITION = re.compile(r"amd\.com/([a-z]px_nps\d)")
_INTEL = ("gpu.intel.com/i915", "gpu.intel.com/xe")
# One of these opens every card of the node.
_INTEL_MONITORS = tuple(f"{name}_monitoring" for name in _INTEL)
_ASSUMED_WHOLE = "No label counts the cards, so each device is taken to be a whole one."


def amd_gpus(labels: Mapping[str, str], has: Advertised) -> Gpus:
    def label(name: str) -> str:
        return labels.get(f"{_AMD}.{name}") or labels.get(f"beta.{_AMD}.{name}", "")

    seen = [name for name in has.capacity if name == _AMD or _AMD_PARTITION.fullmatch(name)]
    live = [name for name in seen if has.total(name)]
    if not (live or label("product-name") or labels.get("feature.node.kubernetes.io/amd-gpu") == "true"):
        return no_gpus(seen)
    gpus = _made_by("AMD", label("product-name"), [_AMD, *seen])
    gpus["driver"], gpus["pci_device_id"] = label("driver-version") or None, label("device-id") or None
    gpus["gpu_memory_mib"] = (number(label("vram").removesuffix("G")) or 0) * 1024 or None
    modes = {
        name: labels.get("amd.com/compute-memory-partition", "spx") if name == _AMD else name.partition("/")[2]
        for name in live
    }
    # SPX is the mode in which a card is one device.
    parts = {name: mode for name, mode in modes.items() if not mode.startswith("spx")}
    memory = gpus["gpu_memory_mib"]
    if parts:
        gpus["gpu_memory_mib"] = None
        gpus["derived"]["gpu_cards"] = gpus["derived"]["gpu_memory_mib"] = "The labels describe partitions, not cards."
    elif live:
        gpus["gpu_cards"], gpus["derived"]["gpu_cards"] = sum(map(has.total, live)), _ASSUMED_WHOLE
    for name in live:
        add_flavor(gpus, name, has, parts.get(name), False, memory if len(live) == 1 else None)
    return gpus


def intel_gpus(labels: Mapping[str, str], has: Advertised) -> Gpus:
    seen = [name for name in (*_INTEL, *_INTEL_MONITORS) if name in has.capacity]
    live = [name for name in _INTEL if has.total(name)]
    product = labels.get("gpu.intel.com/product", "")
    if not (live or product):
        return no_gpus(seen)
    gpus = _made_by("Intel", product, [*_INTEL, *_INTEL_MONITORS])
    total = sum(map(has.total, live))
    listed = labels.get("gpu.intel.com/cards", "").count("card")
    if cards := number(labels.get("gpu.intel.com/device.count")) or listed:
        gpus["gpu_cards"] = cards
        del gpus["derived"]["gpu_cards"]
        if total > cards:
            gpus["sharing"], gpus["replicas"] = "time-slicing", None if total % cards else total // cards
            gpus["derived"]["replicas"] = "The devices divided by the cards."
    elif total:
        gpus["gpu_cards"], gpus["derived"]["gpu_cards"] = total, _ASSUMED_WHOLE
    for name in live:
        add_flavor(gpus, name, has, None, bool(gpus["sharing"]))
    return gpus


def _made_by(maker: str, product: str, resources: list[str]) -> Gpus:
    gpus: Gpus = {**no_gpus(resources), "gpu_manufacturer": maker, "gpu_cards": None, "replicas": 1}
    gpus["derived"]["gpu_cards"] = "No label counts the cards, and no device is advertised."
    if product:
        gpus["gpu_model"] = f"{maker}-{product.replace('_', '-').removeprefix(f'{maker}-')}"
    else:
        gpus["derived"]["gpu_model"] = "No label names the product."
    return gpus
