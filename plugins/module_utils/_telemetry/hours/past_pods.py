"""Deleted pods, read from etcd's past.

A watch is served from the API server's cache, which on a busy cluster reaches back only 75 seconds. A list at an exact
version goes on to etcd, which is compacted every five minutes to what it was five minutes before.
"""

from __future__ import annotations

import time
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

from ..._base.dig import text_at
from ..._base.errors import FleetError, Timeout
from ..._capacity.cluster_state import in_parallel
from ..._kube.client import Client
from ..._kube.node_resources import number
from ..._kube.objects import Manifest
from ..._kube.pod_requests import UNFINISHED, requests_of
from ..gpu_pods import gpu_pod

PODS = "/api/v1/pods"
_PAGE_SIZE, _MOST_SECONDS = 250, 60


class Sighting(NamedTuple):
    """The pod existed at that version."""

    uid: str
    namespace: str
    name: str
    version: int


class PastPods:
    """`known` are the uids of pods that need no search, and `plain_nodes` the nodes with no GPU."""

    def __init__(self, client: Client, known: Collection[str], plain_nodes: Collection[str]) -> None:
        self._client, self._known, self._plain_nodes = client, known, plain_nodes
        self._deadline = time.monotonic() + _MOST_SECONDS

    def recover(self, since: int, keep: Callable[[Manifest], None]) -> bool:
        """Hands over the last state of each GPU pod that has gone since that version. False if etcd forgot a part.

        If it raises, what was handed over by then is right.
        """
        now = int(self._client.get(PODS, limit=1)["metadata"]["resourceVersion"])
        first = since if self._is_kept(since) else _last_where(lambda at: not self._is_kept(at), since, now) + 1
        present = {each.uid: each for each in self._present(first)}

        def follow(seen: Sighting) -> None:
            if (pod := self._at(seen, seen.version)) and gpu_pod(pod, requests_of(pod)):
                last = _last_where(lambda at: bool(self._at(seen, at)), seen.version, now + 1)
                keep(self._at(seen, last) or pod)

        in_parallel(self._client, follow, present.values())
        in_parallel(self._client, follow, [each for each in self._scheduled(first) if each.uid not in present])
        return first == since

    def _present(self, version: int) -> Iterator[Sighting]:
        read = partial(self._client.get, PODS, limit=_PAGE_SIZE, fieldSelector=UNFINISHED)
        page = read(**_exactly(version))
        while True:
            for pod in page["items"] or ():
                if (found := gpu_pod(pod, requests_of(pod))) and found.uid not in self._known:
                    yield Sighting(found.uid, found.namespace, found.name, version)
            if not (more := page["metadata"].get("continue")):
                return
            page = read(**{"continue": more})

    def _scheduled(self, since: int) -> Iterator[Sighting]:
        """Those that came later. An event outlasts its pod by an hour, and names the version that was bound."""
        for event in self._client.items("/api/v1/events", fieldSelector="involvedObject.kind=Pod,reason=Scheduled"):
            pod, node = event["involvedObject"], (text_at(event, "message") or "").rpartition(" ")[2]
            version = number(pod.get("resourceVersion")) or 0
            is_named = pod.keys() >= {"uid", "namespace", "name"}
            if version > since and is_named and pod["uid"] not in self._known and node not in self._plain_nodes:
                yield Sighting(pod["uid"], pod["namespace"], pod["name"], version)

    def _at(self, seen: Sighting, version: int) -> Manifest | None:
        pods = self._named(seen.namespace, seen.name, version)
        return next((pod for pod in pods if pod["metadata"]["uid"] == seen.uid), None)

    def _is_kept(self, version: int) -> bool:
        try:
            self._named("default", "any", version)
        except FleetError as error:
            if error.details.get("http_status") != 410:
                raise
            return False
        return True

    def _named(self, namespace: str, name: str, version: int) -> list[Manifest]:
        """For etcd, this is the read of one key."""
        if time.monotonic() > self._deadline:
            raise Timeout(f"Reading them took more than {_MOST_SECONDS} s.")
        path = f"/api/v1/namespaces/{namespace}/pods"
        return self._client.get(path, fieldSelector=f"metadata.name={name}", **_exactly(version))["items"] or []


def _exactly(version: int) -> dict[str, object]:
    return {"resourceVersion": version, "resourceVersionMatch": "Exact"}


def _last_where(holds: Callable[[int], bool], first: int, beyond: int) -> int:
    """It holds of `first`, and from some version on no longer."""
    return first + bisect_left(range(first + 1, beyond), True, key=lambda version: not holds(version))
