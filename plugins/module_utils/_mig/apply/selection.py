"""Which saved plans an apply means, and whether they still hold."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.errors import Conflict, InvalidInput
from ..._base.names import shown
from ..._capacity.ledger import Ledger, Plan
from ..grants import Plans
from ..layouts import in_words
from ..nodes import MigNode
from ..plan.planning import NO_CHANGE, is_current
from ..survey import Survey


def choose(ledger: Ledger, survey: Survey, names: Sequence[str] | None, plan_id: str | None) -> dict[str, Plan]:
    """With None for names, all that are saved. A plan that is applied already is no fault, so that a re-run passes."""
    if names is not None and not names:
        return {}
    names = names or ()
    for name in names:
        if name not in ledger.plans:
            survey.node(name)
    chosen = {name: plan for name, plan in ledger.plans.items() if not names or name in names}
    if plan_id is not None:
        chosen = _with_id(chosen, survey, names, plan_id.strip().lower())
    for name, plan in chosen.items():
        survey.refuse_dra(name)
        if not is_current(plan, node := survey.nodes.get(name)):
            raise Conflict(
                f"{name} has changed since {plan.id} was made: {_now(node)}. Plan it again, or discard the plan."
            )
    return chosen


def refuse_if_replaced(ledger: Ledger, plans: Plans) -> None:
    for name, plan in plans.items():
        if name not in ledger.plans or ledger.plans[name].id != plan.id:
            raise Conflict(f"Another run has just applied, replaced or discarded the plan of {name}. Run again.")


def _with_id(saved: Plans, survey: Survey, names: Sequence[str], plan_id: str) -> dict[str, Plan]:
    if not plan_id:
        raise InvalidInput("plan_id is empty. Give the one that mig_plan returned, or leave it out.")
    if plan_id == NO_CHANGE:
        return {}
    chosen = {name: plan for name, plan in saved.items() if plan.id == plan_id}
    applied = {
        name
        for name, node in survey.nodes.items()
        if node.applied and node.applied.plan == plan_id and not node.drift and name not in saved
    }
    others = ", ".join(sorted({plan.id for plan in saved.values()} - {plan_id})[:10]) or "none"
    advice = f"Nothing was applied. Saved instead: {others}. See what mig_plan or mig_info gives now."
    if missing := [name for name in names if name not in chosen and name not in applied]:
        raise Conflict(f"{missing[0]} has no plan {shown(plan_id)}. {advice}")
    if not (chosen or applied):
        raise Conflict(f"No saved plan has the id {shown(plan_id)}. {advice}")
    size = max((plan.size for plan in chosen.values()), default=0)
    if not names and len(chosen.keys() | applied) < size:
        raise Conflict(
            f"{plan_id} was for {size} nodes, and the plans of some have since been replaced or discarded. "
            "Plan again, or name the nodes that are still to get theirs."
        )
    return chosen


def _now(node: MigNode | None) -> str:
    if not node:
        return "it is gone, or has no MIG-capable GPU"
    if node.is_changing:
        return f"its MIG manager is at work on {node.config}"
    has = "an invalid layout" if node.has is None else in_words(node.has)
    return f"it has {has} under {node.config or 'no entry'}, with strategy {node.strategy} and driver {node.driver}"
