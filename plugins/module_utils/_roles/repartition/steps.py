"""The steps of the repartition playbook around mig_apply: lower the grants and plan, drain, raise the grants."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..._base.errors import Conflict, FleetError, InvalidInput, Refused
from ..._base.names import near_miss
from ..._capacity.amounts import GPUS, group_of, least_gpus
from ..._capacity.ledger import Ledger, check_change
from ..._capacity.registered_cluster import RegisteredCluster, needing
from ..._clusters.access.permissions import lacks
from ..._fleet.envelopes import with_envelope
from ..._input.misspellings import misspellings
from ..._kube import drains, eviction
from ..._kube.client import Client
from ..._kube.losses import Drain, losses
from ..._kube.objects import Difference
from ..._mig import grants
from ..._mig.apply import selection
from ..._mig.apply.rollout import Rollout
from ..._mig.apply.start import node_names, open_rollout, release_abandoned
from ..._mig.layouts import in_words
from ..._mig.plan import planning, save
from ..._mig.requests import possible_flavors
from ..._mig.survey import Survey
from ..._mig.workloads import GpuUsers, gpu_users_by_node, is_busy, read_gpu_users, refuse_if_busy
from ..._projects.edit import with_amounts
from ..._projects.quotas import rehearse_enforcement, rehearse_grants, set_amounts
from ..._projects.sync import Sync, sync
from .final_grants import FinalGrants, read_final_grants
from .stranding import refuse_stranding

_REQUEST = {"node", "cards", "src", "entry", "demand"}
# The role's, with those that it keeps for itself.
_VARIABLES = (
    "cluster demand node cards src entry nodes plan_id envelopes quotas override_reason batch_size drain drain_force "
    "drain_timeout timeout rollback search_seconds plan results done"
)
_TO_GO_ON = (
    "To finish, run it again. To back out, discard its plans with mig_plan, and run it with just the envelopes and "
    "quotas as they were, which audit_info has too."
)


def prepare(cluster: RegisteredCluster, client: Client, options: Mapping[str, Any]) -> dict[str, Any]:
    """Everything is checked, the end state too, before one write lowers the grants and saves the plans."""
    _refuse_misspellings(options.get("variables", ()))
    final, reason = read_final_grants(options), options.get("override_reason", "").strip()
    found, ledger = save.read_survey(cluster, client), cluster.ledger()
    found.refuse_dra()
    release_abandoned(cluster, client, found, ledger)
    flavors = cluster.flavors(ledger) | possible_flavors(save.pool_cards(ledger, found))
    end = _ended(cluster, ledger, final, flavors)
    for tenant in end.envelopes.keys() - ledger.envelopes.keys():
        if meant := near_miss(tenant, tuple(ledger.envelopes)):
            cluster.store.warnings.append(f"{tenant} has no envelope yet, and gets one. Did you mean {meant}?")
    draft = _draft(cluster, client, found, _lowered(ledger, end), end, options)

    def edit(now: Ledger) -> Ledger:
        end = _ended(cluster, now, final, flavors)
        planned = planning.saved_with(_lowered(now, end), found, draft.proposal, reason)
        offers = grants.offers_after(found.offers, draft.proposal.plans)
        check_change(cluster.name, replace(planned, plans={}), replace(end, plans={}), offers)
        return planned

    planned = edit(cluster.ledger())
    chosen = {name: planned.plans[name] for name in draft.proposal.plans}
    pods, rollout = draft.pods or {}, Rollout(cluster, client, found, chosen, ())
    view = save.draft_view(cluster, found, planned, draft)
    try:
        _check_start(rollout, planned, pods, options)
        if final.quotas:
            state = (run := Sync(cluster, client)).read(final.quotas, end)
            rehearse_enforcement(run, end, state)
            rehearse_grants(run, end, final.quotas, state)
    except FleetError as error:
        if not cluster.store.check_mode:
            raise
        # So that a plan can be looked at, and approved, before the cluster is ready for it.
        cluster.store.warnings.append(f"The real run would be refused ({error.code}). {error}")
    planned = cluster.change_ledger(edit)
    if not cluster.store.check_mode:
        sync(cluster, client, planned.unsynced)
    order = rollout.order(planned, last=_busy(rollout, pods))
    size = options["batch_size"]
    view["summary"][:0] = _moves(ledger, end)
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    return {
        **view,
        "batches": batches,
        "changes_grants": bool(final.envelopes or final.quotas),
        "if_stopped": ["The run stopped, and the grants stay lowered:", *_moves(ledger, planned), _TO_GO_ON],
    }


def drain(cluster: RegisteredCluster, client: Client, options: Mapping[str, Any]) -> list[str]:
    """The nodes stay held for mig_apply. Returns the pods that were evicted."""
    rollout, _ = open_rollout(cluster, client, options)
    rollout.check(cluster.ledger(), may_be_busy=True)
    if cluster.store.check_mode:
        return []
    try:
        # The idle ones too, or an evicted pod could start again on one of them.
        rollout.hold(rollout.to_change)
        pods = {name: read_gpu_users(client, name) for name in rollout.to_change}
        busy = _busy(rollout, pods)
        for name in busy:
            _check_drainable(name, pods[name], force=options["drain_force"])
        refuse_stranding(client, busy, rollout.to_change, switches_map=not rollout.found.operator.reads_ours)
        with needing(cluster, "drain"):
            return [pod for name in busy for pod in eviction.drain(client, name, options["drain_timeout"])]
    except FleetError:
        rollout.let_go(rollout.to_change)
        raise


def finish(cluster: RegisteredCluster, client: Client, options: Mapping[str, Any]) -> list[Difference]:
    final = read_final_grants(options)
    cluster.claim(client, cluster.check_owner(client))

    def edit(ledger: Ledger) -> Ledger:
        # In one write, as a core that moves between tenants fits neither order. New projects need their checks.
        existing = replace(final, quotas={name: it for name, it in final.quotas.items() if name in ledger.quotas})
        return _ended(cluster, ledger, existing, cluster.flavors(ledger))

    cluster.change_ledger(edit)
    return set_amounts(cluster, final.quotas).differences if final.quotas else []


def _refuse_misspellings(variables: Collection[str]) -> None:
    """Without its demand, a run would apply whatever is saved."""
    if found := misspellings(variables, [f"repartition_{name}" for name in _VARIABLES.split()]):
        raise InvalidInput(" ".join(found))


def _ended(cluster: RegisteredCluster, ledger: Ledger, final: FinalGrants, flavors: Collection[str]) -> Ledger:
    for tenant, options in final.envelopes.items():
        ledger = with_envelope(ledger, tenant, options, flavors, cluster.short_names)
    for project, options in final.quotas.items():
        ledger = with_amounts(cluster, ledger, project, options)
    return ledger


def _lowered(now: Ledger, end: Ledger) -> Ledger:
    """Each grant keeps the GPUs that it has both now and at the end, which the cards have all along."""
    quotas = {
        project: replace(quota, amounts=least_gpus(quota.amounts, end.quotas[project].amounts))
        for project, quota in now.quotas.items()
    }
    return replace(
        now,
        envelopes={tenant: least_gpus(held, end.envelopes[tenant]) for tenant, held in now.envelopes.items()},
        quotas=quotas,
        unsynced=sorted({*now.unsynced, *(name for name, quota in quotas.items() if quota != now.quotas[name])}),
    )


def _moves(now: Ledger, end: Ledger) -> Iterator[str]:
    def gpus(ledger: Ledger) -> dict[str, dict[str, int]]:
        holders = {f"envelope of {tenant}": held for tenant, held in ledger.envelopes.items()}
        holders |= {f"quota of {project}": quota.amounts for project, quota in ledger.quotas.items()}
        return {holder: group_of(held, GPUS) for holder, held in holders.items()}

    before = gpus(now)
    for holder, after in gpus(end).items():
        if after != before.get(holder):
            yield f"{holder}: {in_words(before.get(holder, {}))} -> {in_words(after)}"


def _draft(
    cluster: RegisteredCluster, client: Client, found: Survey, low: Ledger, end: Ledger, options: Mapping[str, Any]
) -> save.Draft:
    """What was asked for. Else the plans that are saved; else a layout for the final envelopes."""
    plan_id, names = options.get("plan_id"), node_names(options, "nodes")
    kept = group_of(low.granted(), GPUS)
    demand = {flavor: count for flavor, count in group_of(end.granted(), GPUS).items() if count > kept.get(flavor, 0)}
    if options.keys() & _REQUEST:
        save.check_request(options)
    if "demand" in options:
        asked = save.demand_in(cluster, client, options, end, found)
        demand |= {flavor: max(count, demand.get(flavor, 0)) for flavor, count in asked.items()}
    is_saved = names is not None or any(plan_id in (None, plan.id) and not plan.demand for plan in low.plans.values())
    if "node" in options:
        draft = save.draft_for_node(cluster, client, found, low, options)
    elif "demand" in options or (demand and not is_saved and not _is_saved_for(low, plan_id)):
        draft = save.draft_for_demand(cluster, client, found, low, demand, options["search_seconds"])
        if others := planning.counted_on(low, found, draft.proposal, demand):
            raise Conflict(
                f"The demand is met only with the plans that are saved for {', '.join(others[:10])}. Nothing was "
                "changed. Apply those first, by a run with no demand, or discard them with mig_plan."
            )
    else:
        chosen = {} if options.get("envelopes") and not (demand or is_saved or plan_id) else _saved(low, found, options)
        pods = gpu_users_by_node(eviction.running_pods(client)) if chosen else {}
        return save.Draft(planning.Proposal(chosen, frozenset(chosen)), pods, {})
    if names is not None:
        raise InvalidInput("nodes chooses among saved plans. Leave it out when a layout or a demand is given.")
    if plan_id and draft.proposal.plans and draft.proposal.id != plan_id.strip().lower():
        raise Conflict(
            f"The plan would now be {draft.proposal.id}, and not the one given. Nothing was changed. "
            "Look at the new one with --check."
        )
    return draft


def _is_saved_for(ledger: Ledger, plan_id: str | None) -> bool:
    return any(plan.id == plan_id for plan in ledger.plans.values())


def _saved(ledger: Ledger, found: Survey, options: Mapping[str, Any]) -> grants.Plans:
    return selection.choose(ledger, found, node_names(options, "nodes"), options.get("plan_id"))


def _check_start(rollout: Rollout, ledger: Ledger, pods: Mapping[str, GpuUsers], options: Mapping[str, Any]) -> None:
    with needing(rollout.cluster, "mig_write"):
        rollout.check(ledger, may_be_busy=options["drain"])
    busy = _busy(rollout, pods)
    if busy and lacks(rollout.client, "drain"):
        raise Refused(
            f"{busy[0]} must be drained, for which the login of {rollout.cluster.name} needs the purpose drain."
        )
    for name in busy:
        _check_drainable(name, pods[name], force=options["drain_force"])
    order, size = rollout.order(ledger, last=busy), options["batch_size"]
    for batch in (order[start : start + size] for start in range(0, len(order), size)):
        refuse_stranding(rollout.client, set(busy) & set(batch), batch, not rollout.found.operator.reads_ours)


def _busy(rollout: Rollout, pods: Mapping[str, GpuUsers]) -> list[str]:
    return [
        name for name in rollout.to_change if name in pods and is_busy(pods[name], rollout.changes[name].may_reboot)
    ]


def _check_drainable(node: str, found: GpuUsers, *, force: bool) -> None:
    if any(not pod.is_evictable for pod in found.gpu_pods):
        refuse_if_busy(node, found)
    if not force:
        drains.refuse_losses(
            {node: losses(Drain(), node, found.pods)}, "Move them first, or set repartition_drain_force"
        )
