"""What one sample learns of who has held GPUs: the pods that exist, and those deleted since the last one."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..._base.errors import FleetError
from ..._hardware.model import DiscoveredNode
from ..._kube.client import Client, is_forbidden
from ..._kube.node_resources import number
from ..._kube.pod_requests import requests_of
from ..dcgm import PodName
from ..figures import mean
from ..gpu_pods import GpuPod, NodeOffers, gpu_pod, offers_of
from ..model import Gpu
from .past_pods import PODS, PastPods

_MOST_WATCHES, _WATCH_SECONDS, _MOST_BYTES = 10, 30, 128_000_000
_FORGOTTEN = "The cluster keeps deleted pods for five minutes. Take a sample every 3 minutes."
_MAY_NOT = "The login may not list events. Run cluster_access or onboard again, for the purpose telemetry."


@dataclass
class Reading:
    """`version` is where the next sample starts. Unless `watched`, deleted pods are missing: `loss` says why."""

    time: float
    version: str
    offers: NodeOffers
    pods: dict[str, GpuPod] = field(default_factory=dict)
    busy: Mapping[PodName, float | None] = field(default_factory=dict)
    watched: bool = False
    loss: str | None = None
    _plain_nodes: Collection[str] = ()
    _listed: set[str] = field(default_factory=set)
    _newest_listed: int = 0

    @classmethod
    def begin(cls, client: Client, nodes: Sequence[DiscoveredNode]) -> Reading | None:
        """Before the pods are listed. None if the login may not do that."""
        try:
            version = client.get(PODS, limit=1)["metadata"]["resourceVersion"]
        except FleetError as error:
            if is_forbidden(error):
                return None
            raise
        plain = {node["name"] for node in nodes if not node["flavors"] and not node["total_devices"]}
        return cls(client.server_time(), version, offers_of(nodes), _plain_nodes=plain)

    def note(self, pod: Mapping[str, Any], requests: Mapping[str, int]) -> None:
        self._listed.add(pod["metadata"]["uid"])
        self._newest_listed = max(self._newest_listed, _version_of(pod))
        self._keep(gpu_pod(pod, requests))

    def note_use(self, gpus: Sequence[Gpu]) -> None:
        percents = defaultdict(list)
        for gpu in gpus:
            for pod in gpu["pods"]:
                percents[pod["namespace"], pod["pod"]].append(gpu["utilization_percent"])
        self.busy = {pod: mean(each) for pod, each in percents.items()}

    def add_deleted(self, client: Client, since: str | None) -> None:
        """Since that version: in one watch if the API server still has them, and else one by one from etcd."""
        if (seen := number(since)) is None:
            return
        if seen > (number(self.version) or 0):
            self.loss = "The cluster has been restored from a backup since."
            return
        try:
            past = PastPods(client, self._listed, self._plain_nodes)
            self.watched = self._replay(client, seen) or past.recover(seen, self._keep_deleted)
            self.loss = None if self.watched else _FORGOTTEN
        except FleetError as error:
            is_forgotten = error.details.get("http_status") == 410
            self.loss = _MAY_NOT if is_forbidden(error) else _FORGOTTEN if is_forgotten else str(error)

    def _replay(self, client: Client, seen: int) -> bool:
        # A ValueError is of an answer that was cut off inside an event.
        with suppress(FleetError, ValueError):
            for _ in range(_MOST_WATCHES):
                path = f"{PODS}?watch=1&timeoutSeconds=1&resourceVersion={seen}"
                events = list(map(json.loads, client.bounded_text(path, _WATCH_SECONDS, _MOST_BYTES).splitlines()))
                for event in events:
                    if event["type"] == "ERROR":
                        return False
                    seen = _version_of(event["object"])
                    if event["type"] == "DELETED":
                        self._keep_deleted(event["object"])
                # A watch ends by the clock, perhaps before it has caught up with the list.
                if seen >= self._newest_listed or not events:
                    return seen >= self._newest_listed
        return False

    def _keep_deleted(self, pod: Mapping[str, Any]) -> None:
        self._keep(gpu_pod(pod, requests_of(pod), deleted=True))

    def _keep(self, pod: GpuPod | None) -> None:
        if pod and pod.node:
            self.pods[pod.uid] = pod


def _version_of(pod: Mapping[str, Any]) -> int:
    return number(pod["metadata"].get("resourceVersion")) or 0
