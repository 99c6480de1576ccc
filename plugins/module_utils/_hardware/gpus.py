"""What is known of a node's GPUs, whoever made them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from .._kube.node_resources import Advertised
from .model import Flavor, Gpus, NodeGpus

SHARED = "-SHARED"
UNNAMED = "NVIDIA-unknown"


def no_gpus(resources: Sequence[str] = ()) -> Gpus:
    """Also the start for a node that has some, to be filled in as the evidence is read."""
    return {
        "gpu_model": None,
        "gpu_manufacturer": None,
        "gpu_cards": 0,
        "gpu_memory_mib": None,
        "driver": None,
        "pci_device_id": None,
        "compute_capability": None,
        "sharing": None,
        "replicas": None,
        "mig_capable": False,
        "mig_strategy": None,
        "mig_config": None,
        "mig_state": None,
        "mig_slices": {},
        "flavors": [],
        "gpu_resources": list(resources),
        "offered_through": None,
        "derived": {},
    }


def add_flavor(
    gpus: Gpus, resource: str, has: Advertised, profile: str | None, shared: bool, memory_mib: int | None = None
) -> None:
    product = gpus["gpu_model"] or f"{gpus['gpu_manufacturer']}-unknown"
    gpus["flavors"].append(
        {
            "flavor": product + (f"/{profile}" if profile else "") + (SHARED if shared else ""),
            "resource": resource,
            "allocatable": has.allocatable.get(resource, 0),
            "total": has.total(resource),
            "memory_mib": memory_mib if profile else gpus["gpu_memory_mib"],
        }
    )


def keep_unnamed(gpus: Gpus, names: Collection[str]) -> bool:
    """A card that was pooled before its model was known keeps its flavor, which grants name. True if one did."""
    model = gpus["gpu_model"]
    if not model or "gpu_model" not in gpus["derived"]:
        return False

    def kept(offer: Flavor) -> Flavor:
        name = offer["flavor"].replace(model, UNNAMED, 1)
        return {**offer, "flavor": name} if name in names else offer

    flavors, gpus["flavors"] = gpus["flavors"], list(map(kept, gpus["flavors"]))
    if flavors != gpus["flavors"]:
        why = f"It was put in the pool as {UNNAMED}. Take it out and discover again, to grant it as {model}."
        gpus["derived"] = {**gpus["derived"], "flavors": why}
    return flavors != gpus["flavors"]


def combined(makers: Sequence[Gpus]) -> NodeGpus:
    """The counts cover every maker, as for a discrete card beside an integrated one. The rest describes the first."""
    found = [each for each in makers if each["gpu_manufacturer"]]
    flavors = [flavor for each in found for flavor in each["flavors"]]
    cards = [each["gpu_cards"] for each in found]
    derived = {name: why for each in reversed(found) for name, why in each["derived"].items()}
    allocatable = sum(flavor["allocatable"] for flavor in flavors)
    if found and not allocatable and not found[0].get("offered_through"):
        derived.setdefault(
            "schedulable_devices", "No device is advertised: the device plugin is missing, down or finds none healthy."
        )
    if len(found) > 1:
        others = " and ".join(str(each["gpu_manufacturer"]) for each in found[1:])
        derived["gpu_manufacturer"] = f"The counts and flavors also include the node's {others} GPUs."
    return {
        "gpu_node": bool(found),
        **(found[0] if found else no_gpus()),
        "gpu_cards": None if None in cards else sum(filter(None, cards)),
        "schedulable_devices": allocatable,
        "total_devices": sum(flavor["total"] for flavor in flavors),
        "flavors": flavors,
        "gpu_resources": sorted({name for each in makers for name in each["gpu_resources"]}),
        "derived": derived,
    }
