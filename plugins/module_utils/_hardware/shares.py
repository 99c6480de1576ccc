"""How much of a card a device is. Every total over GPUs is in cards, so that carving or sharing one moves none."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from .gpus import SHARED
from .mig.cards import Card, card_for
from .model import DiscoveredNode, Flavor
from .products import vgpu_share

# Of every MIG card but a few small ones, which the table of cards has.
_USUAL_COMPUTE_SLICES = 7
_AMD_PARTITIONS = {"dpx": 2, "tpx": 3, "qpx": 4, "cpx": 8}


def model_of(flavor: str) -> str:
    return flavor.removesuffix(SHARED).partition("/")[0]


def profile_of(flavor: str) -> str | None:
    return flavor.removesuffix(SHARED).partition("/")[2] or None


def slice_share(profile: str, card: Card | None) -> float | None:
    """Its compute slices over the card's: 3/7 for 3g.40gb."""
    match = re.match(r"([0-9]{1,2})[cg]\.", profile)
    return min(int(match[1]) / (card.compute_slices if card else _USUAL_COMPUTE_SLICES), 1) if match else None


def replicas_of(node: DiscoveredNode, offer: Flavor) -> int | None:
    """The devices that each card or slice of this flavor is offered as."""
    if not offer["flavor"].endswith(SHARED):
        return 1
    slices = (node["mig_slices"] or {}).get(profile_of(offer["flavor"]) or "")
    return offer["total"] // slices if slices and offer["total"] >= slices else node["replicas"]


def card_share(node: DiscoveredNode, offer: Flavor) -> float | None:
    """None if the node does not say."""
    card = card_for(node["pci_device_id"] or "") or card_for(node["gpu_model"] or "")
    share = _unshared(node["gpu_model"] or "", profile_of(offer["flavor"]), card)
    replicas = replicas_of(node, offer)
    return share / replicas if share and replicas else None


def flavor_shares(nodes: Iterable[DiscoveredNode]) -> dict[str, float]:
    """Nodes may share the same card in different numbers, so this is the mean over their devices."""
    devices = defaultdict(list)
    for node in nodes:
        for offer in node["flavors"]:
            if offer["total"] and (share := card_share(node, offer)):
                devices[offer["flavor"]].append((offer["total"], share))
    return {
        flavor: sum(count * share for count, share in each) / sum(count for count, _ in each)
        for flavor, each in devices.items()
    }


def share_by_name(flavor: str) -> float | None:
    """For a flavor that no node has now. Its name does not say among how many it was shared."""
    model = model_of(flavor)
    return None if flavor.endswith(SHARED) else _unshared(model, profile_of(flavor), card_for(model))


def _unshared(model: str, profile: str | None, card: Card | None) -> float | None:
    if not profile:
        return vgpu_share(model)
    if parts := _AMD_PARTITIONS.get(profile[:3]):
        # The MI300A has six dies.
        return 1 / (min(parts, 6) if "MI300A" in model else parts)
    return slice_share(profile, card)
