"""Discovered nodes, with their cluster and whether they are in its pool."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._clusters.records import selected, stored_nodes
from .._hardware.model import DiscoveredNode
from .._store.store import Store
from .records import stored_ledger

# Each group, and the field that puts a node in it.
FIXED_GROUPS = {"gpu_nodes": "gpu_node", "managed": "managed", "mig_capable": "mig_capable"}


class ListedNode(DiscoveredNode):
    cluster: str
    managed: bool


def node_groups(node: ListedNode) -> list[str]:
    named = [f"cluster_{node['cluster']}", *([f"gpu_{node['gpu_model']}"] if node["gpu_model"] else [])]
    fixed = [group for group, field in FIXED_GROUPS.items() if node.get(field)]
    return fixed + [re.sub("[^a-z0-9]", "_", group.lower()) for group in named]


def listed_nodes(store: Store, clusters: list[str] | None) -> Iterator[ListedNode]:
    for record in selected(store, clusters):
        pool = stored_ledger(store, record.name).pool
        for node in stored_nodes(store, record.name):
            yield {"cluster": record.name, **node, "managed": node["name"] in pool}
