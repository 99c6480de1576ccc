"""What keeps a node from being given back: the drain rule, for a drain that nobody asked for."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .._kube.eviction import PodOnNode
from .._kube.losses import EMPTY_DIR, HOST_PATH, LOCAL_VOLUME, Drain, LocalVolume, losses, pod_losses
from .._kube.node_resources import is_accelerator, is_fpga
from .model import Why

LOCAL_DATA = "local_data"
VOLUMES_UNKNOWN = Why(
    "volumes_unknown",
    "The login may not list persistentvolumes, so its data is unknown. "
    "Run onboard or cluster_access again, which adds that right to the purpose autoscale.",
)
_CODES = dict.fromkeys((EMPTY_DIR, HOST_PATH, LOCAL_VOLUME), LOCAL_DATA)
_GPUS = ("nvidia.com/", "amd.com/", "gpu.intel.com/")
_DRAIN = Drain(
    for_good=True,
    automatic=True,
    is_accelerator=lambda name: name.startswith(_GPUS) or is_accelerator(name) or is_fpga(name),
)


def kept_by_pod(pod: PodOnNode) -> Why | None:
    """The reason lacks the pod's name, so that pods which are alike can share it."""
    return next((Why(_CODES.get(loss.cause, loss.cause), loss.reason) for loss in pod_losses(_DRAIN, pod)), None)


def kept_by_volumes(node: str, volumes: Iterable[LocalVolume] | None, leaving: Collection[str] = ()) -> Why | None:
    """`volumes` is None if they could not be read. `leaving` are other nodes that go."""
    if volumes is None:
        return VOLUMES_UNKNOWN
    if not (lost := losses(_DRAIN, node, (), volumes, leaving=leaving)):
        return None
    more = f", nor can {len(lost) - 1} more" if len(lost) > 1 else ""
    return Why(LOCAL_DATA, f"It has local data: {lost[0]}{more}.")
