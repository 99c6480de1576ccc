"""Each namespace's CPU and memory, from metrics.k8s.io."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._base.dig import dig
from .._base.errors import FleetError, NotFound
from .._kube.client import Client, is_forbidden
from .._kube.node_resources import amount
from .statuses import NO_ANSWER, NO_METRICS_API, NO_PERMISSION, OK, lacking

_API = "/apis/metrics.k8s.io/v1beta1"
# metrics-server has no pages, so a large cluster is asked namespace by namespace.
MOST_PODS_AT_ONCE = 5_000


@dataclass(frozen=True)
class LiveUse:
    """`used` is by namespace: cpu in billionths, and memory in bytes."""

    status: str
    message: str = ""
    used: Mapping[str, Counter[str]] = field(default_factory=dict)


def read_live_use(client: Client, pods: Mapping[str, int]) -> LiveUse:
    """`pods` is how many each namespace has."""
    is_large = sum(pods.values()) > MOST_PODS_AT_ONCE
    used: dict[str, Counter[str]] = defaultdict(Counter)
    try:
        for path in [f"{_API}/namespaces/{name}/pods" for name in pods] if is_large else [f"{_API}/pods"]:
            for pod in client.items(path):
                for container in pod.get("containers") or ():
                    used[pod["metadata"]["namespace"]].update(
                        cpu=amount(dig(container, "usage", "cpu"), 10**9) or 0,
                        memory=amount(dig(container, "usage", "memory")) or 0,
                    )
    except NotFound:
        return LiveUse(NO_METRICS_API, "The cluster does not serve metrics.k8s.io. Install metrics-server.")
    except FleetError as error:
        if is_forbidden(error):
            return LiveUse(NO_PERMISSION, lacking("list pods in metrics.k8s.io", "telemetry"))
        return LiveUse(NO_ANSWER, f"metrics.k8s.io does not answer. Check metrics-server. {error}")
    return LiveUse(OK, used=used)
