"""What the extended resource that a pod asks for stands for, by discovery's rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from .._hardware.gpus import SHARED
from .._hardware.model import DiscoveredNode
from .._hardware.nodes import describe
from .._hardware.shares import card_share, share_by_name
from .._kube.node_resources import is_accelerator, is_fpga
from .model import (
    DeviceRequest,
    Workload,
)

CARD, SLICE = GPU_KINDS = ("card", "slice")


@lru_cache(maxsize=1024)
def kind_of(resource: str) -> str | None:
    """By its name alone, since a pod may wait for something that no node has. None if it is no device of ours."""
    if flavor := _bare_flavor(resource):
        return SLICE if "/" in flavor else CARD
    if "/" not in resource:
        return None
    return "fpga" if is_fpga(resource) else "accelerator" if is_accelerator(resource) else None


@lru_cache(maxsize=1024)
def _bare_flavor(resource: str) -> str | None:
    """What discovery makes of a node that has one of it, and no labels."""
    flavors = describe({"metadata": {"name": ""}, "status": {"capacity": {resource: "1"}}})["flavors"]
    return str(flavors[0]["flavor"]) if flavors else None


class Offers:
    """The same name is a card on one node, and a slice or a share of a card on another."""

    def __init__(self, nodes: Sequence[DiscoveredNode]) -> None:
        self._flavors: dict[tuple[str | None, str], set[str]] = defaultdict(set)
        self._shares: dict[tuple[str | None, str], set[float | None]] = defaultdict(set)
        for node in nodes:
            for each in node["flavors"]:
                for where in (node["name"], None):
                    self._flavors[where, each["resource"]].add(each["flavor"])
                    self._shares[where, each["resource"]].add(card_share(node, each))

    def cards(self, workload: Workload) -> float | None:
        """What it asks for. None if a name could mean devices of several sizes, or if it has a claim."""
        total = 0.0
        for each in (each for each in workload["requests"] if each["kind"] in GPU_KINDS):
            name = each["resource"]
            shares = self._shares.get((workload["node"], name)) or {share_by_name(_bare_flavor(name) or "")}
            if len(shares) > 1 or not (share := next(iter(shares))):
                return None
            total += each["count"] * share
        return None if workload["claims"] else total

    def request(self, resource: str, count: int, node: str | None) -> DeviceRequest:
        """A pod with no node yet has a flavor only if the cluster has just one under that name."""
        flavors = self._flavors.get((node, resource), ())
        flavor = next(iter(flavors)) if len(flavors) == 1 else None
        kind = kind_of(resource)
        return {
            "resource": resource,
            "count": count,
            "kind": SLICE if "/" in (flavor or "") else kind,
            "shared": (flavor or _bare_flavor(resource) or "").endswith(SHARED),
            "flavor": flavor,
        }
