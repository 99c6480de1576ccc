"""Keeping the store in step with a cluster whose nodes have restarted on another release."""

from __future__ import annotations

from ..._clusters.access import policies
from ..._clusters.discovery import LIST_SECONDS, read_cluster, save_reading
from ..._clusters.identity import name_of, read_identity
from ..._clusters.records import CLUSTER
from ..._kube.client import Client
from ..._kube.objects import Difference
from ..._resources.sync import WAIT_SECONDS, is_due, sync_cluster, without_discoveries
from ..._store.store import Store


def record(store: Store, admin: Client) -> tuple[str | None, list[Difference]]:
    """The cluster's name in the store, if it has one, and what had to be put back on it."""
    steering = policies.follow_upgrade(admin, dry=store.check_mode)
    name = name_of(store, read_identity(admin).uid) if store.exists else None
    if not name or not (cluster := store.get(CLUSTER, name)):
        return None, steering
    save_reading(store, name, read_cluster(admin, LIST_SECONDS))
    # A kubelet that starts may set the extended resources that no plugin offers to 0.
    differences = sync_cluster(store, name, admin, WAIT_SECONDS).differences if is_due(store, cluster) else []
    without_discoveries(store)
    return name, steering + differences
