"""How a node gets its certificates. As in K3s, a refusal is retried for ever."""

from http import HTTPStatus
from pathlib import Path

from .files import lasting_password
from .journal import log
from .peer import Peer, Refused

NODE_PASSWORD = Path("/etc/rancher/node/password")
NOT_READY = "Waiting to retrieve agent configuration; server is not ready"


def try_join(urls, token, name, address):
    """The node's files and the cluster's settings from the first server that answers, or None after logging why not."""
    node = {"name": name, "address": address, "node_password": lasting_password(NODE_PASSWORD)}
    for url in urls:
        try:
            return Peer(url, token).ask("/v1-k3s/join", **node)
        except Refused as refusal:
            log("error", _explain(url, refusal))
    return None


def _explain(url, refusal):
    if refusal.status is None:
        return f"Failed to validate connection to cluster at {url}: {refusal}"
    if refusal.status == HTTPStatus.FORBIDDEN:
        return (
            f"{NOT_READY}: Node password rejected, duplicate hostname or contents of '{NODE_PASSWORD}' "
            "may not match server node-passwd entry"
        )
    return f"{NOT_READY}: failed to retrieve configuration from server: {refusal}"
