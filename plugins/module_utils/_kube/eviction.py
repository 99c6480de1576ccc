"""The pods on a node as a drain sees them, and evicting them within their disruption budgets."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._base.errors import FleetError, NodeBusy, NotFound
from .client import Client
from .pod_requests import UNFINISHED

_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Resident:
    """`owner` is the kind of its controller. `local_data` is an emptyDir on disk, which goes with the pod."""

    namespace: str
    name: str
    uid: str
    node: str
    owner: str | None
    is_mirror: bool
    has_claims: bool
    local_data: bool

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_evictable(self) -> bool:
        return not self.is_mirror and self.owner != "DaemonSet"

    @property
    def is_stateful(self) -> bool:
        return self.owner == "StatefulSet" or self.has_claims or self.local_data


def running_pods(client: Client, node: str | None = None) -> Iterator[dict[str, Any]]:
    """Those that are bound and not finished, on one node or on all."""
    where = f"spec.nodeName={node}" if node else "spec.nodeName!="
    return client.items("/api/v1/pods", fieldSelector=f"{where},{UNFINISHED}")


def resident(pod: Mapping[str, Any]) -> Resident:
    metadata, volumes = pod["metadata"], pod["spec"].get("volumes", ())
    return Resident(
        metadata["namespace"],
        metadata["name"],
        metadata.get("uid", ""),
        pod["spec"].get("nodeName", ""),
        next((owner["kind"] for owner in metadata.get("ownerReferences", ()) if owner.get("controller")), None),
        "kubernetes.io/config.mirror" in metadata.get("annotations", {}),
        any("persistentVolumeClaim" in volume for volume in volumes),
        any("emptyDir" in volume and volume["emptyDir"].get("medium") != "Memory" for volume in volumes),
    )


def drain_command(node: str, pods: Sequence[Resident]) -> str:
    force = " --force" if any(not pod.owner for pod in pods if pod.is_evictable) else ""
    return f"kubectl drain {node} --ignore-daemonsets --delete-emptydir-data{force}"


def lost_by_eviction(pods: Sequence[Resident]) -> list[str]:
    return [
        f"{pod} ({'has data in an emptyDir' if pod.owner else 'has no controller to start it again'})"
        for pod in pods
        if pod.is_evictable and (not pod.owner or pod.local_data)
    ]


def drain(client: Client, node: str, seconds: float) -> list[str]:
    """Returns the pods that it evicted, once they are gone. The node must be cordoned."""
    deadline, pause = time.monotonic() + seconds, 0.2
    evicted: dict[str, str] = {}
    while left := [pod for pod in map(resident, running_pods(client, node)) if pod.is_evictable]:
        refusals = {}
        for pod in (pod for pod in left if pod.uid not in evicted):
            if refusal := _evict(client, pod):
                refusals[pod] = refusal
            else:
                evicted[pod.uid] = str(pod)
            if refusal and time.monotonic() > deadline:
                break
        if time.monotonic() > deadline:
            why = [f"{pod}: {refusals.get(pod, 'it has not ended yet')}" for pod in left[:_NAMES_SHOWN]]
            title = f"{node} was not drained within {seconds:g} s. Make room for these pods elsewhere, or wait longer:"
            raise NodeBusy("\n- ".join([title, *why]), evicted=sorted(evicted.values()))
        time.sleep(pause := min(pause * 1.5, 5))
    return sorted(evicted.values())


def _evict(client: Client, pod: Resident) -> str | None:
    """Why not, if a disruption budget forbids it for now."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
    try:
        client.create(
            f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction",
            # A StatefulSet's next pod has the same name.
            {**eviction, "deleteOptions": {"preconditions": {"uid": pod.uid}}},
        )
    except NotFound:
        return None
    except FleetError as error:
        if error.details.get("http_status") not in (409, 429):
            raise
        return str(error).rpartition(": ")[2]
    return None
