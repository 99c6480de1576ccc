"""A run's objects on the cluster. All belong to one Job that has no pod and soon expires, unless the run renews it.

So the cluster itself removes them after a kill, or when the link to the site is lost.
"""

from __future__ import annotations

import math
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from ..._base.errors import FleetError, NotFound
from ..._kube.client import Client
from .model import Json

RUN_LABEL, PART_LABEL, NODE_LABEL = "accelfleet.io/verify", "accelfleet.io/verify-part", "accelfleet.io/verify-node"
LEASE_SECONDS = 90
_AT_ONCE, _LOG_SECONDS = 16, 10
_KINDS = {"Pod": "/api/v1", "Service": "/api/v1", "NetworkPolicy": "/apis/networking.k8s.io/v1"}
_PLURALS = {"Pod": "pods", "Service": "services", "NetworkPolicy": "networkpolicies"}

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return list(threads.map(act, items))


@dataclass(frozen=True)
class Workspace:
    client: Client
    namespace: str
    name: str
    uid: str

    def path(self, kind: str, name: str = "") -> str:
        return f"{_KINDS[kind]}/namespaces/{self.namespace}/{_PLURALS[kind]}/{name}".rstrip("/")

    def labels(self, part: str) -> dict[str, str]:
        return {RUN_LABEL: self.name, PART_LABEL: part}

    def create(self, kind: str, part: str, spec: Json, labels: Mapping[str, str] | None = None) -> Json:
        metadata = {
            "generateName": f"{self.name}-{part}-",
            "labels": {**self.labels(part), **(labels or {})},
            # A drain need not spare these pods.
            "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": self.uid}],
        }
        version = _KINDS[kind].split("/", 2)[2]
        made: Json = self.client.create(
            self.path(kind), {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
        )
        return made

    def remove(self, pod: str) -> None:
        with suppress(NotFound):
            self.client.delete(self.path("Pod", pod))

    def log(self, pod: Json) -> str:
        path = f"{self.path('Pod', pod['metadata']['name'])}/log?tailLines=1000"
        return self.client.bounded_text(path, _LOG_SECONDS, 1 << 20)

    def pods(self, parts: Iterable[str]) -> dict[str, Json]:
        chosen = f"{RUN_LABEL}={self.name},{PART_LABEL} in ({','.join(parts)})"
        return {pod["metadata"]["name"]: pod for pod in self.client.items(self.path("Pod"), labelSelector=chosen)}


def pod_spec(node: str, image: str, command: Sequence[str], **container: Any) -> dict[str, Any]:
    """It names its node, since the scheduler would make room for it by preempting pods of a lower priority."""
    unprivileged = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    main = {"name": "main", "image": image, "imagePullPolicy": "IfNotPresent", "command": [*command]}
    return {
        "nodeName": node,
        "tolerations": [{"operator": "Exists"}],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "containers": [{**main, "securityContext": unprivileged, **container}],
    }


@contextmanager
def opened(client: Client, namespace: str, lease: float = LEASE_SECONDS) -> Iterator[Workspace]:
    name, began, ended = f"accelfleet-verify-{secrets.token_hex(3)}", time.monotonic(), threading.Event()
    jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"
    spec = {
        "parallelism": 0,
        "completions": 1,
        "activeDeadlineSeconds": math.ceil(lease),
        "ttlSecondsAfterFinished": 0,
        "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "none", "image": "none"}]}},
    }
    metadata = {"name": name, "labels": {RUN_LABEL: name}}
    job = client.create(jobs, {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    space = Workspace(client, namespace, name, job["metadata"]["uid"])

    def renew() -> None:
        while not ended.wait(lease / 6):
            with suppress(FleetError):
                seconds = math.ceil(time.monotonic() - began + lease)
                client.merge_patch(f"{jobs}/{name}", {"spec": {"activeDeadlineSeconds": seconds}})

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield space
    finally:
        ended.set()
        # What fails here, the Job's end makes up for.
        with suppress(FleetError):
            for kind in _KINDS:
                client.delete(space.path(kind), labelSelector=f"{RUN_LABEL}={name}")
            client.delete(f"{jobs}/{name}", propagationPolicy="Background")
