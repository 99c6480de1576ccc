"""From what a user asks for to plans: for one node card by card, or for the pool by demand. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..._base.errors import ExceedsPool, InUse, InvalidInput, NodeBusy, NotFound, Refused
from ..._capacity.amounts import GPUS, excess, group_of, total
from ..._capacity.ledger import Ledger, Plan
from ..._hardware.mig.cards import Card
from .. import grants
from ..layouts import MIXED, SINGLE, Layout, Layouts, as_text, check_strategy, flavor_counts, from_texts
from ..nodes import MigNode
from ..parted import digest
from ..survey import Survey
from ..workloads import GpuUsers
from .demand import Candidate, solve

# What a request that changes nothing gets, so that applying it can never mean "whatever is saved".
NO_CHANGE = "plan-none"


@dataclass(frozen=True)
class Proposal:
    """`plans` take the place of those saved for the nodes in `replaces`."""

    plans: Mapping[str, Plan]
    replaces: frozenset[str]
    proven: bool = True
    gap: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def id(self) -> str | None:
        """None for saved plans of several requests."""
        ids = {plan.id for plan in self.plans.values()} or {NO_CHANGE}
        return ids.pop() if len(ids) == 1 else None


def is_current(plan: Plan, node: MigNode | None) -> bool:
    """Whether the node is as the plan found it, as our own attempt left it, or as the plan wants it."""
    if not node:
        return False
    is_our_doing = bool(node.is_unsettled and node.journal and node.journal.plan == plan.id)
    return is_our_doing or node.basis == plan.basis or node.rests_on(from_texts(plan.cards))


def current_plans(ledger: Ledger, survey: Survey) -> dict[str, Plan]:
    return {name: plan for name, plan in ledger.plans.items() if is_current(plan, survey.nodes.get(name))}


def card_of(node: MigNode) -> Card:
    if node.has_two_models:
        raise Refused(
            f"{node.name} seems to have two models of card, and its labels describe one. It cannot be planned."
        )
    if not node.card:
        raise NotFound(
            f"The MIG profiles of {node.product or 'the card'} in {node.name} are not known. "
            "Describe the card in the option mig_geometry of the module cluster."
        )
    return node.card


def refuse_if_changing(node: MigNode) -> None:
    if node.is_changing and not node.journal:
        raise NodeBusy(
            f"The MIG manager of {node.name} is at work on {node.config} ({node.state}). Wait for it. If it is stuck, "
            "delete its pod, which has the label app=nvidia-mig-manager, and it tries again."
        )


def plan_node(ledger: Ledger, node: MigNode, wanted: Mapping[int, Layout]) -> Proposal:
    """The cards that `wanted` leaves out stay as they are."""
    saved, itself = ledger.plans.get(node.name), frozenset({node.name})
    if saved and is_current(saved, node) and node.journal:
        # In the middle of a change, the cards that are left out cannot be read off the node.
        planned = dict(enumerate(from_texts(saved.cards)))
        if wanted.items() <= planned.items():
            return Proposal({node.name: saved}, itself)
    refuse_if_changing(node)
    target = _completed(node, wanted)
    check_strategy(node.name, node.strategy or (MIXED if node.journal else None), target)
    if node.rests_on(target) and not node.drift:
        return Proposal({}, itself)
    return Proposal(_plans({node.name: target}, {node.name: node}), itself)


def plan_demand(
    ledger: Ledger, survey: Survey, pods: Mapping[str, GpuUsers], demand: Mapping[str, int], seconds: float
) -> Proposal:
    """It replaces the plans of an earlier demand, and counts on those that were made node by node."""
    current, asked = current_plans(ledger, survey), digest(demand)
    replaces = frozenset(name for name, plan in ledger.plans.items() if plan.demand and not plan.applying)
    earlier = {name: plan for name, plan in ledger.plans.items() if plan.demand == asked}
    if earlier and earlier.keys() <= current.keys() and _still_serves(ledger, survey, earlier, demand):
        # Kept with their id, so that an approval holds, and a roll that stopped halfway goes on.
        return Proposal(earlier, replaces | earlier.keys(), not (gap := next(iter(earlier.values())).gap), gap or "")
    kept = {name: plan for name, plan in current.items() if name not in replaces}
    has_managers = any(found.manager for found in pods.values())
    candidates, left_out = [], {}
    for node in (node for name, node in survey.nodes.items() if name in ledger.pool):
        found = pods.get(node.name) or GpuUsers()
        why = "it has a plan of its own" if node.name in kept else _why_unfit(node, found, has_managers)
        if why:
            left_out[node.name] = why
        elif node.card and node.layouts and node.strategy:
            shape = node.product, node.card, node.driver_major, node.strategy, node.layouts
            candidates.append(Candidate(node.name, *shape, busy=bool(found.gpu_pods)))
    capacity = group_of(grants.capacity_after(ledger, survey.offers, kept), GPUS)
    movable = total(flavor_counts(each.product, each.cards) for each in candidates)

    def from_candidates(least: Mapping[str, int]) -> dict[str, int]:
        rest = {flavor: count - capacity.get(flavor, 0) + movable.get(flavor, 0) for flavor, count in least.items()}
        return {flavor: count for flavor, count in rest.items() if count > 0}

    granted = {
        flavor: min(count, capacity.get(flavor, 0)) for flavor, count in group_of(ledger.granted(), GPUS).items()
    }
    solution = solve(candidates, from_candidates(demand), from_candidates(granted), seconds)
    notes = [f"{name} stays as it is: {why}." for name, why in left_out.items()]
    notes[10:] = [f"So do {len(notes) - 10} more nodes."] if len(notes) > 10 else []
    if solution.short:
        lines = [f"{flavor}: {count} short of {demand[flavor]}" for flavor, count in sorted(solution.short.items())]
        title = "No layout of the pool's nodes meets that demand. Ask for less, or put more nodes in the pool. At best:"
        raise ExceedsPool(
            "\n".join(["\n- ".join([title, *lines]), *filter(None, [solution.gap]), *notes]), short=solution.short
        )
    plans = _plans(solution.changes, survey.nodes, demand=asked, gap=solution.gap or None)
    return Proposal(plans, replaces, solution.proven, solution.gap, notes)


def counted_on(ledger: Ledger, survey: Survey, proposal: Proposal, demand: Mapping[str, int]) -> list[str]:
    """The other nodes whose saved plans must be applied too, for the demand to be met."""
    alone = group_of(grants.capacity_after(ledger, survey.offers, proposal.plans), GPUS)
    if not excess(demand, alone):
        return []
    return sorted(current_plans(ledger, survey).keys() - proposal.replaces - proposal.plans.keys())


def saved_with(ledger: Ledger, survey: Survey, proposal: Proposal, override_reason: str | None) -> Ledger:
    """The ledger with the proposal in it, if the grants allow that or there is a reason to go against them."""
    for name in proposal.replaces | proposal.plans.keys():
        old, new = ledger.plans.get(name), proposal.plans.get(name)
        if old and old.applying and not (new and new.id == old.id):
            raise InUse(f"{old.id} is being applied to {name}. Finish it with mig_apply, or discard it with mig_plan.")
    rest = {name: plan for name, plan in ledger.plans.items() if name not in proposal.replaces}
    others = {name: plan for name, plan in current_plans(ledger, survey).items() if name in rest}
    plans = dict(proposal.plans)
    for name in plans.keys() & ledger.plans.keys():
        # A plan that is saved already keeps its override. A new one takes over the node that a failed one left held.
        old = ledger.plans[name]
        plans[name] = old if old.id == plans[name].id else replace(plans[name], unrestored=old.unrestored)
    if taken := grants.taken_by(ledger, survey.offers, others, plans):
        if not override_reason:
            remedy = f"Lower their envelopes first, or give {grants.OVERRIDE}, which goes into the audit trail."
            together = (
                f" It counts together with the saved plans of {', '.join(sorted(others)[:10])}." if others else ""
            )
            raise grants.refusal(ledger, survey.offers, others | plans, taken, remedy + together)
        accepted = grants.shortfall_after(ledger, survey.offers, others | plans)
        plans = {
            name: replace(plan, override_reason=override_reason, accepted=accepted) for name, plan in plans.items()
        }
    return replace(ledger, plans=rest | plans)


def _plans(
    targets: Mapping[str, Layouts], nodes: Mapping[str, MigNode], demand: str | None = None, gap: str | None = None
) -> dict[str, Plan]:
    plan_id = "plan-" + digest({name: [nodes[name].basis, layouts] for name, layouts in targets.items()})
    return {
        name: Plan(
            id=plan_id,
            size=len(targets),
            basis=nodes[name].basis,
            product=nodes[name].product,
            cards=[as_text(layout) for layout in layouts],
            gpus=nodes[name].gpus_with(layouts),
            demand=demand,
            gap=gap,
        )
        for name, layouts in sorted(targets.items())
    }


def _completed(node: MigNode, wanted: Mapping[int, Layout]) -> Layouts:
    count = node.count or max(wanted) + 1
    if max(wanted) >= count:
        raise InvalidInput(
            f"{node.name} has no card {max(wanted)}. Its {count} card(s) have the indices 0 to {count - 1}."
        )
    if not node.layouts and (missing := [str(index) for index in range(count) if index not in wanted]):
        raise InvalidInput(
            f"How each card of {node.name} is carved now is not known, so the plan must name them all. "
            f"Add the index {', '.join(missing)}."
        )
    layouts = {**dict(enumerate(node.layouts or ())), **wanted}
    return tuple(layouts[index] for index in range(count))


def _still_serves(ledger: Ledger, survey: Survey, plans: Mapping[str, Plan], demand: Mapping[str, int]) -> bool:
    current = current_plans(ledger, survey)
    others = {name: plan for name, plan in current.items() if name not in plans}
    capacity = group_of(grants.capacity_after(ledger, survey.offers, current), GPUS)
    is_met = all(capacity.get(flavor, 0) >= count for flavor, count in demand.items())
    return is_met and not grants.taken_by(ledger, survey.offers, others, plans)


def _why_unfit(node: MigNode, found: GpuUsers, has_managers: bool) -> str | None:
    reasons = {
        "its card is not known (see the option mig_geometry of cluster)": not node.card or node.has_two_models,
        "it has no MIG strategy": node.strategy not in (SINGLE, MIXED),
        "it is not ready": not node.ready,
        "it is being repartitioned": node.is_changing or node.is_held,
        f"it is held by {node.hold and node.hold.holder}": bool(node.hold),
        "the layout of each card is not known": not node.layouts,
        "its GPUs are shared by replicas": bool(node.replicas),
        "not all of its devices are healthy": node.has != node.usable,
        "no MIG manager runs on it": has_managers and not found.manager,
    }
    return next((why for why, holds in reasons.items() if holds), None)
