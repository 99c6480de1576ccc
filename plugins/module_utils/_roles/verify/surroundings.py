"""What the cluster says of its DNS, and of the policies that could bear on the probes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._base.dig import dig
from ..._kube import pods
from ..._kube.client import Client
from ..._kube.selectors import meets
from .model import Json


@dataclass(frozen=True)
class Surroundings:
    """`dns_nodes` run a DNS pod that is ready. `policies` are others' that select the probes' pods."""

    dns_nodes: Sequence[str] = ()
    dns_trouble: str = ""
    dns_is_starting: bool = False
    policies: Sequence[str] = ()


def read(client: Client, namespace: str, labels: Mapping[str, str]) -> Surroundings:
    dns = list(client.items("/api/v1/namespaces/kube-system/pods", labelSelector="k8s-app=kube-dns"))
    ready = sorted({pod["spec"]["nodeName"] for pod in dns if pods.condition(pod, "Ready").get("status") == "True"})
    policies = client.items(f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies")
    return Surroundings(
        ready,
        "" if ready else pods.explain(client, dns[0]) if dns else "kube-system has no pod with k8s-app=kube-dns",
        not ready and any(map(_is_being_created, dns)),
        [each["metadata"]["name"] for each in policies if _selects(each["spec"].get("podSelector") or {}, labels)],
    )


def _is_being_created(pod: Json) -> bool:
    """As on a new cluster, whose nodes are still pulling the image."""
    waiting = dig(pod, "status", "containerStatuses", 0, "state", "waiting", "reason")
    is_placed = pod["spec"].get("nodeName") and dig(pod, "status", "phase") == "Pending"
    return bool(is_placed) and waiting in (None, "ContainerCreating")


def _selects(selector: Json, labels: Mapping[str, str]) -> bool:
    terms = [(key, "In", [value]) for key, value in (selector.get("matchLabels") or {}).items()]
    terms += [(it["key"], it["operator"], it.get("values") or []) for it in selector.get("matchExpressions") or ()]
    return all(meets(labels.get(term[0]), term) for term in terms)
