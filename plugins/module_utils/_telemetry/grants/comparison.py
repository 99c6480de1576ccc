"""A cluster's objects against those that its ledger wants. It only reads."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

from ..._base.errors import Refused
from ..._capacity.caveats import cluster_caveats, runtime_caveats
from ..._capacity.cluster_state import ClusterState, read_state
from ..._capacity.devices import Devices
from ..._capacity.drift import Change, binding_in_words, other_bindings, project_changes, shared_changes
from ..._capacity.ledger import Ledger, Quota
from ..._kube.client import Client, is_forbidden
from ..._kube.objects import Manifest, title_of
from ..statuses import lacking

MISSING, CHANGED, UNWANTED = "missing", "changed", "unwanted"
_HOLDING = ("Namespace", "ResourceQuota")


class Drift(TypedDict):
    """`project` is None for what all projects share: policies, priority classes and the nodes' labels."""

    project: str | None
    object: str
    problem: str


@dataclass(frozen=True)
class Comparison:
    """None stands for what was not compared, and `gap` says why."""

    drift: Sequence[Drift] | None = None
    synced: Mapping[str, bool | None] = field(default_factory=dict)
    enforced: Mapping[str, bool | None] = field(default_factory=dict)
    caveats: Sequence[str] = ()
    default_class: str | None = None
    gap: str | None = None
    other_bindings: Mapping[str, list[str]] = field(default_factory=dict)


def not_compared(ledger: Ledger, gap: str | None = None) -> Comparison:
    """The store alone can tell only what is not so."""
    return Comparison(
        synced=dict.fromkeys(ledger.unsynced, False),
        enforced={name: False for name, quota in ledger.quotas.items() if not quota.enforced},
        gap=gap,
    )


def compare(
    client: Client, ledger: Ledger, devices: Devices, present: Collection[str], *, is_onboarded: bool
) -> Comparison:
    """`devices` are of the stored nodes, as a sync would have them. `present` names the nodes that exist now."""
    if not (projects := sorted({*ledger.quotas, *ledger.unsynced})):
        return Comparison(drift=[])
    try:
        state = read_state(client, projects, enforcement=any(each.enforced for each in ledger.quotas.values()))
    except Refused as error:
        if not is_forbidden(error):
            raise
        return not_compared(ledger, lacking("read the projects' quotas and bindings", "projects"))
    found = _compared(projects, ledger, devices, state, present)
    others = {
        name: [binding_in_words(it) for it in other_bindings(name, state) if _lets_others_in(it, name, quota)]
        for name, quota in ledger.quotas.items()
        if "RoleBinding" not in state.unlisted
    }
    runtime = runtime_caveats(client, devices, is_onboarded=is_onboarded) if state.enforcement else ()
    return replace(found, caveats=[*found.caveats, *runtime], other_bindings=others)


def _lets_others_in(binding: Manifest, project: str, quota: Quota) -> bool:
    """Charts bind the namespace's own service accounts, which only its members can use."""

    def who(subject: Manifest) -> tuple[str, str, str]:
        return subject["kind"], subject["name"], subject.get("namespace") or project

    members = set(map(who, quota.members))
    return any(
        each not in members and each[::2] != ("ServiceAccount", project)
        for each in map(who, binding.get("subjects") or ())
    )


def _compared(
    projects: Sequence[str], ledger: Ledger, devices: Devices, state: ClusterState, present: Collection[str]
) -> Comparison:
    changes = {name: project_changes(name, ledger, devices, state) for name in projects}
    drift = [_drift(name, change) for name, due in changes.items() for change in due]
    synced = {name: not due and name not in ledger.unsynced for name, due in changes.items()}
    if not (shared := state.enforcement):
        gap = state.denied and lacking("read the admission policies and priority classes", "projects")
        return Comparison(drift, synced, not_compared(ledger).enforced, gap=gap)
    for change in shared_changes(ledger, devices, shared):
        is_gone = change.subject["kind"] == "Node" and change.subject["metadata"]["name"] not in present
        drift.append(_drift(None, replace(change, found=None) if is_gone else change))
    drift += [Drift(project=None, object=title_of(each), problem=f"{MISSING} or {CHANGED}") for each in shared.outdated]
    # The policies go by the namespace's labels and annotations, and the counts by its quotas.
    loose = {name for name, due in changes.items() if any(it.subject["kind"] in _HOLDING for it in due)}
    enforced = {name: quota.enforced and shared.holds and name not in loose for name, quota in ledger.quotas.items()}
    return Comparison(drift, synced, enforced, list(cluster_caveats(ledger, devices, shared)), shared.default_class)


def _drift(project: str | None, change: Change) -> Drift:
    problem = MISSING if not change.found else CHANGED if change.wanted else UNWANTED
    return {"project": project, "object": change.title, "problem": problem}
