"""Letting nodes into a restored cluster, and telling when they are really back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..._base.errors import NotFound
from ..._base.polling import poll
from ..._kube import verified
from ..._kube.client import Client
from ..._kube.node_metadata import not_ready_reason

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_SECRETS = "/api/v1/namespaces/kube-system/secrets"


def readmit(client: Client, nodes: Sequence[str], passwords: Iterable[str], timeout: int) -> None:
    """A node re-imaged since the backup has another password, which it may set once the old one is gone.

    The backup also says that every node is Ready, and verified. Only a Lease that a kubelet has made anew proves
    the first.
    """
    paths = [*(f"{_LEASES}/{name}" for name in nodes), *(f"{_SECRETS}/{name}.node-password.k3s" for name in passwords)]

    def delete() -> None:
        for path in paths:
            with suppress(NotFound):
                client.delete(path)
        verified.forget(client, nodes)

    poll(delete, lambda _: True, timeout)


def wait(client: Client, nodes: Sequence[str], timeout: int) -> tuple[dict[str, str], list[str]]:
    """Why each of them is not back, and the names of all Nodes."""

    def look() -> tuple[dict[str, str], list[str]]:
        alive = {lease["metadata"]["name"] for lease in client.items(_LEASES)}
        known = {node["metadata"]["name"]: node for node in client.items("/api/v1/nodes")}
        silent = dict.fromkeys({*nodes} - alive, "its kubelet has not reported since the restore")
        reasons = {name: silent.get(name) or not_ready_reason(known.get(name)) for name in nodes}
        return {name: reason for name, reason in reasons.items() if reason}, sorted(known)

    return poll(look, lambda found: not found[0], timeout)
