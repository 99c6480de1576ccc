"""Registered clusters as the store keeps them.

CLUSTER is what the user said, STATUS how the last discovery went, and NODES what the last good one found.
IDENTITY is named by the UID of kube-system, and says under which name that cluster is registered.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Required, TypedDict, cast

from .._base.errors import NotFound
from .._base.names import shown, suggestion
from .._hardware.gpus import keep_unnamed
from .._hardware.model import DiscoveredNode
from .._store.backends.contract import Content
from .._store.store import Kind, Record, Store


class ClusterSettings(TypedDict, total=False):
    """The body of a CLUSTER record. A field that was never set, or was cleared, is left out."""

    cluster: Required[str]
    api_url: Required[str]
    uid: str
    ca_cert: str
    validate_certs: bool
    tls_server_name: str
    impersonate: Content
    ssh_jump: str
    private_key_secret: dict[str, str]
    private_key_file: str
    ssh_route: Content
    ssh_command: list[str]
    onboarded_on: str
    login: str
    token_expires: str
    renew_token: bool
    via_proxy: bool
    air_gapped: bool
    home: bool
    allow_repartitioning: bool
    mig_geometry: list[Content]
    extended_resources: list[str]


def settings_of(record: Record) -> ClusterSettings:
    return cast("ClusterSettings", record.body)


def _cluster_summary(body: Content) -> Content:
    fingerprint = body.get("ca_cert") and f"sha256:{hashlib.sha256(body['ca_cert'].encode()).hexdigest()[:16]}"
    return {**body, "ca_cert": fingerprint}


def _status_summary(body: Content) -> Content:
    """No times, and not the words of a failure, which hold ports and addresses that differ from try to try."""
    return {name: body.get(name) for name in ("cluster", "status", "platform", "version", "granted_from")}


def _nodes_summary(body: Content) -> Content:
    return {"cluster": body["cluster"], "nodes": len(body["nodes"]), "digest": body["digest"]}


CLUSTER = Kind("cluster", _cluster_summary)
STATUS = Kind("cluster-status", _status_summary)
NODES = Kind("cluster-nodes", _nodes_summary, large=True)
IDENTITY = Kind("cluster-identity", lambda _: None)


class NodeList:
    """Collects nodes as they stream by. Most labels are the same on many nodes, so each pair is kept once."""

    def __init__(self) -> None:
        self.nodes: list[Content] = []
        self._pairs: dict[tuple[str, str], int] = {}
        self._digest = hashlib.sha256()

    def add(self, node: DiscoveredNode) -> None:
        pairs = self._pairs
        self.nodes.append({**node, "labels": [pairs.setdefault(pair, len(pairs)) for pair in node["labels"].items()]})
        self._digest.update(json.dumps(node).encode())

    def keep_pooled_flavors(self, pool: Mapping[str, Mapping[str, int]]) -> None:
        """`pool` is the ledger's."""
        for node in self.nodes:
            names = [key.partition(":")[2] for key in pool.get(node["name"], ())]
            if keep_unnamed(cast("DiscoveredNode", node), names):
                self._digest.update(node["name"].encode())

    def body(self, cluster: str) -> Content:
        labels = [list(pair) for pair in self._pairs]
        return {"cluster": cluster, "digest": self._digest.hexdigest()[:16], "labels": labels, "nodes": self.nodes}


def stored_nodes(store: Store, cluster: str) -> list[DiscoveredNode]:
    record = store.get(NODES, cluster)
    if not record:
        return []
    pairs = record.body["labels"]
    return [node | {"labels": dict(map(pairs.__getitem__, node["labels"]))} for node in record.body["nodes"]]


def registered(store: Store, name: str) -> Record:
    record = store.get(CLUSTER, name.strip().lower())
    if not record:
        advice = suggestion(name, (each.name for each in store.items(CLUSTER)))
        raise NotFound(f"The store {store.backend.location} has no cluster {shown(name)}. {advice}")
    return record


def write_dependant(
    store: Store, kind: Kind, cluster: str, old: Record | None, body: Content, secrets: dict[str, str] | None = None
) -> bool:
    """Write a record that goes with its cluster. False if that was removed meanwhile, and so the record is too."""
    record = store.write(kind, cluster, old, body, secrets)
    if store.hold(CLUSTER, cluster):
        return True
    store.remove(kind, record)
    return False


def selected(store: Store, names: list[str] | None) -> list[Record]:
    """The clusters of those names, or all."""
    if not names:
        return store.items(CLUSTER)
    typed = dict.fromkeys(name.strip().lower() for name in names)
    # A comma at the end leaves a blank. Blanks alone are refused, and never taken for all.
    return [registered(store, name) for name in [name for name in typed if name] or typed]
