"""The cluster against the store, as capacity_info and the report show it."""

from __future__ import annotations

from ..._capacity.amounts import of_node
from ..._capacity.devices import Devices
from ..._capacity.ledger import Ledger
from ..._capacity.registered_cluster import RegisteredCluster
from ..._capacity.views import shortfall_view
from ..._clusters.survey import current_nodes
from ..._clusters.views import Shortfall
from ..._kube.client import Client
from ..collect import check_identity, look_at, read_telemetry
from ..model import Status, Telemetry
from ..statuses import OK, PARTIAL
from .comparison import Comparison, Drift, compare
from .tally import Tally, Violation
from .use import PoolUse, Use


class TenantUse(Use):
    tenant: str


class ProjectUse(TenantUse):
    project: str
    synced: bool | None
    enforced: bool | None
    other_bindings: list[str] | None


class LiveGrants(Status, Use):
    tenants: list[TenantUse]
    projects: list[ProjectUse]
    card_shares: dict[str, float | None]
    violations: list[Violation] | None
    outside_projects: list[Violation] | None
    drift: list[Drift] | None
    caveats: list[str]
    shortfall: list[Shortfall]


def look_at_grants(cluster: RegisteredCluster, ledger: Ledger) -> LiveGrants:
    def read(client: Client) -> LiveGrants:
        check_identity(client, cluster.settings.get("uid"))
        nodes = current_nodes(client, cluster.nodes)
        present = {node["name"] for node in nodes}
        comparison = compare(client, ledger, cluster.devices(ledger), present, is_onboarded=cluster.is_onboarded)
        tally = Tally(ledger, Devices(cluster.name, nodes, ledger.pool), comparison.default_class)
        return live_grants(comparison, tally, read_telemetry(client, nodes, note=tally.note))

    return look_at(cluster.store, cluster.record, read)


def live_grants(comparison: Comparison, tally: Tally, telemetry: Telemetry) -> LiveGrants:
    """`tally` has seen the pods that `telemetry` was made from."""
    ledger, has_pods = tally.ledger, telemetry["exporters"] is not None
    use = PoolUse(tally, telemetry["gpus"] if has_pods else None)
    message = " ".join(filter(None, (comparison.gap, None if has_pods else telemetry["message"])))
    pool = use.of_pool()
    projects: list[ProjectUse] = [
        {
            "project": name,
            "tenant": quota.tenant,
            "synced": comparison.synced.get(name),
            "enforced": comparison.enforced.get(name),
            "other_bindings": comparison.other_bindings.get(name),
            **use.of_project(name),
        }
        for name, quota in sorted(ledger.quotas.items())
    ]
    return {
        "status": PARTIAL if message else OK,
        "message": message,
        **pool,
        "tenants": [{"tenant": name, **use.of_tenant(name)} for name in sorted(ledger.envelopes)],
        "projects": projects,
        "card_shares": {flavor: use.share_of(flavor) for each in (pool, *projects) for flavor in each["granted"]},
        "violations": tally.violations() if has_pods else None,
        "outside_projects": tally.outside_projects() if has_pods else None,
        "drift": None if comparison.drift is None else list(comparison.drift),
        "caveats": list(comparison.caveats),
        "shortfall": shortfall_view(ledger, {node["name"]: of_node(node) for node in tally.devices.nodes}),
    }
