"""The cards that NVIDIA's DRA driver publishes in ResourceSlices. A Node's capacity shows nothing of them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._base.dig import dig, text_at
from .._kube.node_resources import amount
from .mig.cards import as_in_mig
from .products import as_label

DRIVER = "gpu.nvidia.com"
DRA = "dra"
# Where the GPU Operator, and NVIDIA's guide for the driver's own chart, run the driver.
DRA_LABELS = ("nvidia.com/gpu.deploy.dra-driver", "nvidia.com/dra-kubelet-plugin")


@dataclass(frozen=True)
class DraGpus:
    product: str | None
    cards: int
    memory_mib: int | None
    driver: str | None
    compute_capability: str | None
    mig_slices: dict[str, int]


def gpus_by_node(slices: Iterable[Mapping[str, Any]]) -> dict[str, DraGpus]:
    """Of a pool, only the newest generation counts, and only once all of it is there."""
    pools = defaultdict(list)
    for spec in (each["spec"] for each in slices):
        if spec["driver"] == DRIVER and spec.get("nodeName"):
            pools[spec["nodeName"], spec["pool"]["name"]].append(spec)
    devices: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for (node, _), specs in pools.items():
        generation = max(spec["pool"]["generation"] for spec in specs)
        newest = [spec for spec in specs if spec["pool"]["generation"] == generation]
        if len(newest) >= newest[0]["pool"]["resourceSliceCount"]:
            # In v1beta1, all but a device's name is under `basic`.
            devices[node] += [each | each.get("basic", {}) for spec in newest for each in spec.get("devices") or ()]
    return {node: gpus for node, own in devices.items() if (gpus := _gpus(own)).cards}


def _gpus(devices: Sequence[Mapping[str, Any]]) -> DraGpus:
    def attribute(device: Mapping[str, Any], name: str, kind: str = "string") -> str | None:
        return text_at(device, "attributes", name, kind)

    def common(name: str, kind: str = "string") -> str | None:
        values = {value for each in devices if (value := attribute(each, name, kind))}
        return values.pop() if len(values) == 1 else None

    whole = [each for each in devices if attribute(each, "type") == "gpu"]
    parts = [each for each in devices if attribute(each, "type") == "mig"]
    # A card that could be passed through is listed twice.
    passed = [] if whole else [each for each in devices if attribute(each, "type") == "vfio"]
    cards = {attribute(each, "uuid") or each["name"] for each in (*whole, *passed)}
    cards |= {parent for each in parts if (parent := attribute(each, "parentUUID"))}
    # With dynamic MIG, every slice that could be made is listed, and draws on its card's counters.
    made = (attribute(each, "profile") or "unknown" for each in parts if not each.get("consumesCounters"))
    sizes = {amount(dig(each, "capacity", "memory", "value")) for each in whole}
    memory = sizes.pop() if len(sizes) == 1 else None
    return DraGpus(
        product=as_label(common("productName") or "") or None,
        cards=len(cards),
        memory_mib=memory and memory >> 20,
        driver=common("driverVersion", "version"),
        compute_capability=".".join((common("cudaComputeCapability", "version") or "").split(".")[:2]) or None,
        mig_slices=dict(Counter(map(as_in_mig, made))),
    )
