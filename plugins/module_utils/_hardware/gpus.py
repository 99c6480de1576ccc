"""What is known of a node's GPUs, whoever made them. The fields are those of a discovered node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .._kube.node_resources import Advertised

SHARED = "-SHARED"


@dataclass
class Gpus:
    """Filled in as the evidence is read. The defaults describe a node with none."""

    gpu_model: str | None = None
    gpu_manufacturer: str | None = None
    gpu_cards: int | None = 0
    gpu_memory_mib: int | None = None
    driver: str | None = None
    pci_device_id: str | None = None
    compute_capability: str | None = None
    sharing: str | None = None
    replicas: int | None = None
    mig_capable: bool | None = False
    mig_strategy: str | None = None
    mig_config: str | None = None
    mig_state: str | None = None
    mig_slices: dict[str, int] | None = field(default_factory=dict)
    flavors: list[dict[str, Any]] = field(default_factory=list)
    gpu_resources: list[str] = field(default_factory=list)
    derived: dict[str, str] = field(default_factory=dict)

    def offer(
        self, resource: str, has: Advertised, profile: str | None, shared: bool, memory_mib: int | None = None
    ) -> None:
        product = self.gpu_model or f"{self.gpu_manufacturer}-unknown"
        self.flavors.append(
            {
                "flavor": product + (f"/{profile}" if profile else "") + (SHARED if shared else ""),
                "resource": resource,
                "allocatable": has.allocatable.get(resource, 0),
                "total": has.total(resource),
                "memory_mib": memory_mib if profile else self.gpu_memory_mib,
            }
        )


def combined(makers: Sequence[Gpus]) -> dict[str, Any]:
    """The counts cover every maker, as for a discrete card beside an integrated one. The rest describes the first."""
    found = [each for each in makers if each.gpu_manufacturer]
    flavors = [flavor for each in found for flavor in each.flavors]
    cards = [each.gpu_cards for each in found]
    derived = {name: why for each in reversed(found) for name, why in each.derived.items()}
    allocatable = sum(flavor["allocatable"] for flavor in flavors)
    if found and not allocatable:
        derived.setdefault(
            "schedulable_devices", "No device is advertised: the device plugin is missing, down or finds none healthy."
        )
    if len(found) > 1:
        others = " and ".join(str(each.gpu_manufacturer) for each in found[1:])
        derived["gpu_manufacturer"] = f"The counts and flavors also include the node's {others} GPUs."
    return {
        "gpu_node": bool(found),
        **vars(found[0] if found else Gpus()),
        "gpu_cards": None if None in cards else sum(filter(None, cards)),
        "schedulable_devices": allocatable,
        "total_devices": sum(flavor["total"] for flavor in flavors),
        "flavors": flavors,
        "gpu_resources": sorted({name for each in makers for name in each.gpu_resources}),
        "derived": derived,
    }
