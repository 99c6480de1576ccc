"""Applying saved plans batch by batch. The ledger marks a plan as applying before its node is held."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from ..._base.errors import FleetError, Refused, RepartitioningOff
from ..._base.names import some_of
from ..._capacity.amounts import only_gpus, with_gpus
from ..._capacity.ledger import Ledger
from ..._capacity.registered_cluster import RegisteredCluster, needing
from ..._clusters.access.purposes import OUR_MIG_CONFIG_MAP
from ..._clusters.discovery import LIST_SECONDS, read_cluster, save_reading
from ..._kube import drains, eviction, holds
from ..._kube.client import Client
from ..._projects.sync import sync_clusters
from .. import grants, views
from ..plan import planning
from ..plan.save import without_plans
from ..results import (
    AppliedPlan,
)
from ..survey import Survey
from ..workloads import read_gpu_users, refuse_if_busy
from . import config_map, selection
from .node_change import NodeChange

_THREADS = 64


class Rollout:
    """The saved plans of some nodes, checked against the cluster as it is now."""

    def __init__(
        self, cluster: RegisteredCluster, client: Client, found: Survey, chosen: grants.Plans, later: Collection[str]
    ) -> None:
        self.cluster, self.client, self.found, self.plans, self._later = cluster, client, found, chosen, later
        self.changes = {
            name: NodeChange(client, found.nodes[name], plan, found.operator, found.own_cards)
            for name, plan in chosen.items()
        }
        # The others have their layout already, by hand or from a run that was killed.
        self.to_change = [name for name, it in self.changes.items() if not it.is_in_place(found.nodes[name])]

    def check(self, ledger: Ledger, *, may_be_busy: bool = False) -> None:
        """All that can be known before anything is touched."""
        if self.plans and not self.cluster.settings.get("allow_repartitioning"):
            raise RepartitioningOff(
                f"Repartitioning is off for {self.cluster.name}. "
                "Switch it on with the module cluster and allow_repartitioning: true, and off when you are done."
            )
        if self.plans:
            self.cluster.store.refuse_if_unaccepted(f"repartitioning {self.cluster.name}, as the backup allowed")
        self._check_grants(ledger)
        for name in self.to_change:
            node, users = self.found.nodes[name], read_gpu_users(self.client, name)
            holds.refuse_if_held(name, node.hold, holds.MIG)
            if self.changes[name].is_under_way(node):
                continue
            planning.refuse_if_changing(node)
            if not (self.found.operator.policy or self.found.operator.unreadable):
                raise Refused("The cluster has no ClusterPolicy, so no GPU Operator would apply the plan. Install it.")
            if not (users.manager or node.journal):
                raise Refused(
                    f"No MIG manager runs on {name}, so nothing would apply the plan. "
                    "Check the ClusterPolicy's migManager.enabled, and the pods with the label app=nvidia-mig-manager."
                )
            if not may_be_busy:
                refuse_if_busy(name, users, self.changes[name].may_reboot)
        if self.to_change:
            holds.check_right(self.client, self.to_change[0])
            self._offer_entries(self.to_change, dry=True)

    def order(self, ledger: Ledger, last: Collection[str] = ()) -> list[str]:
        """Nodes that a killed run left go first."""
        preferred = sorted(self.plans, key=lambda name: (not self.plans[name].applying, name in last, name))
        return grants.in_safe_order(ledger, self.found.offers, self.plans, preferred)

    def hold(self, names: Sequence[str]) -> None:
        def mark(ledger: Ledger) -> Ledger:
            selection.refuse_if_replaced(ledger, {name: self.plans[name] for name in names})
            self._check_grants(ledger)
            return marked(ledger, names, applying=True)

        self.cluster.change_ledger(mark)
        for name in names:
            self.changes[name].hold()
        if names:
            drains.await_bindings()

    def let_go(self, names: Sequence[str]) -> None:
        """But for those on which the manager may be at work."""
        names = [name for name in names if not self.changes[name].is_under_way(self.found.nodes[name])]
        for name in names:
            self.changes[name].release()
        self.cluster.change_ledger(lambda ledger: marked(ledger, names, applying=False))

    def apply(self, names: Sequence[str], seconds: float, *, rollback: bool) -> dict[str, FleetError]:
        """One batch, all at once. Returns the failures."""
        changing = [name for name in names if name in self.to_change]
        try:
            self.hold(changing)
            self._vacate([it for it in changing if not self.changes[it].is_under_way(self.found.nodes[it])], seconds)
            if changing:
                self._offer_entries(changing, dry=False)
        except FleetError:
            self.let_go(changing)
            raise

        def finish(name: str) -> None:
            change = self.changes[name]
            return change.carry_out(seconds, rollback=rollback) if name in changing else change.finish()

        failures = _failures_of(finish, names)
        done = {name: self.plans[name].id for name in names if name not in failures}
        try:
            _settle(self.cluster, self.client, done, failures)
        except FleetError:
            if not failures:
                raise
        return failures

    def result(self, name: str, outcome: str) -> AppliedPlan:
        view = views.plan_view(self.found.nodes[name], self.plans[name], self.found.offers[name], None, {})
        return {
            "name": name,
            "outcome": outcome,
            "node": view["node"],
            "plan_id": view["plan_id"],
            "cards": view["cards"],
            "capacity_before": view["capacity_before"],
            "capacity_after": view["capacity_after"],
        }

    def _vacate(self, names: Sequence[str], seconds: float) -> None:
        """Borrowers go only once no other pod keeps the batch from changing."""
        users = {name: read_gpu_users(self.client, name) for name in names}
        for name, found in users.items():
            refuse_if_busy(name, found, self.changes[name].may_reboot)
        for name in (name for name, found in users.items() if found.borrowers):
            with needing(self.cluster, "mig_write"):
                ended = eviction.drain(self.client, name, seconds, only=lambda pod: pod.borrows)
            self.cluster.store.warnings.append(
                f"These pods had borrowed cards of {name}, and were ended: {some_of(ended)}."
            )

    def _check_grants(self, ledger: Ledger) -> None:
        current, offers = planning.current_plans(ledger, self.found), self.found.offers
        # One that has begun must be finished, whatever is granted by now.
        begun = {name: plan for name, plan in current.items() if plan.applying}
        coming = {name: plan for name, plan in current.items() if name in self.plans or name in self._later}
        if taken := grants.taken_by(ledger, offers, begun, coming):
            rest = ", or apply it with the other saved plans" if current.keys() - coming.keys() else ""
            remedy = f"Lower their envelopes, plan again with {grants.OVERRIDE}{rest}."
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
            self.cluster.store.warnings.append(
                f"The GPU Operator now reads the ConfigMap {OUR_MIG_CONFIG_MAP}, into which the entries of "
                f"{operator.config_map} were copied. Make that name migManager.config.name in its Helm values too."
            )


def _settle(
    cluster: RegisteredCluster, client: Client, done: Mapping[str, str], failed: Mapping[str, FleetError]
) -> None:
    """The pool learns what the nodes offer now, and only then lets their plans go."""
    fresh = refresh(cluster, client)

    def edit(ledger: Ledger) -> Ledger:
        pool = {
            name: with_gpus(had, only_gpus(fresh.offers[name])) if name in done and name in fresh.offers else had
            for name, had in ledger.pool.items()
        }
        ledger = without_plans(replace(ledger, pool=pool), done)
        for name, error in failed.items():
            told = {"unrestored": not error.details["restored"]} if "restored" in error.details else {}
            ledger = marked(ledger, [name], applying=False, **told)
        return ledger

    # Under the single strategy, a flavor has the resource name that another had before.
    _, failures = sync_clusters(cluster.store, [cluster.record])
    cluster.store.warnings += [f"The projects' quotas were not brought up to date. {why}" for why in failures.values()]
    fresh.change_ledger(edit)


def refresh(cluster: RegisteredCluster, client: Client) -> RegisteredCluster:
    save_reading(cluster.store, cluster.name, read_cluster(client, LIST_SECONDS))
    return RegisteredCluster(cluster.store, cluster.name)


def marked(ledger: Ledger, names: Collection[str], **marks: Any) -> Ledger:
    changed = {name: replace(plan, **marks) for name, plan in ledger.plans.items() if name in names}
    return replace(ledger, plans={**ledger.plans, **changed})


def _failures_of(work: Callable[[str], None], names: Sequence[str]) -> dict[str, FleetError]:
    def attempt(name: str) -> FleetError | None:
        try:
            work(name)
        except FleetError as error:
            return error
        return None

    with ThreadPoolExecutor(_THREADS) as threads:
        return {name: error for name, error in zip(names, threads.map(attempt, names), strict=True) if error}
