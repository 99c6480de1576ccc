"""What one sample learns of who has held GPUs: the pods that exist, and those deleted since the last one."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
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

_PODS = "/api/v1/pods"
_MOST_WATCHES, _WATCH_SECONDS, _MOST_BYTES = 10, 30, 128_000_000


@dataclass
class Reading:
    """`version` is where the next sample's watch starts. Unless `watched`, deleted pods are missing."""

    time: float
    version: str
    offers: NodeOffers
    pods: dict[str, GpuPod] = field(default_factory=dict)
    busy: Mapping[PodName, float | None] = field(default_factory=dict)
    watched: bool = False
    may_watch: bool = True
    _newest_listed: int = 0

    @classmethod
    def begin(cls, client: Client, nodes: Sequence[DiscoveredNode]) -> Reading | None:
        """Before the pods are listed. None if the login may not do that."""
        try:
            version = client.get(_PODS, limit=1)["metadata"]["resourceVersion"]
        except FleetError as error:
            if is_forbidden(error):
                return None
            raise
        return cls(client.server_time(), version, offers_of(nodes))

    def note(self, pod: Mapping[str, Any], requests: Mapping[str, int]) -> None:
        self._newest_listed = max(self._newest_listed, _version_of(pod))
        self._keep(gpu_pod(pod, requests))

    def note_use(self, gpus: Sequence[Gpu]) -> None:
        percents = defaultdict(list)
        for gpu in gpus:
            for pod in gpu["pods"]:
                percents[pod["namespace"], pod["pod"]].append(gpu["utilization_percent"])
        self.busy = {pod: mean(each) for pod, each in percents.items()}

    def add_deleted(self, client: Client, since: str | None) -> None:
        """The API server replays what has changed since that version, for as long as it remembers."""
        seen = number(since)
        # A version from the future is of an etcd that has been restored since.
        if seen is None or seen > (number(self.version) or 0):
            return
        try:
            for _ in range(_MOST_WATCHES):
                path = f"{_PODS}?watch=1&timeoutSeconds=1&resourceVersion={seen}"
                events = list(map(json.loads, client.bounded_text(path, _WATCH_SECONDS, _MOST_BYTES).splitlines()))
                for event in events:
                    if event["type"] == "ERROR":
                        return
                    pod, seen = event["object"], _version_of(event["object"])
                    if event["type"] == "DELETED":
                        self._keep(gpu_pod(pod, requests_of(pod), deleted=True))
                # A watch ends by the clock, perhaps before it has caught up with the list.
                self.watched = seen >= self._newest_listed
                if self.watched or not events:
                    return
        except FleetError as error:
            self.may_watch = not is_forbidden(error)
        except ValueError:
            return  # It was cut off inside an event.

    def _keep(self, pod: GpuPod | None) -> None:
        if pod and pod.node:
            self.pods[pod.uid] = pod


def _version_of(pod: Mapping[str, Any]) -> int:
    return number(pod["metadata"].get("resourceVersion")) or 0
