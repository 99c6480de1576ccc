"""project_quota: the ledger first, then the namespace. Until that follows, the project is listed as unsynced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from .._base.errors import Conflict, FleetError
from .._capacity.gains import gains
from .._capacity.ledger import Ledger, Quota
from .._capacity.namespaces import TENANT_LABEL, caveats, objects_for
from .._capacity.registered_cluster import RegisteredCluster, needing
from .._capacity.strays import stray_warnings
from .._clusters.connect import reach
from .._clusters.discovery import CONNECTED
from .._clusters.views import cluster_view
from .._kube.client import Client
from .._kube.objects import Difference, converge, path_of
from .._registry.edit import sync_pull_secrets
from .._registry.records import REGISTRY
from .._store.store import Record, Store
from .edit import with_amounts, without_quota


def set_quota(cluster: RegisteredCluster, project: str, options: Mapping[str, Any]) -> list[Difference]:
    edit = partial(with_amounts, cluster, project=project, options=options)
    planned = cluster.planned(before := cluster.ledger(), edit)
    with reach(cluster.store, cluster.record) as client:
        found = cluster.check_owner(client)
        # What the cluster would refuse is found before the ledger changes.
        _converge(cluster, client, project, planned, dry=True)
        if project not in before.quotas:
            _check_adoption(cluster, client, project, planned.quotas[project].tenant, force=options["force"])
        # What this very task asks for is meant. What it only leaves as it is may have come back with a restore.
        _hold_revived(cluster, client, [project], [project], before, planned)
        cluster.claim(client, found)
        ledger = cluster.change_ledger(edit)
        differences = _sync(cluster, client, [project], pull_secrets_in=[project])
    short = ledger.shortfall(cluster.offers)
    cluster.store.warnings += caveats(ledger.quotas[project], ledger, short, cluster.devices(ledger))
    return differences


def remove_quota(cluster: RegisteredCluster, project: str, options: Mapping[str, Any]) -> list[Difference]:
    """It also closes a project that the cluster has and the ledger does not."""

    edit = partial(without_quota, project=project, options=options)
    planned = cluster.planned(cluster.ledger(), edit)
    if options["force"]:
        cluster.change_ledger(lambda ledger: _synced(edit(ledger), project))
        return []
    with reach(cluster.store, cluster.record) as client:
        try:
            if project not in planned.unsynced and not _tenant_on_cluster(client, project):
                return []
            cluster.check_owner(client)
            _converge(cluster, client, project, planned, dry=True)
        except FleetError as error:
            remedy = "force gives the quota back without touching the cluster."
            raise type(error)(f"{str(error).rstrip('.')}. Or: {remedy}") from None
        cluster.store.refuse_if_read_only()
        cluster.change_ledger(edit)
        return _sync(cluster, client, [project], pull_secrets_in=[project])


def _tenant_on_cluster(client: Client, project: str) -> str | None:
    """None if there is no such namespace, and empty if it is no project."""
    namespace = client.find(f"/api/v1/namespaces/{project}")
    return str(namespace["metadata"].get("labels", {}).get(TENANT_LABEL, "")) if namespace else None


def _check_adoption(cluster: RegisteredCluster, client: Client, project: str, tenant: str, *, force: bool) -> None:
    holder = _tenant_on_cluster(client, project)
    if holder and holder != tenant and not force:
        raise Conflict(f"On the cluster, {project} is a project of {holder}. Choose another name, or set force.")
    if holder is not None:
        cluster.store.warnings.append(
            f"The namespace {project} was there before. Its pods, secrets and role bindings stay, "
            "and pods that are over the new quota go on running."
        )


def sync_clusters(store: Store, clusters: Iterable[Record]) -> tuple[list[Difference], dict[str, str]]:
    """Every project and pull secret of those that are connected and ours. Returns the diff, and the failures."""
    differences, failures = [], {}
    for record in clusters:
        cluster, view = RegisteredCluster(store, record.name), cluster_view(store, record)
        ledger = cluster.ledger()
        projects = sorted({*ledger.quotas, *ledger.unsynced})
        if not ((projects or store.get(REGISTRY, record.name)) and view["status"] == CONNECTED and view["grantable"]):
            continue
        connection = reach(store, record)
        try:
            with connection as client:
                found = cluster.check_owner(client)
                _hold_revived(cluster, client, projects, None, ledger)
                cluster.claim(client, found)
                differences += _sync(cluster, client, projects, pull_secrets_in=None)
                store.warnings += stray_warnings(client, record.name, cluster.ledger())
        except FleetError as error:
            failures[record.name] = str(error)
    return differences, failures


def sync(cluster: RegisteredCluster, client: Client, projects: Iterable[str]) -> list[Difference]:
    names = list(projects)
    _hold_revived(cluster, client, names, names, cluster.ledger())
    return _sync(cluster, client, names, pull_secrets_in=names)


def _hold_revived(
    cluster: RegisteredCluster, client: Client, projects: list[str], pull_secrets_in: list[str] | None, *ledgers: Ledger
) -> None:
    """After a restore, refuse what each of the ledgers would give. The cluster tells, as the old store may be lost."""
    cluster.store.refuse_if_read_only()
    if not cluster.store.unaccepted_restore():
        return

    def given(project: str, ledger: Ledger) -> list[str]:
        objects = objects_for(project, ledger, cluster.devices(ledger)) if project in ledger.quotas else ([], [])
        return gains(*objects, lambda manifest: client.find(path_of(manifest)))

    revived = []
    with needing(cluster, "projects"):
        for project in projects:
            first, *others = (given(project, ledger) for ledger in ledgers)
            revived += [f"in {project}, {each}" for each in first if all(each in other for other in others)]
    (view := cluster.store.rehearsal()).check_mode = True
    secrets = sync_pull_secrets(RegisteredCluster(view, cluster.name), client, pull_secrets_in)
    revived += [f"{title} is written" for title, _, after in secrets if after]
    if revived:
        cluster.store.refuse_if_unaccepted("; ".join(revived))


def _sync(
    cluster: RegisteredCluster, client: Client, projects: list[str], pull_secrets_in: list[str] | None
) -> list[Difference]:
    """Without `pull_secrets_in`, those of all namespaces are mended."""
    differences, failures = [], []
    for project in projects:
        try:
            differences += _sync_one(cluster, client, project)
        except FleetError as error:
            failures.append(error)
    try:
        differences += sync_pull_secrets(cluster, client, pull_secrets_in)
    except FleetError as error:
        failures.append(error)
    if failures:
        said = " ".join(map(str, failures[:5]))
        raise type(failures[0])(f"The store has the change, but the cluster does not yet. {said} Run again to mend it.")
    return differences


def _sync_one(cluster: RegisteredCluster, client: Client, project: str) -> list[Difference]:
    """Another run may have written an older quota after ours, so this ends only when the ledger has stood still."""
    differences: list[Difference] = []
    while True:
        applied = cluster.ledger()
        differences += _converge(cluster, client, project, applied, dry=cluster.store.check_mode)
        quota = applied.quotas.get(project)

        def settle(ledger: Ledger, quota: Quota | None = quota) -> Ledger:
            return _synced(ledger, project) if ledger.quotas.get(project) == quota else ledger

        if cluster.change_ledger(settle).quotas.get(project) == quota:
            return differences


def _converge(
    cluster: RegisteredCluster, client: Client, project: str, ledger: Ledger, *, dry: bool
) -> list[Difference]:
    with needing(cluster, "projects"):
        namespace = client.find(f"/api/v1/namespaces/{project}")
        ending = bool(namespace and "deletionTimestamp" in namespace["metadata"])
        if project not in ledger.quotas and (ending or not namespace):
            return []
        if ending:
            raise Conflict(f"The namespace {project} is being deleted. Run again when it has gone.")
        return converge(client, *objects_for(project, ledger, cluster.devices(ledger)), dry)


def _synced(ledger: Ledger, project: str) -> Ledger:
    return replace(ledger, unsynced=[name for name in ledger.unsynced if name != project])
