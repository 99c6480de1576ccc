"""mig_apply, discarding plans, and freeing the nodes that a killed run left held."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..._base.errors import FleetError, InUse
from ..._capacity.ledger import Ledger
from ..._capacity.registered_cluster import RegisteredCluster, needing
from ..._clusters.connect import reach
from ..._kube.client import Client
from ..nodes import FAILED, SUCCESS
from ..plan import planning
from ..plan.save import read_survey, without_plans
from ..results import AppliedPlan
from ..survey import Survey
from . import selection
from .held_node import HeldNode
from .rollout import Rollout, marked, refresh

# An AppliedPlan, with the details of its failure if it has one. A node with no plan has only its names and outcome.
Result = Mapping[str, object]


def open_rollout(
    cluster: RegisteredCluster, client: Client, options: Mapping[str, Any]
) -> tuple[Rollout, list[Result]]:
    """Also returns a result for each node that was named and has nothing to do."""
    found, ledger = read_survey(cluster, client), cluster.ledger()
    found.refuse_dra()
    release_abandoned(cluster, client, found, ledger)
    names, later = node_names(options, "nodes"), node_names(options, "followed_by") or ()
    chosen = selection.choose(ledger, found, names, options.get("plan_id"))
    if names is None and (rest := sorted(ledger.plans.keys() - chosen.keys())):
        cluster.store.warnings.append(
            f"The saved plans of {', '.join(rest[:10])} have another plan_id, and stay saved."
        )
    idle: list[Result] = [
        {"name": name, "node": name, "outcome": "unchanged"} for name in names or () if name not in chosen
    ]
    return Rollout(cluster, client, found, chosen, later), idle


def apply_plans(
    cluster: RegisteredCluster, client: Client, options: Mapping[str, Any]
) -> tuple[list[Result], list[AppliedPlan]]:
    """The nodes that had nothing to do, and those whose plans are applied. A failure has every node's result."""
    rollout, idle = open_rollout(cluster, client, options)
    rollout.check(cluster.ledger())
    order, size = rollout.order(cluster.ledger()), options["batch_size"]
    if cluster.store.check_mode:
        return idle, [rollout.result(name, "applied") for name in order]
    applied: list[AppliedPlan] = []
    for start in range(0, len(order), size):
        batch, waiting = order[start : start + size], order[start + size :]
        try:
            failures = rollout.apply(batch, options["timeout"], rollback=options["rollback"])
        except FleetError as error:
            rest = [rollout.result(name, "waiting") for name in batch + waiting]
            raise _stopped(error, str(error), [*idle, *applied, *rest]) from None
        if failures:
            results: list[Result] = [*idle, *applied]
            for name in batch:
                failure = {"msg": str(failures[name]), **failures[name].details} if name in failures else {}
                results.append({**failure, **rollout.result(name, "failed" if failure else "applied")})
            results += [rollout.result(name, "waiting") for name in waiting]
            raise _stopped(next(iter(failures.values())), "\n".join(map(str, failures.values())), results)
        applied += [rollout.result(name, "applied") for name in batch]
    return idle, applied


def discard(cluster: RegisteredCluster, options: Mapping[str, Any]) -> list[str]:
    """Returns the nodes. The cluster is needed only if one of them may be held."""
    node, plan_id = options.get("node", "").strip().lower(), options.get("plan_id", "").strip().lower()
    ledger = cluster.ledger()
    chosen = {
        name: plan
        for name, plan in ledger.plans.items()
        if ("node" not in options or name == node)
        and ("plan_id" not in options or plan.id == plan_id)
        and ("demand" not in options or plan.demand)
    }
    unrestored = {name for name, plan in chosen.items() if plan.unrestored}
    begun = [name for name, plan in chosen.items() if plan.applying]
    if begun or unrestored:
        with reach(cluster.store, cluster.record) as client, needing(cluster, "mig_write"):
            found = read_survey(cluster, client)
            for each in filter(None, map(found.nodes.get, begun)):
                if each.journal and each.journal.phase and each.state not in (SUCCESS, FAILED):
                    raise InUse(f"The MIG manager is at work on the plan of {each.name}. Finish it with mig_apply.")
                if each.journal and each.journal.phase and each.state == FAILED:
                    unrestored.add(each.name)
            rest = without_plans(ledger, {name: plan.id for name, plan in chosen.items()})
            release_abandoned(cluster, client, found, rest, chosen)
            refresh(cluster, client)
    cluster.change_ledger(lambda now: without_plans(now, {name: plan.id for name, plan in chosen.items()}))
    cluster.store.warnings += [
        f"{name} is as its failed change left it, and its MIG manager tries that change again at its next start, "
        "whatever runs there by then. Plan and apply a layout for it before you use it."
        for name in sorted(unrestored)
    ]
    return sorted(chosen)


def release_abandoned(
    cluster: RegisteredCluster, client: Client, found: Survey, ledger: Ledger, given_up: Collection[str] = ()
) -> None:
    """Nodes that are held for a plan that can no longer be applied. One that is unsettled must be `given_up`."""
    current = planning.current_plans(ledger, found)
    if cluster.store.check_mode:
        return
    # A run that is alive marks its plan before it holds the node, so the ledger is read after the nodes.
    for name, node in found.nodes.items():
        if not node.is_held or name in current:
            continue
        if node.is_unsettled and name not in given_up:
            cluster.store.warnings.append(
                f"{name} stays cordoned after a failed change. Plan and apply a layout for it."
            )
        else:
            HeldNode(client, name, found.operator.entries, found.own_cards).release(give_up=name in given_up)
            cluster.store.warnings.append(f"An earlier run had left {name} held. Its cordon is back as it was found.")
    stale = [name for name, plan in ledger.plans.items() if plan.applying and name not in current]
    cluster.change_ledger(lambda now: marked(now, stale, applying=False))


def node_names(options: Mapping[str, Any], option: str) -> list[str] | None:
    """None if the option is left out. An empty list, as a filter may give it, means no node."""
    return list(dict.fromkeys(name.strip().lower() for name in options[option])) if option in options else None


def _stopped(error: FleetError, message: str, results: list[Result]) -> FleetError:
    counts = {
        outcome: sum(each["outcome"] == outcome for each in results) for outcome in ("applied", "failed", "waiting")
    }
    if len(results) > 1:
        message += f"\nIt stopped there: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}."
    return type(error)(message, **error.details, nodes=results, changed=bool(counts["applied"] + counts["failed"]))
