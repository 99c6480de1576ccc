"""What an upgrade tells its user: the plan, what became of a node that failed, and how it all ended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._k3s.skew import some
from .plan import Plan

_LOST = {"msg": "The connection was lost. Run again when it is back: the upgrade resumes.", "code": "unreachable"}


@dataclass(frozen=True)
class HostOutcome:
    """Only one host of a cluster has its `plan`."""

    name: str
    cluster: str
    state: str
    failure: Mapping[str, str]
    plan: Mapping[str, Any]
    snapshot: str | None
    notes: Sequence[str]


def plan_lines(plan: Plan) -> list[str]:
    if not plan.steps:
        return ["nothing to upgrade"]
    batches = [some([f"{host} (from {plan.steps[host].before})" for host in batch]) for batch in plan.batches]
    stages = ["a snapshot"] * plan.takes_snapshot + batches
    return [f"the upgrade to {plan.target}, in order", *(f"  {stage}" for stage in stages)]


def sequel(
    failure: Mapping[str, str], undo: Mapping[str, Any], undo_failure: Mapping[str, str], snapshot: str | None
) -> dict[str, str]:
    """A node's failure, with what became of the node. `undo` is what k3s_binary answered when asked to go back."""
    if undo.get("stuck"):
        restore = (
            f"or go back with the restore playbook and restore_from={snapshot}"
            if snapshot
            else "or restore your own backup of the datastore"
        )
        said = (
            "It keeps the new binary and stays cordoned, since the old one may not be safe on what the new one has "
            f"written. Mend it and run upgrade again, {restore}"
        )
    elif undo_failure:
        said = f"Putting it back as it was failed too, so it may be left cordoned. {undo_failure['msg']}"
        said += "\nMend it and run upgrade again, which resumes."
    elif undo.get("untouched"):
        said = "It is as an earlier run left it: cordoned, with its new binary on trial."
    elif undo.get("before"):
        said = f"It was rolled back, and is in service on {undo['before']}."
    else:
        said = "Its binary was not changed, and its cordon is as it was found."
    return {**failure, "msg": f"{failure['msg']}\n{said}"}


def summarise(hosts: Sequence[Sequence[Any]], check_mode: bool) -> dict[str, Any]:
    """Each host comes as the fields of a HostOutcome."""
    by_cluster: dict[str, list[HostOutcome]] = {}
    for host in (HostOutcome(*fields) for fields in hosts):
        by_cluster.setdefault(host.cluster, []).append(host)
    clusters = {name: _outcome(members) for name, members in sorted(by_cluster.items())}
    lines = [line for name, outcome in clusters.items() for line in _lines(name, outcome, check_mode)]
    return {"clusters": clusters, "lines": lines}


def _outcome(hosts: Sequence[HostOutcome]) -> dict[str, Any]:
    plan = next((host.plan for host in hosts if host.plan), {})
    # A host that lost its connection has left the play without a word, in the midst of a stage.
    failed = {
        host.name: host.failure or _LOST for host in hosts if host.failure or host.state not in ("waiting", "upgraded")
    }
    upgraded = [host.name for host in hosts if host.state == "upgraded"]
    pending = [name for batch in plan.get("batches", ()) for name in batch if name not in (*upgraded, *failed)]
    return {
        "version": plan.get("target"),
        "upgraded": upgraded,
        "unchanged": [host.name for host in hosts if host.name not in {*upgraded, *pending, *failed}],
        "pending": pending,
        "failed": failed,
        "snapshot": next(filter(None, (host.snapshot for host in hosts)), None),
        "notes": [*plan.get("notes", ()), *(note for host in hosts for note in host.notes)],
    }


def _lines(name: str, outcome: Mapping[str, Any], check_mode: bool) -> list[str]:
    total = sum(len(outcome[part]) for part in ("upgraded", "unchanged", "pending", "failed"))
    there = len(outcome["upgraded"]) + len(outcome["unchanged"])
    if outcome["version"]:
        lines = [f"Cluster {name}: {there} of {total} nodes in this run are on {outcome['version']}"]
    else:
        lines = [f"Cluster {name}: none of the {total} nodes in this run was touched"]
    parts = {"Upgraded": outcome["upgraded"], "Would be upgraded" if check_mode else "Not begun": outcome["pending"]}
    lines += [f"  {title}: {some(names)}" for title, names in parts.items() if names]
    sharing: dict[str, list[str]] = {}
    for host, failure in outcome["failed"].items():
        sharing.setdefault(failure["msg"], []).append(host)
    for message, names in sharing.items():
        lines += [f"  {some(names)}: FAILED", *(f"    {line}" for line in message.splitlines())]
    if outcome["snapshot"]:
        lines.append(f"  The snapshot from before the upgrade: {outcome['snapshot']}")
    return lines + [f"  {note}" for note in outcome["notes"]]
