"""Putting a cluster's plan where its steps read it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from ..site.state import RunState
from .model import ClusterPlan
from .plan import Planner


def keep(state: RunState, planner: Planner, plan: ClusterPlan) -> None:
    cluster = planner.cluster.name
    for host, own in plan.hosts.items():
        state.table("plans")[host] = own
        state.places[host] = replace(state.places[host], node_name=own.node_name, schedulable=own.schedulable)
    for host, failure in plan.failures.items():
        state.fail(host, failure)
    for host, secrets in plan.secrets.items():
        state.table("secrets")[host] = secrets
    for name, value in plan.notes.items():
        state.notes(cluster)[name] = value
    state.table("nodes")[cluster] = plan.nodes
    state.steps[cluster] = plan.steps
    if any(step.changes for step in plan.steps):
        running = {name for name in plan.nodes if planner.hosts[name].is_running}
        waiting = plan.notes.get("network", {}).get("changed", ())
        state.fallbacks[cluster] = partial(_leave, replace(planner), running, waiting)


def _leave(planner: Planner, running: Collection[str], waiting: Collection[str], state: RunState) -> None:
    """New nodes wait for no wave or window, so they are planned again as if --limit had named only them.

    The `waiting` variables are the whole site's. Unset, they keep the values that its gateway has.
    """
    playing = [name for name in state.remaining(planner.cluster.name) if name not in running]
    for name in running:
        state.note_host(name, {"left": True})
    lead = state.leads[planner.cluster.name] = replace(planner.lead, in_play=planner.lead.server in playing)
    hosts = {
        name: replace(host, in_play=name in playing, variables={**host.variables, **dict.fromkeys(waiting)})
        for name, host in planner.hosts.items()
    }
    narrowed = replace(planner, cluster=replace(planner.cluster, playing=playing), lead=lead, hosts=hosts)
    keep(state, narrowed, narrowed.plan())
