"""The list of GPUs, and its sums. A GPU is a whole card or a MIG slice, however many pods share it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

from .._hardware.gpus import SHARED
from .._hardware.mig.cards import card_for
from .._hardware.model import DiscoveredNode
from .._hardware.nodes import describe
from .._hardware.offers import RENAMED
from .dcgm import Device
from .exporters import Answer, Exporter
from .figures import mean, total
from .model import (
    Allocation,
    Gpu,
    GpuSummary,
    NamespaceGpus,
)
from .slice_names import kubernetes_profile

IDLE_BELOW_PERCENT = 5.0
_SEARCHED: Final = ("node", "uuid", "product", "model", "flavor", "profile", "dcgm_profile")


def gpu_rows(answers: Iterable[Answer], nodes: Sequence[DiscoveredNode], idle_below: float) -> list[Gpu]:
    by_name: dict[str | None, DiscoveredNode] = {node["name"]: node for node in nodes}
    undiscovered = describe({"metadata": {"name": ""}})
    found: dict[tuple[Any, ...], Gpu] = {}
    for answer in answers:
        for device in answer.devices:
            row = _row(device, answer.exporter, by_name.get(answer.exporter.node, undiscovered), idle_below)
            key = (*_card_of(row), device.instance, device.dcgm_profile)
            # Of two exporters on one node, the one that knows more.
            found[key] = max(found.get(key, row), row, key=_knowledge)
    return sorted(found.values(), key=lambda row: (row["node"] or "", row["card"] or 0, row["instance"] or 0))


def summary_of(gpus: Sequence[Gpu] | None) -> GpuSummary:
    """`gpus` is None if nothing could be read."""
    rows = gpus or ()
    power = {_card_of(row): row["power_watts"] for row in rows}

    def known(count: int) -> int | None:
        return None if gpus is None else count

    return {
        "gpus": known(len(rows)),
        "cards": known(len(power)),
        "slices": known(sum(row["is_slice"] for row in rows)),
        "allocated": known(sum(row["allocated"] is True for row in rows)),
        "allocation_unknown": known(sum(row["allocated"] is None for row in rows)),
        "idle": known(sum(row["idle"] is True for row in rows)),
        "utilization_percent": mean(row["utilization_percent"] for row in rows),
        "vram_used_mib": total(row["vram_used_mib"] for row in rows),
        "vram_total_mib": total(row["vram_total_mib"] for row in rows),
        "power_watts": total(power.values()),
    }


def by_namespace(gpus: Iterable[Gpu]) -> list[NamespaceGpus]:
    held = defaultdict(list)
    for gpu in gpus:
        for namespace in {pod["namespace"] for pod in gpu["pods"]}:
            held[namespace].append(gpu)
    return [_of_namespace(namespace, held[namespace]) for namespace in sorted(held)]


def is_wanted(gpu: Gpu, filters: Mapping[str, Any]) -> bool:
    """The filters' texts are in lower case. Each word of `search` must be somewhere in the GPU's names."""
    pods = (f"{pod['namespace']}/{pod['pod']}" for pod in gpu["pods"])
    text = " ".join([*(gpu[name] or "" for name in _SEARCHED), *pods]).lower()
    return (
        all(word in text for word in (filters.get("search") or "").split())
        and filters.get("node") in (None, gpu["node"])
        and filters.get("namespace") in (None, *(pod["namespace"] for pod in gpu["pods"]))
        and filters.get("partitioning") in (None, "all", "slices" if gpu["is_slice"] else "whole")
        and filters.get("idle") in (None, gpu["idle"])
    )


def allocation(allocated: bool | None, busy: float | None, idle_below: float) -> Allocation:
    is_quiet = None if busy is None else busy < idle_below
    return {"allocated": allocated, "idle": False if False in (allocated, is_quiet) else allocated and is_quiet}


def _row(device: Device, exporter: Exporter, node: DiscoveredNode, idle_below: float) -> Gpu:
    # As GPU feature discovery makes a label of it.
    product = "-".join(re.sub(r"[^A-Za-z0-9._ -]", "", device.model or "").split()) or node["gpu_model"]
    card = card_for(product or "") or card_for(node["pci_device_id"] or "")
    profile = kubernetes_profile(device.dcgm_profile or "", card, node["mig_slices"] or ())
    flavor, resource = _offered_as(product, profile, node) if profile or not device.is_slice else (None, "")
    allocated = True if device.pods else None if resource.endswith(RENAMED) and not exporter.maps_renamed else False
    return {
        "node": exporter.node,
        "card": device.card,
        "uuid": device.uuid,
        "product": product,
        "model": device.model,
        "is_slice": device.is_slice,
        "instance": device.instance,
        "dcgm_profile": device.dcgm_profile,
        "profile": profile,
        "flavor": flavor,
        "shared": len(device.pods) > 1 or (flavor or "").endswith(SHARED),
        **allocation(allocated, device.use.utilization_percent, idle_below),
        "utilization_percent": device.use.utilization_percent,
        "vram_used_mib": device.use.vram_used_mib,
        "vram_total_mib": device.vram_total_mib,
        "power_watts": device.power_watts,
        "temperature_celsius": device.temperature_celsius,
        "pods": [
            {
                "namespace": namespace,
                "pod": pod,
                "utilization_percent": use.utilization_percent,
                "vram_used_mib": use.vram_used_mib,
            }
            for (namespace, pod), use in device.pods.items()
        ],
    }


def _offered_as(product: str | None, profile: str | None, node: DiscoveredNode) -> tuple[str | None, str]:
    """The flavor under which it is granted, and its resource if discovery has seen that."""
    if "gpu_model" in node["derived"]:
        product = node["gpu_model"] or "NVIDIA-unknown"
    flavor = product and product + (f"/{profile}" if profile else "")
    offers = (each for each in node["flavors"] if each["flavor"].removesuffix(SHARED) == flavor)
    return next(((each["flavor"], each["resource"]) for each in offers), (flavor, ""))


def _card_of(gpu: Gpu) -> tuple[str | None, str | int | None]:
    return gpu["node"], gpu["uuid"] or gpu["card"]


def _knowledge(gpu: Gpu) -> tuple[int, int]:
    return len(gpu["pods"]), sum(value is not None for value in gpu.values())


def _of_namespace(namespace: str, gpus: Sequence[Gpu]) -> NamespaceGpus:
    """Memory on a GPU that other namespaces use too counts only if the exporter says whose it is."""
    own: list[float | None] = []
    busy, undivided, shared = [], [], 0
    for gpu in gpus:
        pods = [pod for pod in gpu["pods"] if pod["namespace"] == namespace]
        if len(pods) == len(gpu["pods"]):
            busy.append(gpu["utilization_percent"])
            own.append(gpu["vram_used_mib"])
            continue
        shared += 1
        percent, mib = total(pod["utilization_percent"] for pod in pods), total(pod["vram_used_mib"] for pod in pods)
        busy.append(gpu["utilization_percent"] if percent is None else min(percent, 100.0))
        own.append(mib)
        undivided.append(gpu["vram_used_mib"] if mib is None else None)
    return {
        "namespace": namespace,
        "gpus": len(gpus),
        "shared_gpus": shared,
        "idle": sum(gpu["idle"] is True for gpu in gpus),
        "utilization_percent": mean(busy),
        "vram_used_mib": total(own),
        "shared_vram_used_mib": total(undivided),
    }
