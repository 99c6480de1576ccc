"""mig_plan: read the cluster, make the plans, and save them in the ledger."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..._base.errors import InvalidInput, InvalidLayout, NotFound, Refused
from ..._base.names import shown, some_of, suggestion
from ..._capacity.amounts import GPUS, group_of
from ..._capacity.ledger import Ledger
from ..._capacity.registered_cluster import RegisteredCluster, needing
from ..._clusters.records import settings_of
from ..._hardware.mig.cards import Card
from ..._hardware.mig.counts import placed_on
from ..._hardware.mig.layouts import Placement
from ..._hardware.mig.lookup import cards_from
from ..._kube.client import Client, is_forbidden
from ..._kube.eviction import running_pods
from ..._kube.pod_requests import UNFINISHED
from ..._store.store import Record
from .. import grants, views
from ..layouts import WHOLE, Layout, layout_of
from ..nodes import MigNode
from ..parted import groups_of, listed_cards
from ..requests import CardRequest, possible_flavors, read_cards, read_demand, read_entry
from ..results import (
    PlanResult,
)
from ..survey import Survey, survey
from ..workloads import GpuUsers, gpu_users_by_node
from . import planning
from .pending import PENDING, pending_in

_ENTRY_OPTIONS = {"src", "entry"}


@dataclass(frozen=True)
class Draft:
    """`pods` is None if the login may not list them."""

    proposal: planning.Proposal
    pods: Mapping[str, GpuUsers] | None
    pins: views.Pins


def own_cards(cluster: Record) -> tuple[Card, ...]:
    return cards_from(settings_of(cluster).get("mig_geometry", ()))


def read_survey(cluster: RegisteredCluster, client: Client) -> Survey:
    """For a change. A store that does not hold the cluster's grants could not protect them."""
    cluster.check_owner(client)
    return survey(client, own_cards(cluster.record))


def pool_cards(ledger: Ledger, found: Survey) -> dict[str, Card]:
    return {node.product: node.card for name, node in found.nodes.items() if name in ledger.pool and node.card}


def demand_in(
    cluster: RegisteredCluster, client: Client, options: Mapping[str, Any], ledger: Ledger, found: Survey
) -> dict[str, int]:
    """`ledger` has the grants that waiting pods are held to."""
    cards, present = pool_cards(ledger, found), group_of(grants.capacity_after(ledger, found.offers, {}), GPUS)
    if str(options["demand"]).strip().lower() != PENDING:
        return read_demand(options["demand"], cards, present, cluster.short_names)
    with needing(cluster, "mig_read"):
        pods = client.items("/api/v1/pods", fieldSelector=UNFINISHED)
        pending = pending_in(pods, ledger, cluster.devices(ledger), possible_flavors(cards))
    for why, names in pending.passed_over.items():
        cluster.store.warnings.append(f"The demand leaves out the pods that {why}: {some_of(names)}.")
    return pending.demand(present)


def check_request(options: Mapping[str, Any]) -> None:
    forms = ["cards" in options, bool(options.keys() & _ENTRY_OPTIONS), "demand" in options]
    if sum(forms) != 1 or ("node" in options) == ("demand" in options):
        raise InvalidInput("Give node with either cards or an entry (src, entry), or else only demand.")


def draft_for_demand(
    cluster: RegisteredCluster, client: Client, found: Survey, ledger: Ledger, demand: Mapping[str, int], seconds: float
) -> Draft:
    pods = _pods(cluster, client, None)
    return Draft(planning.plan_demand(ledger, found, pods or {}, demand, seconds), pods, {})


def draft_for_node(
    cluster: RegisteredCluster, client: Client, found: Survey, ledger: Ledger, options: Mapping[str, Any]
) -> Draft:
    node = found.node(options["node"].strip().lower())
    requests = read_cards(options["cards"]) if "cards" in options else _requests_of_entry(found, node, options)
    wanted, pins = _layouts(node, requests)
    proposal = planning.plan_node(ledger, node, wanted)
    if pins:
        cluster.store.warnings.append(
            views.ONLY_COUNTS + ("" if proposal.plans else " These counts are in place already.")
        )
    return Draft(proposal, _pods(cluster, client, node.name), pins)


def make_plan(cluster: RegisteredCluster, client: Client, options: Mapping[str, Any]) -> PlanResult:
    found, ledger = read_survey(cluster, client), cluster.ledger()
    found.refuse_dra()
    if "demand" in options:
        demand = demand_in(cluster, client, options, ledger, found)
        draft = draft_for_demand(cluster, client, found, ledger, demand, options["search_seconds"])
        if others := planning.counted_on(ledger, found, draft.proposal, demand):
            cluster.store.warnings.append(f"The demand is met only with the saved plans of {', '.join(others[:10])}.")
    else:
        draft = draft_for_node(cluster, client, found, ledger, options)
    reason = options.get("override_reason", "").strip()
    ledger = cluster.change_ledger(
        partial(planning.saved_with, survey=found, proposal=draft.proposal, override_reason=reason)
    )
    return draft_view(cluster, found, ledger, draft)


