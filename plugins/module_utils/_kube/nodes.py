"""Taking a Node out of its cluster, through the API alone. Each step can be repeated."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._base.errors import NotFound, Refused, Timeout
from .._base.polling import poll
from .client import Client
from .holds import Hold, hold_of
from .pods import condition

_ROLE = "node-role.kubernetes.io"
# If the server that was stopped ran K3s's controllers, another takes over only after about a minute.
DELETE_SECONDS = 180


@dataclass(frozen=True)
class Node:
    name: str
    ready: bool
    is_member: bool
    is_server: bool
    addresses: list[str]
    hold: Hold | None
    created: str


def read_nodes(client: Client) -> dict[str, Node]:
    return {node.name: node for node in map(_node, client.items("/api/v1/nodes"))}


def read_node(client: Client, name: str) -> Node | None:
    found = client.find(f"/api/v1/nodes/{name}")
    return _node(found) if found else None


def delete_node(client: Client, node: str, seconds: float = DELETE_SECONDS) -> None:
    """K3s holds a server's Node until it has removed the etcd member, so the member is gone when this returns."""
    path = f"/api/v1/nodes/{node}"

    def is_gone() -> bool:
        with suppress(NotFound):
            client.delete(path)
        return not client.exists(path)

    if not poll(is_gone, bool, seconds, 0.5):
        held = ", ".join((client.find(path) or {}).get("metadata", {}).get("finalizers", ()))
        raise Timeout(
            f"The Node {node} is still held after {seconds:g} s, by {held}. "
            "`journalctl -u k3s` on the other servers may say why. Then run again."
        )
    # Kubernetes and K3s would collect both, but up to minutes later. Until then the name could not join again.
    pods = client.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")
    paths = ["/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"]) for pod in pods]
    for each in (*paths, f"/api/v1/namespaces/kube-system/secrets/{node}.node-password.k3s"):
        try:
            client.delete(each, gracePeriodSeconds=0)
        except NotFound:
            continue
        except Refused as error:
            if error.details.get("http_status") != 403:
                raise


def _node(node: Mapping[str, Any]) -> Node:
    labels = node["metadata"].get("labels", {})
    return Node(
        node["metadata"]["name"],
        condition(node, "Ready").get("status") == "True",
        labels.get(f"{_ROLE}/etcd") == "true",
        f"{_ROLE}/control-plane" in labels or f"{_ROLE}/etcd" in labels,
        [each["address"] for each in node["status"].get("addresses", ())],
        hold_of(node),
        node["metadata"].get("creationTimestamp", ""),
    )
