"""Google bills a machine by its parts, and names the part only in the description of each SKU."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .types import MachineType

CURRENCY = "USD"
# The price of an hour of a part, or of a GiB of it, by the part's name and whether it is spot.
Rates = Mapping[tuple[str, bool], float]

_HOURS_IN_MONTH = 730
_PER_HOUR = {"h": 1, "GiBy.h": 1, "GBy.h": 2**30 / 10**9, "GiBy.mo": 1 / _HOURS_IN_MONTH}
_SPOT = re.compile(r"^(?:spot )?preemptible | attached to (?:spot )?preemptible vms")
_PLACE = re.compile(r" (?:running )?in .*")
# Words that Google uses for some series, regions or years and not for others.
_NOISE = {"amd", "arm", "gpu", "instance", "nvidia", "predefined", "tesla"}
_SYNONYMS = {"h100 80gb plus": "h100 80gb mega", "h100 mega 80gb": "h100 80gb mega"}

# What the SKUs call a series, by the start of a type's name, where that is not the series itself.
_SERIES = {
    "a3-megagpu-": ("a3plus",),
    "a3-ultragpu-": ("a3ultra",),
    "c2-": ("compute optimized",),
    "m1-": ("memory-optimized",),
    "m2-": ("memory-optimized", "memory optimized upgrade premium for memory-optimized"),
    "m3-": ("m3 memory-optimized",),
    "m4-ultramem-224": ("m4ultramem224",),
}
_CARDS = {
    "nvidia-tesla-a100": "a100",
    "nvidia-h100-mega-80gb": "h100 80gb mega",
    "nvidia-rtx-pro-6000": "rtx 6000 96gb",
}
# These SKUs cover the whole machine: by the card or chip, or by the type.
_ALL_IN_CARDS = {
    "nvidia-b200": "a4 b200 (1 slice)",
    "ct5lp": "tpuv5e",
    "ct5p": "tpuv5p",
    "ct6e": "tpuv6e",
    "tpu7x": "tpu7x",
}
_ALL_IN_TYPES = {
    "f1-micro": ("micro with burstable cpu", 1),
    "g1-small": ("small with 1 vcpu", 1),
    "g4-standard-6": ("1/8 vgpu no lssd", 1),
    "g4-standard-12": ("1/8 vgpu no lssd", 2),
    "g4-standard-24": ("1/8 vgpu no lssd", 4),
}
# They show two vCPUs, and are billed for this many.
_SHARED_CORES = {"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1}
# Later series have a local SSD SKU of their own.
_PLAIN_SSD_SERIES = {"a2", "a3", "c3", "c3d"}


def rates(skus: Iterable[Mapping[str, Any]], region: str) -> Rates:
    """Parts are looked up by their whole name, so custom, sole-tenant and reserved SKUs never match one."""
    found: dict[tuple[str, bool], float] = {}
    for sku in skus:
        usage = sku["category"].get("usageType")
        if usage not in ("OnDemand", "Preemptible") or region not in sku.get("serviceRegions", ()):
            continue
        text, said_spot = _SPOT.subn("", sku["description"].lower())
        part = " ".join(word for word in _PLACE.sub("", text).split() if word not in _NOISE)
        # Some spot SKUs are filed under OnDemand.
        key = _SYNONYMS.get(part, part), bool(said_spot) or usage == "Preemptible"
        if rate := _rate(sku):
            # A few regions have two SKUs for one part. The dearer one cannot understate the bill.
            found[key] = max(rate, found.get(key, 0))
    return found


def price(machine: MachineType, known: Rates, *, spot: bool) -> float | None:
    parts = _parts(machine)
    if not parts or any((part, spot) not in known for part in parts):
        return None
    return round(sum(known[part, spot] * amount for part, amount in parts.items()), 6) or None


def _rate(sku: Mapping[str, Any]) -> float | None:
    if not sku.get("pricingInfo"):
        return None
    expression = sku["pricingInfo"][-1]["pricingExpression"]
    # A first tier at 0 is a free allowance, not the price.
    for tier in expression.get("tieredRates", ()):
        money = tier["unitPrice"]
        amount = int(money.get("units", 0)) + int(money.get("nanos", 0)) / 1e9
        if amount > 0:
            return amount * _PER_HOUR.get(expression["usageUnit"], 0)
    return None


def _parts(machine: MachineType) -> Mapping[str, float] | None:
    if machine.name in _ALL_IN_TYPES:
        return dict([_ALL_IN_TYPES[machine.name]])
    if machine.cards and machine.cards.keys() <= _ALL_IN_CARDS.keys():
        return {_ALL_IN_CARDS[card]: count for card, count in machine.cards.items()}
    cores = _SHARED_CORES.get(machine.name) if machine.shared_core else machine.vcpus
    if cores is None or machine.local_ssd_gib is None:
        return None
    parts: dict[str, float] = {}
    for series in next((named for start, named in _SERIES.items() if machine.name.startswith(start)), [machine.series]):
        parts |= {f"{series} core": cores, f"{series} ram": machine.memory_mib / 1024}
    for card, count in machine.cards.items():
        parts[_CARDS.get(card, card.removeprefix("nvidia-").replace("-", " "))] = count
    if machine.local_ssd_gib:
        plain = machine.series in _PLAIN_SSD_SERIES
        parts["ssd backed local storage" if plain else f"{machine.series} local ssd"] = machine.local_ssd_gib
    return parts