def draft_view(cluster: RegisteredCluster, found: Survey, ledger: Ledger, draft: Draft) -> PlanResult:
    proposal, pods = draft.proposal, draft.pods
    saved = {name: ledger.plans[name] for name in proposal.plans}
    each = [
        views.plan_view(
            found.nodes[name],
            plan,
            found.offers[name],
            None if pods is None else pods[name],
            draft.pins,
            found.operator.may_reboot,
        )
        for name, plan in saved.items()
    ]
    cluster.store.warnings += [*views.survey_warnings(found), *proposal.warnings]
    if not proposal.proven:
        cluster.store.warnings.append(
            f"The plan is not proven best. {proposal.gap} "
            "To search on, raise repartition_search_seconds (search_seconds in mig_plan)."
        )
    lines = [line for view in each for line in views.plan_lines(view)]
    ids = ", ".join(sorted({plan.id for plan in saved.values()}))
    sides = {"before": {}, "after": planning.current_plans(ledger, found)}
    return {
        "plan_id": proposal.id,
        "plans": each,
        "config": views.config_for(saved),
        "proven": proposal.proven,
        "gap": proposal.gap,
        "pool": {side: group_of(grants.capacity_after(ledger, found.offers, it), GPUS) for side, it in sides.items()},
        "summary": [*lines, views.ONLY_COUNTS, f"plan_id: {ids}"] if lines else ["No card has to change."],
    }


def _pods(cluster: RegisteredCluster, client: Client, node: str | None) -> Mapping[str, GpuUsers] | None:
    try:
        return gpu_users_by_node(running_pods(client, node))
    except Refused as error:
        if not is_forbidden(error):
            raise
        cluster.store.warnings.append("The plan knows of no workloads: listing pods needs the purpose mig_read.")
        return None


def _requests_of_entry(found: Survey, node: MigNode, options: Mapping[str, Any]) -> list[CardRequest]:
    name, operator = options.get("entry", "").strip(), found.operator
    if "src" in options:
        groups = read_entry(Path(options["src"]), name)
    elif not (groups := groups_of(operator.entries.get(name)) or []):
        advice = operator.unreadable or suggestion(name, operator.entries)
        raise NotFound(f"The ConfigMap {operator.config_map} has no usable entry {shown(name)}. {advice}")
    count = node.count or max((index + 1 for group in groups for index in group.devices or ()), default=0)
    if not (listed := listed_cards(groups, count, node.pci_ids)):
        cards = f"{node.count or 'an unknown number of'} x {node.product}, PCI ID {' or '.join(node.pci_ids)}"
        raise InvalidInput(f"That entry names no card of {node.name} ({cards}). Check devices and device-filter.")
    return [CardRequest([index], None if layout is None else dict(layout)) for index, layout in listed.items()]


def _layouts(node: MigNode, requests: list[CardRequest]) -> tuple[dict[int, Layout], dict[int, tuple[Placement, ...]]]:
    """By index: the counts, and the slots of those that were pinned. `all` stands for the cards that are not named."""
    card, wanted, pins = planning.card_of(node), dict[int, Layout](), dict[int, tuple[Placement, ...]]()
    named = Counter(
        index for request in requests for index in (request.indices if request.indices is not None else ["all"])
    )
    if twice := [index for index, count in named.items() if count > 1]:
        raise InvalidInput(f"cards has the index {twice[0]} twice. Keep one.")
    if "all" in named and not node.count:
        raise InvalidInput(f"No label counts the cards of {node.name}. Give each card's index in place of all.")
    for request in requests:
        indices = request.indices or [index for index in range(node.count or 0) if index not in named]
        try:
            placed = None if request.layout is None else placed_on(card, request.layout, node.driver_major)
        except InvalidLayout as error:
            where = f"{node.name}, card {', '.join(map(str, indices))}"
            raise InvalidLayout(f"{where}: {error}", **error.details) from None
        wanted |= dict.fromkeys(indices, WHOLE if placed is None else layout_of(Counter(it.profile for it in placed)))
        pins |= dict.fromkeys(indices if isinstance(request.layout, list) else (), placed or ())
    return wanted, pins


def without_plans(ledger: Ledger, names: Mapping[str, str]) -> Ledger:
    """`names` has the id of each node's plan, so that a newer one stays."""
    return replace(ledger, plans={name: plan for name, plan in ledger.plans.items() if names.get(name) != plan.id})
