"""An extended resource that tenants were granted is not taken from the nodes without a reason."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._capacity.amounts import RESOURCES, key_of
from .._capacity.ledger import check_offers
from .._capacity.registered_cluster import RegisteredCluster
from .._clusters.records import CLUSTER
from .._store.store import Store
from .definitions import Definition
from .instance_types import InstanceTypes
from .node_sync import Synced
from .records import attached_to, clusters_by_id, stored_definitions

_REASON = "give the definition an override_reason with extended_resource_definition."


def check_mappings(store: Store, planned: Sequence[Definition]) -> None:
    """Those that differ from the stored ones, by each cluster's last discovery."""
    clusters, stored = clusters_by_id(store), {each.id: each for each in stored_definitions(store)}
    for each in planned:
        for cluster in () if each.override_reason or each == stored.get(each.id) else clusters.get(each.id, ()):
            remedy = f"Lower the envelopes, mend the mapping of {each.name}, or {_REASON}"
            _check(store, cluster, {each.resource: each}, remedy)


def check_attachments(store: Store, cluster: str, ids: Sequence[str]) -> None:
    """Before a cluster's definitions become `ids`."""
    record = store.get(CLUSTER, cluster)
    leaving = [each for each in attached_to(store, record) if each.id not in ids] if record else []
    successors = {each.resource: each for each in stored_definitions(store) if each.id in ids} if leaving else {}
    changes = {each.resource: successors.get(each.resource) for each in leaving}
    remedy = "Lower the envelopes first. Or map the resource to 0, with an override_reason, and sync."
    _check(store, cluster, {name: new for name, new in changes.items() if not (new and new.override_reason)}, remedy)


def check_sync(cluster: RegisteredCluster, definitions: Sequence[Definition], nodes: Sequence[Synced]) -> None:
    """By the nodes as they are: one may have changed its type since the mapping was checked."""
    guarded = [each.resource for each in definitions if not each.override_reason]
    before, after = dict(cluster.offers), dict(cluster.offers)
    for node in nodes:
        for offers, counts in ((before, node.plan.before), (after, node.plan.after)):
            ours = {
                key_of(RESOURCES, name): counts.get(name, 0) for name in guarded if name not in node.plan.left_alone
            }
            offers[node.name] = offers.get(node.name, {}) | ours
    remedy = f"Nothing was synced. Check the nodes' types, lower the envelopes, or {_REASON}"
    check_offers(cluster.name, cluster.ledger(), before, after, remedy)


def _check(store: Store, cluster_name: str, by_resource: Mapping[str, Definition | None], remedy: str) -> None:
    if not by_resource or not (ledger := (cluster := RegisteredCluster(store, cluster_name)).ledger()).envelopes:
        return
    types, after = InstanceTypes(store, cluster_name), dict(cluster.offers)
    for node in cluster.nodes:
        found = types.of({"metadata": node, "status": {"addresses": [{"address": node["internal_ip"]}]}}).name
        counts = {key_of(RESOURCES, name): new.count_for(found) if new else 0 for name, new in by_resource.items()}
        after[node["name"]] = after[node["name"]] | counts
    check_offers(cluster_name, ledger, cluster.offers, after, remedy)
