"""Changing grants: what the cluster would refuse is found first, then the ledger is written, then the cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from .._base.errors import Conflict, FleetError, InvalidInput, NotFound, Refused
from .._base.names import some_of, suggestion
from .._capacity.caveats import cluster_caveats, project_caveats, runtime_caveats
from .._capacity.cluster_state import ClusterState, in_parallel
from .._capacity.drift import shared_changes
from .._capacity.ledger import Ledger, only_takes_away
from .._capacity.pod_security import PRIVILEGED
from .._capacity.priority_classes import outranks_borrowers
from .._capacity.registered_cluster import RegisteredCluster, needing
from .._clusters.connect import reach
from .._kube.client import Client, is_forbidden
from .._kube.objects import Difference
from .._kube.tenancy import BORROWERS_PRIORITY, POD_SECURITY_LABEL, PROJECT_LABEL, TENANT_LABEL
from . import notices
from .edit import with_amounts, with_project, without_quota
from .pods import read_pods
from .sync import Sync, lacks_rights, refuse_if_ending
from .writing import rehearse

Edit = Callable[[Ledger], Ledger]


@dataclass
class Applied:
    """`holds` and `steers` are what the cluster does for enforced projects. Each is None if it was not read."""

    differences: list[Difference] = field(default_factory=list)
    pods: list[notices.PodNotice] | None = None
    holds: bool | None = None
    steers: bool | None = None


def set_quota(cluster: RegisteredCluster, project: str, options: Mapping[str, Any]) -> Applied:
    edit = partial(with_project, cluster, project=project, options=options)
    return apply_grants(cluster, edit, [project], force=options["force"])


def set_amounts(cluster: RegisteredCluster, quotas: Mapping[str, Mapping[str, Any]]) -> Applied:
    """As project_quota would for each, but a project of an earlier release stays as enforced as it is."""

    def edit(ledger: Ledger) -> Ledger:
        for project, options in quotas.items():
            ledger = with_amounts(cluster, ledger, project, options)
        return ledger

    return apply_grants(cluster, edit, quotas)


def remove_quota(cluster: RegisteredCluster, project: str, options: Mapping[str, Any]) -> Applied:
    """It also closes a project that the cluster has and the ledger does not."""
    edit = partial(without_quota, project=project, options=options)
    planned = cluster.planned(before := cluster.ledger(), edit)
    if options["force"]:
        cluster.change_ledger(lambda now: replace(edit(now), unsynced=[it for it in now.unsynced if it != project]))
        if project in before.quotas:
            cluster.store.warnings.append(
                f"{cluster.name} was not touched: {project} keeps its members, its pods and its limits there, while "
                "its share can be granted again. If the cluster is still this store's, run this task without force."
            )
        return Applied()
    connection = reach(cluster.store, cluster.record)
    try:
        with connection as client:
            namespace = client.find(f"/api/v1/namespaces/{project}") or {"metadata": {}}
            if project not in planned.unsynced and TENANT_LABEL not in namespace["metadata"].get("labels", {}):
                return Applied()
            return _apply(cluster, client, edit, [project], force=False)
    except FleetError as error:
        if cluster.ledger() != before:
            raise
        remedy = "force gives the quota back without touching the cluster."
        raise type(error)(f"{str(error).rstrip('.')}. Or: {remedy}") from None


def apply_grants(cluster: RegisteredCluster, edit: Edit, projects: Collection[str], *, force: bool = False) -> Applied:
    """Judges and writes what `edit` makes of the ledger, and syncs `projects` with all others that it changes.

    `edit` is called several times. `force` takes a namespace that is another tenant's project on the cluster.
    """
    cluster.planned(cluster.ledger(), edit)
    with reach(cluster.store, cluster.record) as client:
        return _apply(cluster, client, edit, projects, force=force)


def rehearse_grants(run: Sync, ledger: Ledger, projects: Collection[str], state: ClusterState) -> None:
    """Raises what the cluster would refuse of the projects' own objects."""
    changes = run.changes(projects, ledger, state)

    def check(project: str) -> None:
        refuse_if_ending(project, ledger, state)
        rehearse(run.client, changes[project], is_project=bool(state.setting(project).label(PROJECT_LABEL)))

    with needing(run.cluster, "projects"):
        in_parallel(run.client, check, projects)


def rehearse_enforcement(run: Sync, ledger: Ledger, state: ClusterState) -> None:
    """Raises unless the login can put in place all that enforced projects share."""
    if state.denied:
        raise lacks_rights(run.cluster.name, state.denied)
    if not (found := state.enforcement):
        return
    # One of each kind tells.
    changes = {it.subject["kind"]: it for it in shared_changes(ledger, run.cluster.devices(ledger), found)}
    try:
        rehearse(run.client, changes.values())
    except Refused as error:
        raise lacks_rights(run.cluster.name, error) if is_forbidden(error) else error from None
    Sync(run.cluster, run.client).install_policies(found, dry=True)


