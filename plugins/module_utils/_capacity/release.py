"""A node's removal as the store sees it. `cluster` is a registered name: one that the store lacks has no grants."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from .._base.errors import TakesGrantedCapacity
from .._clusters.discovery import LIST_SECONDS, read_cluster, save_reading
from .._clusters.records import CLUSTER
from .._kube.client import Client
from .._store.backends.contract import Content
from .._store.store import Kind, Store
from .._store.wrapper import retrying
from .amounts import Amounts, excess, in_words, name_of, value_of
from .ledger import Ledger
from .records import LEDGER, ledger_body, ledger_from
from .registered_cluster import RegisteredCluster

Offers = Mapping[str, Amounts]
_OVERRIDE = "give remove_nodes_override_reason"


def check_grants(
    store: Store,
    cluster: str | None,
    nodes: Collection[str],
    override_reason: str = "",
    present: Collection[str] | None = None,
    override: str = _OVERRIDE,
) -> list[str]:
    """What `release_from_pool` would return or raise. It writes nothing."""
    return release_from_pool(store.rehearsal(), cluster, nodes, override_reason, present, override)


def release_from_pool(
    store: Store,
    cluster: str | None,
    nodes: Collection[str],
    override_reason: str = "",
    present: Collection[str] | None = None,
    override: str = _OVERRIDE,
) -> list[str]:
    """Check the grants and drop the nodes and their MIG plans in one swap. Returns those that were in the pool.

    `present` are the Nodes that the cluster has now, if known: one that has gone since discovery offers nothing.
    `override` tells the user how to go on all the same.
    """

    def attempt() -> list[str]:
        if not (cluster and store.get(CLUSTER, cluster) and (record := store.get(LEDGER, cluster))):
            return []
        offers = {
            name: had
            for name, had in RegisteredCluster(store, cluster).offers.items()
            if present is None or name in present
        }
        after = without(before := ledger_from(record), nodes)
        taken = excess(after.shortfall(offers), before.shortfall(offers))
        released = sorted(before.pool.keys() - after.pool.keys())
        if taken and not override_reason.strip():
            raise _refusal(released, after, offers, taken, override)
        kind = _noting(released, override_reason.strip()) if taken else LEDGER
        if after != before:
            store.write(kind, cluster, record, ledger_body(cluster, after))
        if planned := sorted(before.plans.keys() - after.plans.keys()):
            store.warnings.append(f"The saved MIG plans of {', '.join(planned)} go with the nodes.")
        return released

    return retrying(attempt)


def refresh(store: Store, cluster: str | None, client: Client) -> None:
    """Bring the discovered nodes up to date."""
    if cluster and store.get(CLUSTER, cluster):
        save_reading(store, cluster, read_cluster(client, LIST_SECONDS))


def without(ledger: Ledger, nodes: Collection[str]) -> Ledger:
    return replace(
        ledger,
        pool={name: had for name, had in ledger.pool.items() if name not in nodes},
        plans={name: plan for name, plan in ledger.plans.items() if name not in nodes},
    )


def _noting(nodes: Collection[str], reason: str) -> Kind:
    """The ledger, with the reason in the very event that shows the nodes leave."""

    def summary(body: Content) -> Content:
        return {**{f"node {name}": {"override_reason": reason} for name in nodes}, **(LEDGER.summary(body) or {})}

    return replace(LEDGER, summary=summary)


def _refusal(
    nodes: Collection[str], ledger: Ledger, offers: Offers, taken: Amounts, override: str
) -> TakesGrantedCapacity:
    capacity, granted = ledger.capacity(offers), ledger.granted()
    lines, details = [], []
    for key in sorted(taken):
        holders = {tenant: held[key] for tenant, held in sorted(ledger.envelopes.items()) if held.get(key)}
        who = ", ".join(f"{tenant} {in_words(key, count)}" for tenant, count in list(holders.items())[:10])
        left = capacity.get(key, 0)
        lines.append(
            f"{name_of(key)}: {in_words(key, left)} would be left, of {in_words(key, granted[key])} granted ({who})"
        )
        details.append(
            {
                "resource": name_of(key),
                "capacity": value_of(key, left),
                "granted": value_of(key, granted[key]),
                "holders": {tenant: value_of(key, count) for tenant, count in holders.items()},
            }
        )
    title = (
        f"Removing {', '.join(list(nodes)[:10])} takes capacity that tenants are entitled to. "
        f"Lower their envelopes, add nodes to the pool, or {override}."
    )
    return TakesGrantedCapacity("\n- ".join([title, *lines]), exceeded=details)
