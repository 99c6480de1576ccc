"""Every machine that is paid for, with its cost and why it stays, for autoscale's result and for the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import TypedDict

from .._capacity.devices import bought_names
from .._capacity.records import stored_ledger
from .._clusters.records import CLUSTER
from .._clusters.running_machines import RunningMachine
from .._providers.machines.costs import BY_HAND, NO_POLICY, NOT_PLANNED, UNCLAIMED
from .._store.store import Store
from .model import Why
from .runs import Run, last_run

# They must fit the run's record. The report calls the rest not planned.
_MOST_NOTED, _LONGEST_REASON = 1500, 400
_UNCLAIMED = Why(UNCLAIMED, "It has this store's tag, but no record claims it. Nothing here will end it.")
_BY_HAND = Why(BY_HAND, "It was made with cloud_node, and runs until that removes it.")
_NO_POLICY = Why(NO_POLICY, "Autoscale bought it, but its cluster has no policy now. Nothing gives it back.")
_NOT_PLANNED = Why(NOT_PLANNED, "No autoscale run has judged it yet. scale_plan_info says whether it can go.")


class PaidMachine(TypedDict):
    """A RunningMachine's fields, and why it stays."""

    name: str
    provider: str
    cluster: str | None
    id: str | None
    instance_type: str
    zone: str
    spot: bool
    hourly_cost: float | None
    currency: str | None
    launched: str | None
    code: str
    reason: str
    as_of: str | None


def note_reasons(run: Run, kept: Mapping[str, Sequence[str]], now: float) -> None:
    noted = {name: [code, reason[:_LONGEST_REASON]] for name, (code, reason) in list(kept.items())[:_MOST_NOTED]}
    run.save(kept=noted, planned=now)


def with_reasons(store: Store, cluster: str, machines: Sequence[RunningMachine]) -> list[PaidMachine]:
    """`as_of` is the time of the autoscale run that gave the reason."""
    has_policy = machines and store.get(CLUSTER, cluster) and stored_ledger(store, cluster).autoscale
    run, views = last_run(store, cluster) if has_policy else {}, []
    for machine in machines:
        noted, is_bought = run.get("kept", {}).get(machine.name), fnmatchcase(machine.name, bought_names(cluster))
        if noted and (is_bought or noted[0] not in ("not_removable", "server")):
            as_of = datetime.fromtimestamp(run["planned"], UTC).isoformat(timespec="seconds")
            views.append(_view(machine, Why(*noted), as_of))
        else:
            views.append(_view(machine, (_NOT_PLANNED if has_policy else _NO_POLICY) if is_bought else _BY_HAND))
    return [{**view, "cluster": cluster} for view in views]


def as_unclaimed(machines: Sequence[RunningMachine]) -> list[PaidMachine]:
    return [_view(machine, _UNCLAIMED) for machine in machines]


def _view(machine: RunningMachine, why: Why, as_of: str | None = None) -> PaidMachine:
    return {
        "name": machine.name,
        "provider": machine.provider,
        "cluster": machine.cluster,
        "id": machine.id,
        "instance_type": machine.instance_type,
        "zone": machine.zone,
        "spot": machine.spot,
        "hourly_cost": machine.hourly_cost,
        "currency": machine.currency,
        "launched": machine.launched,
        "code": why.code,
        "reason": why.reason,
        "as_of": as_of,
    }
