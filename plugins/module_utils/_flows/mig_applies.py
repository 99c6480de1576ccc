"""mig_apply, and discarding plans. A plan is marked as applying in the ledger for as long as its node may be held."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .._base.errors import FleetError, InUse, Refused, RepartitioningOff
from .._capacity.amounts import only_gpus, with_gpus
from .._capacity.ledger import Ledger
from .._clusters.discovery import LIST_SECONDS, read_cluster, save_reading
from .._clusters.purposes import OUR_MIG_CONFIG_MAP
from .._kube.client import Client
from .._mig import config_map, grants, plans, selection, views
from .._mig.held_node import HeldNode
from .._mig.node_change import NodeChange
from .._mig.nodes import FAILED, SUCCESS
from .._mig.survey import Survey
from .._mig.workloads import read_occupants, refuse_if_busy
from .books import Books
from .cluster_ways import reach
from .mig_plans import read_survey, without_plans
from .quotas import sync_clusters

_THREADS = 64
# The scheduler may bind a pod in the moment before it learns of a cordon.
_BINDING_SECONDS = 0.3

Result = dict[str, Any]


@contextmanager
def needing(books: Books, purpose: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if error.details.get("http_status") != 403:
            raise
        raise Refused(f"{error}. The login of {books.cluster} needs the purpose {purpose}.") from None


class Roll:
    """The saved plans of some nodes, checked against the cluster as it is now."""

    def __init__(
        self, books: Books, client: Client, found: Survey, chosen: grants.Plans, later: Collection[str]
    ) -> None:
        self.books, self.client, self.found, self.plans, self._later = books, client, found, chosen, later
        self.changes = {
            name: NodeChange(client, found.nodes[name], plan, found.operator.entries, found.own_cards)
            for name, plan in chosen.items()
        }
        # The others have their layout already, by hand or from a run that was killed.
        self.to_change = [name for name, it in self.changes.items() if not it.is_in_place(found.nodes[name])]

    def check(self, ledger: Ledger, *, may_be_busy: bool = False) -> None:
        """All that can be known before anything is touched."""
        if self.plans and not self.books.record.body.get("allow_repartitioning"):
            raise RepartitioningOff(
                f"Repartitioning is off for {self.books.cluster}. "
                "Switch it on with the module cluster and allow_repartitioning: true, and off when you are done."
            )
        self._check_grants(ledger)
        for name in self.to_change:
            node, occupants = self.found.nodes[name], read_occupants(self.client, name)
            if self.changes[name].is_under_way(node):
                continue
            plans.refuse_if_changing(node)
            if not (self.found.operator.policy or self.found.operator.unreadable):
                raise Refused("The cluster has no ClusterPolicy, so no GPU Operator would apply the plan. Install it.")
            if not (occupants.manager or node.journal):
                raise Refused(
                    f"No MIG manager runs on {name}, so nothing would apply the plan. "
                    "Check the ClusterPolicy's migManager.enabled, and the pods with the label app=nvidia-mig-manager."
                )
            if not may_be_busy:
                refuse_if_busy(name, occupants)
        if self.to_change:
            self.client.merge_patch(f"/api/v1/nodes/{self.to_change[0]}", {}, dryRun="All")
            self._offer_entries(self.to_change, dry=True)

    def order(self, ledger: Ledger, last: Collection[str] = ()) -> list[str]:
        """Nodes that a killed run left go first."""
        preferred = sorted(self.plans, key=lambda name: (not self.plans[name].applying, name in last, name))
        return grants.in_safe_order(ledger, self.found.offers, self.plans, preferred)

    def hold(self, names: Sequence[str]) -> None:
        def mark(ledger: Ledger) -> Ledger:
            selection.refuse_if_replaced(ledger, {name: self.plans[name] for name in names})
            self._check_grants(ledger)
            return _marked(ledger, names, applying=True)

        self.books.change(mark)
        for name in names:
            self.changes[name].hold()

    def let_go(self, names: Sequence[str]) -> None:
        for name in names:
            self.changes[name].release()
        self.books.change(lambda ledger: _marked(ledger, names, applying=False))

    def apply(self, names: Sequence[str], seconds: float, *, rollback: bool) -> dict[str, FleetError]:
        """One batch, all at once. Returns the failures."""
        changing = [name for name in names if name in self.to_change]
        try:
            self.hold(changing)
            time.sleep(_BINDING_SECONDS if changing else 0)
            for name in changing:
                if not self.changes[name].is_under_way(self.found.nodes[name]):
                    refuse_if_busy(name, read_occupants(self.client, name))
            if changing:
                self._offer_entries(changing, dry=False)
        except FleetError:
            self.let_go([name for name in changing if not self.changes[name].is_under_way(self.found.nodes[name])])
            raise

        def finish(name: str) -> None:
            change = self.changes[name]
            return change.carry_out(seconds, rollback=rollback) if name in changing else change.finish()

        failures = _failures_of(finish, names)
        done = {name: self.plans[name].id for name in names if name not in failures}
        try:
            settle(self.books, self.client, done, failures.keys())
        except FleetError:
            if not failures:
                raise
        return failures

    def result(self, name: str, outcome: str) -> Result:
        view = views.plan_view(self.found.nodes[name], self.plans[name], self.found.offers[name], None, {})
        kept = ("node", "plan_id", "cards", "capacity_before", "capacity_after")
        return {"name": name, "outcome": outcome, **{key: view[key] for key in kept}}

    def _check_grants(self, ledger: Ledger) -> None:
        current, offers = plans.current_plans(ledger, self.found), self.found.offers
        # One that has begun must be finished, whatever is granted by now.
        begun = {name: plan for name, plan in current.items() if plan.applying}
        coming = {name: plan for name, plan in current.items() if name in self.plans or name in self._later}
        if taken := grants.taken_by(ledger, offers, begun, coming):
            rest = ", or apply it with the other saved plans" if current.keys() - coming.keys() else ""
            remedy = f"Lower their envelopes, plan again with override_reason{rest}."
            raise grants.refusal(ledger, offers, begun | coming, taken, remedy)

    def _offer_entries(self, names: Sequence[str], *, dry: bool) -> None:
        operator, nodes = self.found.operator, self.found.nodes.values()
        wanted = config_map.entries_to_carry(operator, nodes, names)
        for name in names:
            wanted |= self.changes[name].entries
        config_map.write_entries(self.client, operator.namespace, wanted, nodes, dry=dry)
        if operator.reads_ours:
            return
        config_map.switch_operator(self.client, operator, dry=dry)
        if not dry:
            self.found = replace(self.found, operator=replace(operator, config_map=OUR_MIG_CONFIG_MAP))
            self.books.store.warnings.append(
                f"The GPU Operator now reads the ConfigMap {OUR_MIG_CONFIG_MAP}, into which the entries of "
                f"{operator.config_map} were copied. Make that name migManager.config.name in its Helm values too."
            )


def open_roll(books: Books, client: Client, options: Mapping[str, Any]) -> tuple[Roll, list[Result]]:
    """Also returns a result for each node that was named and has nothing to do."""
    found, ledger = read_survey(books, client), books.ledger()
    found.refuse_dra()
    release_abandoned(books, client, found, ledger)
    names, later = (node_names(options, option) for option in ("nodes", "followed_by"))
    chosen = selection.choose(ledger, found, names, options.get("plan_id"))
    if not names and (rest := sorted(ledger.plans.keys() - chosen.keys())):
        books.store.warnings.append(f"The saved plans of {', '.join(rest[:10])} have another plan_id, and stay saved.")
    idle = [{"name": name, "node": name, "outcome": "unchanged"} for name in names if name not in chosen]
    return Roll(books, client, found, chosen, later), idle


def apply_plans(books: Books, client: Client, options: Mapping[str, Any]) -> list[Result]:
    roll, results = open_roll(books, client, options)
    roll.check(books.ledger())
    order, size = roll.order(books.ledger()), options["batch_size"]
    if books.store.check_mode:
        return results + [roll.result(name, "applied") for name in order]
    for start in range(0, len(order), size):
        batch, waiting = order[start : start + size], order[start + size :]
        try:
            failures = roll.apply(batch, options["timeout"], rollback=options["rollback"])
        except FleetError as error:
            raise _stopped(
                error, str(error), results + [roll.result(it, "waiting") for it in batch + waiting]
            ) from None
        for name in batch:
            failure = {"msg": str(failures[name]), **failures[name].details} if name in failures else {}
            results.append({**failure, **roll.result(name, "failed" if failure else "applied")})
        if failures:
            results += [roll.result(name, "waiting") for name in waiting]
            raise _stopped(next(iter(failures.values())), "\n".join(map(str, failures.values())), results)
    return results


def discard(books: Books, options: Mapping[str, Any]) -> list[str]:
    """Returns the nodes. The cluster is needed only if one of them may be held."""
    node, plan_id = options.get("node", "").strip().lower(), options.get("plan_id", "").strip().lower()
    ledger = books.ledger()
    chosen = {
        name: plan
        for name, plan in ledger.plans.items()
        if ("node" not in options or name == node)
        and ("plan_id" not in options or plan.id == plan_id)
        and ("demand" not in options or plan.demand)
    }
    if begun := [name for name, plan in chosen.items() if plan.applying]:
        with reach(books.store, books.record) as client, needing(books, "mig_write"):
            found = read_survey(books, client)
            for each in filter(None, map(found.nodes.get, begun)):
                if each.journal and each.journal.phase and each.state not in (SUCCESS, FAILED):
                    raise InUse(f"The MIG manager is at work on the plan of {each.name}. Finish it with mig_apply.")
            rest = without_plans(ledger, {name: plan.id for name, plan in chosen.items()})
            release_abandoned(books, client, found, rest)
            _refresh(books, client)
    books.change(lambda now: without_plans(now, {name: plan.id for name, plan in chosen.items()}))
    return sorted(chosen)


def release_abandoned(books: Books, client: Client, found: Survey, ledger: Ledger) -> None:
    """Nodes that a killed run holds for a plan that can no longer be applied."""
    current = plans.current_plans(ledger, found)
    held = [name for name, node in found.nodes.items() if node.journal and node.journal.is_holding]
    if books.store.check_mode:
        return
    # A run that is alive marks its plan before it holds the node, so the ledger is read after the nodes.
    for name in (name for name in held if name not in current):
        HeldNode(client, name, found.operator.entries, found.own_cards).release()
        books.store.warnings.append(f"An earlier run had left {name} held. Its cordon is back as it was found.")
    stale = [name for name, plan in ledger.plans.items() if plan.applying and name not in current]
    books.change(lambda now: _marked(now, stale, applying=False))


def settle(books: Books, client: Client, done: Mapping[str, str], failed: Collection[str]) -> None:
    """The pool learns what the nodes offer now, and only then lets their plans go."""
    fresh = _refresh(books, client)

    def edit(ledger: Ledger) -> Ledger:
        pool = {
            name: with_gpus(had, only_gpus(fresh.offers[name])) if name in done and name in fresh.offers else had
            for name, had in ledger.pool.items()
        }
        return _marked(without_plans(replace(ledger, pool=pool), done), failed, applying=False)

    # Under the single strategy, a flavor has the resource name that another had before.
    _, failures = sync_clusters(books.store, [books.record])
    books.store.warnings += [f"The projects' quotas were not brought up to date. {why}" for why in failures.values()]
    fresh.change(edit)


def node_names(options: Mapping[str, Any], option: str) -> list[str]:
    return list(dict.fromkeys(name.strip().lower() for name in options.get(option, ())))


def _refresh(books: Books, client: Client) -> Books:
    save_reading(books.store, books.cluster, read_cluster(client, LIST_SECONDS))
    return Books(books.store, books.cluster)


def _marked(ledger: Ledger, names: Collection[str], *, applying: bool) -> Ledger:
    marked = {name: replace(plan, applying=applying) for name, plan in ledger.plans.items() if name in names}
    return replace(ledger, plans={**ledger.plans, **marked})


def _failures_of(work: Callable[[str], None], names: Sequence[str]) -> dict[str, FleetError]:
    def attempt(name: str) -> FleetError | None:
        try:
            work(name)
        except FleetError as error:
            return error
        return None

    with ThreadPoolExecutor(_THREADS) as threads:
        return {name: error for name, error in zip(names, threads.map(attempt, names), strict=True) if error}


def _stopped(error: FleetError, message: str, results: list[Result]) -> FleetError:
    counts = {
        outcome: sum(each["outcome"] == outcome for each in results) for outcome in ("applied", "failed", "waiting")
    }
    if len(results) > 1:
        message += f"\nIt stopped there: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}."
    return type(error)(message, **error.details, nodes=results, changed=bool(counts["applied"] + counts["failed"]))
