"""extended_resource_sync: the attached definitions go on the nodes, and what the nodes then offer goes in the store."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypedDict

from .._base.errors import FleetError, Refused
from .._base.names import some_of
from .._capacity.amounts import RESOURCES, key_of
from .._capacity.registered_cluster import RegisteredCluster
from .._capacity.views import shortfall_view
from .._clusters.connect import reach
from .._clusters.discovery import CONNECTED, LIST_SECONDS, read_cluster, save_reading
from .._clusters.discovery_summary import shortfall_in_words
from .._clusters.records import NODES, STATUS, registered, stored_nodes
from .._clusters.views import DiscoveredCluster, Shortfall, cluster_view
from .._kube.client import Client, is_forbidden
from .._kube.objects import Difference
from .._store.store import Record, Store
from .definitions import Definition
from .grants import check_sync
from .instance_types import InstanceTypes
from .node_sync import Synced, await_allocatable, difference, sync_nodes
from .records import ATTACHED, attached_to

# A kubelet looks at its Node every 10 s.
WAIT_SECONDS = 30
PURPOSE = "extended_resources"
_TYPES_SHOWN = 20


class SyncedNodeView(TypedDict):
    name: str
    instance_type: str | None
    instance_type_source: str | None
    resources: dict[str, int]
    removed: list[str]
    left_alone: dict[str, int]
    pending: list[str]
    changed: bool


@dataclass
class Sync:
    """`discovered` has the clusters that were discovered again, as cluster_discovery returns them."""

    nodes: list[Synced] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    discovered: list[DiscoveredCluster] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)


def is_due(store: Store, record: Record) -> bool:
    """Whether it has, or once had, a definition, and is this store's to change."""
    return ATTACHED in record.body and bool(cluster_view(store, record)["grantable"])


def sync_clusters(store: Store, records: Iterable[Record], timeout: float) -> Sync:
    total = Sync()
    for record in records:
        if is_due(store, record) and cluster_view(store, record)["status"] == CONNECTED:
            connection = reach(store, record)
            try:
                with connection as client:
                    done = sync_cluster(store, record.name, client, timeout)
            except FleetError as error:
                total.failures[record.name] = str(error)
                continue
            total.differences += [(f"{record.name} {title}", old, new) for title, old, new in done.differences]
            total.discovered += done.discovered
    return total


def sync_cluster(store: Store, name: str, client: Client, timeout: float) -> Sync:
    cluster = RegisteredCluster(store, name)
    try:
        cluster.check_owner(client)
        types = InstanceTypes(store, cluster.name)
        definitions = attached_to(store, cluster.record)
        nodes = sync_nodes(
            client, definitions, types.of, partial(check_sync, cluster, definitions), dry=store.check_mode
        )
    except Refused as error:
        if not is_forbidden(error):
            raise
        remedy = "Run onboard again" if "onboarded_on" in cluster.settings else "Add them with cluster_access"
        raise Refused(f"The login of {name} needs the purposes discovery and {PURPOSE}. {remedy}. {error}") from None
    done = Sync(nodes, [difference(node) for node in nodes if node.plan.patch])
    if not store.check_mode:
        done.nodes = await_allocatable(client, nodes, timeout)
        if done.differences or _discovery_lags(store, cluster.name, nodes):
            done.discovered.append(_discover(store, cluster.name, client))
    elif shortfall := _shortfall_after(cluster, nodes):
        store.warnings.append(f"On {cluster.name}, {shortfall_in_words(shortfall, 'would have after this sync')}")
    store.warnings += _warnings(cluster.name, done.nodes, store.check_mode)
    # A cluster that has scaled down is meant to lack the types that it can buy.
    buyable = cluster.ledger().buyable
    unbuyable = [each for each in definitions if key_of(RESOURCES, each.resource) not in buyable]
    store.warnings += _unmatched(cluster.name, unbuyable, nodes)
    return done


def node_view(node: Synced) -> SyncedNodeView:
    return {
        "name": node.name,
        "instance_type": node.type.name,
        "instance_type_source": node.type.source,
        "resources": dict(node.plan.after),
        "removed": sorted(node.plan.before.keys() - node.plan.after.keys()),
        "left_alone": dict(node.plan.left_alone),
        "pending": node.pending,
        "changed": bool(node.plan.patch),
    }


def _discovery_lags(store: Store, cluster: str, nodes: Sequence[Synced]) -> bool:
    """As it does after a kubelet was slower than the last wait."""
    offered = {node["name"]: node["resources"] for node in stored_nodes(store, cluster)}
    return any(
        offered.get(node.name, {}).get(name, 0) != node.allocatable.get(name, 0)
        for node in nodes
        for name in node.plan.after
    )


def _discover(store: Store, cluster: str, client: Client) -> DiscoveredCluster:
    save_reading(store, cluster, read_cluster(client, LIST_SECONDS))
    if shortfall := RegisteredCluster(store, cluster).shortfall():
        store.warnings.append(f"On {cluster}, {shortfall_in_words(shortfall)}")
    return {**cluster_view(store, registered(store, cluster)), "shortfall": shortfall}


def _shortfall_after(cluster: RegisteredCluster, nodes: Sequence[Synced]) -> list[Shortfall]:
    """What the pool would be short of, among the resources of which the plans take some away."""
    lowered = {name for node in nodes for name, had in node.plan.before.items() if node.plan.after.get(name, 0) < had}
    if not lowered:
        return []
    offers = dict(cluster.offers)
    for node in nodes:
        planned = dict.fromkeys(node.plan.before, 0) | dict(node.plan.after)
        offers[node.name] = offers.get(node.name, {}) | {key_of(RESOURCES, name): n for name, n in planned.items()}
    return [each for each in shortfall_view(cluster.ledger(), offers) if each["resource"] in lowered]


def without_discoveries(store: Store) -> None:
    """What discovery finds is no change that a run has made."""
    store.events = [event for event in store.events if event["kind"] not in (NODES.name, STATUS.name)]


def _warnings(cluster: str, nodes: Sequence[Synced], check_mode: bool) -> Iterator[str]:
    for name in sorted({name for node in nodes for name in node.plan.left_alone}):
        where = some_of([node.name for node in nodes if name in node.plan.left_alone])
        yield (
            f"On {cluster}, {name} is left alone on {where}: a device plugin or someone else put it there. "
            "Give the definition another resource or, if that owner is gone, remove it from the nodes' status.capacity."
        )
    if late := [node.name for node in nodes if node.pending and not (check_mode and node.plan.patch)]:
        yield (
            f"On {cluster}, pods cannot have the extended resources of {some_of(late)} yet: the kubelet has not made "
            "them allocatable. Check that it runs."
        )


def _unmatched(cluster: str, definitions: Sequence[Definition], nodes: Sequence[Synced]) -> Iterator[str]:
    """A mapping that has only zeros is meant to give nothing."""
    types = {node.type.name for node in nodes}
    for each in definitions:
        if types and any(each.counts.values()) and not any(map(each.count_for, types)):
            theirs = some_of(sorted(name or "unknown" for name in types), _TYPES_SHOWN)
            yield (
                f"On {cluster}, the definition {each.name} gives no node any {each.resource}. Its mapping has "
                f"{some_of(list(each.mapping))}, and the nodes' types are {theirs}. Mend the mapping, or detach it."
            )