def _apply(
    cluster: RegisteredCluster, client: Client, edit: Edit, projects: Collection[str], *, force: bool
) -> Applied:
    before, edit = cluster.ledger(), partial(_marking, edit)
    planned = cluster.planned(before, edit)
    changed = (
        name for name in {*before.quotas, *planned.quotas} if before.quotas.get(name) != planned.quotas.get(name)
    )
    names = sorted({*projects, *changed, *(set(planned.unsynced) - set(before.unsynced))})
    identity = cluster.check_owner(client)
    is_removal = bool(names) and planned.quotas.keys().isdisjoint(names) and planned.pool.keys() <= before.pool.keys()
    run = Sync(cluster, client, revoking=is_removal or only_takes_away(before, planned))
    state = run.read(names, planned)
    try:
        rehearse_enforcement(run, planned, state)
    except Refused as error:
        if not run.revoking:
            raise
        cluster.store.warnings.append(str(error))
        planned = cluster.planned(before, edit := partial(_enforcing_no_more, edit))
    rehearse_grants(run, planned, names, state)
    _check_classes(cluster.name, before, planned, state)
    _check_adoptions(cluster, before, planned, state, force=force)
    run.hold_revived(state, names, names, planned)
    # A revocation needs no mark on the cluster.
    if not is_removal:
        cluster.claim(client, identity)
    ledger = cluster.change_ledger(edit)
    cluster.store.warnings += notices.binding_warnings(before, ledger, set(names) - ledger.quotas.keys(), state)
    cluster.store.warnings += notices.default_warnings(before, ledger, cluster.devices(ledger))
    run.carry_out(names, names, state if ledger == before or cluster.store.check_mode else None)
    return _outcome(run, ledger, names, state)


def _marking(edit: Edit, ledger: Ledger) -> Ledger:
    """The pool's nodes are part of what an enforced project has on the cluster."""
    after = edit(ledger)
    if after.pool.keys() == ledger.pool.keys():
        return after
    return after.with_enforced_unsynced()


def _enforcing_no_more(edit: Edit, ledger: Ledger) -> Ledger:
    after = edit(ledger)
    quotas = {name: replace(it, enforced=ledger.quotas.get(name, it).enforced) for name, it in after.quotas.items()}
    return replace(after, quotas=quotas)


def _check_classes(cluster: str, before: Ledger, after: Ledger, state: ClusterState) -> None:
    classes = state.enforcement.classes if state.enforcement else None
    for project, quota in after.quotas.items():
        had = before.quotas[project].priority_classes if project in before.quotas else ()
        for name in quota.priority_classes:
            if classes is None or name in had:
                continue
            said = f"The priority_classes of {project} has {name}, which"
            if name not in classes:
                raise NotFound(f"{said} {cluster} does not have. {suggestion(name, classes)}")
            if not outranks_borrowers(classes[name]):
                raise InvalidInput(
                    f"{said} could take no card back from a borrower. Grant a class above {BORROWERS_PRIORITY:,}."
                )


def _check_adoptions(
    cluster: RegisteredCluster, before: Ledger, after: Ledger, state: ClusterState, *, force: bool
) -> None:
    adopted = sorted((after.quotas.keys() - before.quotas.keys()) & state.namespaces.keys())
    for project in adopted:
        holder = state.setting(project).label(TENANT_LABEL)
        if holder and holder != after.quotas[project].tenant and not force:
            raise Conflict(f"On the cluster, {project} is a project of {holder}. Choose another name, or set force.")
    if adopted:
        cluster.store.warnings.append(
            f"The namespace {some_of(adopted, 20)} was there before. Its pods, secrets and role bindings stay, "
            "and pods that are over the new quota go on running."
        )
    for project, quota in after.quotas.items():
        is_new = quota.enforced and not (project in before.quotas and before.quotas[project].enforced)
        if is_new and not quota.pod_security and state.setting(project).label(POD_SECURITY_LABEL) == PRIVILEGED:
            cluster.store.warnings.append(
                f"The Pod Security level of {project} goes from privileged to baseline. To keep it, give pod_security."
            )


def _outcome(run: Sync, ledger: Ledger, names: list[str], state: ClusterState) -> Applied:
    cluster, found, warnings = run.cluster, run.enforcement, run.cluster.store.warnings
    devices, short = cluster.devices(ledger), ledger.shortfall(cluster.offers)
    present = [name for name in names if name in ledger.quotas]
    warnings += [each for name in present for each in project_caveats(name, ledger, short, devices)]
    if lax := [name for name in present if not ledger.quotas[name].enforced]:
        warnings.append(f"These projects are still not enforced: {some_of(lax, 20)}.")
    if found and present:
        warnings += cluster_caveats(ledger, devices, found)
        warnings += runtime_caveats(run.client, devices, is_onboarded=cluster.is_onboarded)
    outcome = Applied(run.differences, None, found.holds, found.steers) if found else Applied(run.differences)
    # A namespace that was not there has no pods.
    if (pods := read_pods(run.client, state.namespaces.keys() - set(lax))) is not None:
        outcome.pods = [
            notice
            for name in sorted(pods)
            for notice in notices.judged(pods[name], ledger.quotas.get(name), devices, state.setting(name), found)
        ]
        warnings += notices.pod_warnings(outcome.pods, ledger)
    elif len(present) < len(names):
        warnings.append("The pods of a removed project run on. This login may not list them.")
    return outcome
