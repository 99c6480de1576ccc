"""What a change of grants leaves for people to see to: pods that run on, and bindings that members may have made."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TypedDict

from .._base.dig import dig
from .._base.names import some_of
from .._capacity import pod_security
from .._capacity.admission import plain_pods_get, refusals, steered
from .._capacity.amounts import BASIC, GPUS, RESOURCES, group_of, key_of
from .._capacity.cluster_state import ClusterState, Enforcement
from .._capacity.devices import Devices, flavors_by_resource, pool_labels
from .._capacity.drift import binding_in_words, other_bindings
from .._capacity.ledger import Ledger, Quota
from .._capacity.namespaces import Setting
from .._capacity.violations import NOT_GRANTED, OUTSIDE_POOL, breaches, flavors_of, over_quota
from .._clusters.daemons import selects
from .._kube.objects import Manifest
from .._kube.pod_requests import requests_of
from .._kube.tenancy import POD_SECURITY_LABEL, STEERED, is_borrower

_SHOWN = 20
_CLASS = "priorityClassName"


class PodNotice(TypedDict):
    """`devices` is what it asks for, by resource name. `refused` and `restarts_on` are of its next start."""

    project: str
    pod: str
    node: str | None
    devices: dict[str, int]
    breaks_grant: bool
    refused: bool
    restarts_on: list[str]
    reasons: list[str]


def judged(
    pods: Sequence[Manifest], quota: Quota | None, devices: Devices, setting: Setting, found: Enforcement | None
) -> Iterator[PodNotice]:
    """Of one project's pods, all but those that are within its grant and would start again as they are."""
    if not quota:
        yield from (_notice(pod, ["belongs to a project that is removed"], [], []) for pod in pods)
        return
    terms, beyond = setting.terms(quota, devices), _beyond(pods, quota, devices)
    level = pod_security.level_for(quota.pod_security, setting.label(POD_SECURITY_LABEL))
    for pod in pods:
        spec = steered(_as_made(pod), terms) if found and found.steers else _as_made(pod)
        refused = list(refusals(spec, terms)) if found and found.holds else []
        if what := pod_security.breaks(spec, level):
            refused.append(f"breaks the Pod Security level {level} ({', '.join(what)})")
        held, broken = flavors_of(pod, quota, devices), list(_broken(pod, quota, devices))
        moved = sorted(
            it for name, it in flavors_of({"spec": spec}, quota, devices).items() if held.get(name, it) != it
        )
        is_moved = bool(moved and not refused and found and found.steers)
        # What is over one model's count is not refused if it comes back on another.
        (broken if is_moved else refused).extend(over := beyond.get(pod["metadata"]["name"], []))
        notice = _notice(pod, refused, broken, moved if is_moved and _has_a_node(spec, devices) else [])
        if is_moved:
            where = f"restart on {' and '.join(moved)}" if notice["restarts_on"] else "find no node at its next start"
            notice["reasons"].append(f"will {where}")
        if notice["reasons"]:
            yield {**notice, "breaks_grant": bool(broken or over)}


def _notice(pod: Manifest, refused: list[str], broken: list[str], restarts_on: list[str]) -> PodNotice:
    return {
        "project": pod["metadata"]["namespace"],
        "pod": pod["metadata"]["name"],
        "node": pod["spec"].get("nodeName"),
        "devices": {name: count for name, count in requests_of(pod).items() if "/" in name},
        "breaks_grant": True,
        "refused": bool(refused),
        "restarts_on": restarts_on,
        "reasons": [*refused, *broken],
    }


def _broken(pod: Manifest, quota: Quota, devices: Devices) -> Iterator[str]:
    """Admission is over for a pod that waits, so the scheduler gives it what it selects."""
    yield from (it.reason for it in breaches(pod, quota, devices) if it.kind in (OUTSIDE_POOL, NOT_GRANTED))
    if not pod["spec"].keys() & {"nodeName", "schedulingGates"}:
        for flavor in sorted({*flavors_of(pod, quota, devices).values()} - group_of(quota.limits, GPUS).keys()):
            yield f"is already admitted, and can still get {flavor}, which the project is not granted"


def _beyond(pods: Sequence[Manifest], quota: Quota, devices: Devices) -> dict[str, list[str]]:
    """By pod, how it takes the project beyond its amounts. Those that wait count too, and come last."""

    def asks(pod: Manifest) -> Iterator[tuple[str, bool, str, int]]:
        flavors = flavors_of(pod, quota, devices)
        for name, count in requests_of(pod).items():
            key = key_of(GPUS, flavors[name]) if name in flavors else name if name in BASIC else key_of(RESOURCES, name)
            yield from [(pod["metadata"]["name"], is_borrower(pod), key, count)] if count else ()

    ordered = sorted(pods, key=lambda it: ("nodeName" not in it["spec"], it["metadata"]["creationTimestamp"]))
    reasons: dict[str, list[str]] = {}
    for name, reason in over_quota(quota, (ask for pod in ordered for ask in asks(pod))):
        reasons.setdefault(name, []).append(reason)
    return reasons


def _has_a_node(spec: Manifest, devices: Devices) -> bool:
    return any(
        selects(spec, {**node, "labels": {**node["labels"], **pool_labels(flavors_by_resource(node))}})
        for node in devices.pool.values()
    )


def default_warnings(before: Ledger, after: Ledger, devices: Devices) -> Iterator[str]:
    """Where a change of counts alone moves the pods that name no model."""
    for name, quota in sorted(after.quotas.items()):
        if (had := before.quotas.get(name)) and had.enforced and had != quota:
            old = plain_pods_get(had, devices)
            for resource, flavor in plain_pods_get(quota, devices).items():
                was = old.get(resource, flavor)
                if was != flavor and key_of(GPUS, was) in quota.limits and flavor not in quota.default_gpus:
                    yield (
                        f"In {name}, a pod that asks for {resource} and names no model now gets {flavor}, not {was}. "
                        "default_gpus chooses which."
                    )


def pod_warnings(notices: list[PodNotice], ledger: Ledger) -> Iterator[str]:
    def named(pods: list[PodNotice]) -> str:
        return some_of((f"{it['project']}/{it['pod']} {' and '.join(it['reasons'])}" for it in pods), _SHOWN, "; ")

    kept = [each for each in notices if each["project"] in ledger.quotas]
    advice = " Until those that break the grant are deleted, they keep what others may be granted."
    if refused := [each for each in kept if each["refused"]]:
        advice *= any(each["breaks_grant"] for each in refused)
        yield f"These pods are not touched, but their next start will be refused: {named(refused)}.{advice}"
    if broken := [each for each in kept if each["breaks_grant"] and not each["refused"]]:
        yield f"These pods are not touched, but break their grant until they are deleted: {named(broken)}."
    if moved := [each for each in kept if not (each["breaks_grant"] or each["refused"])]:
        yield f"These pods name no model, and would now get another: {named(moved)}."
    left = sorted((each for each in notices if each["project"] not in ledger.quotas), key=lambda it: not it["devices"])
    if left:
        held = (
            " ".join([f"{it['project']}/{it['pod']}", *(f"({n} {name})" for name, n in it["devices"].items())])
            for it in left
        )
        yield f"These pods still run, on what can now be granted to others: {some_of(held, _SHOWN)}. Delete them."


def binding_warnings(before: Ledger, after: Ledger, removed: Collection[str], state: ClusterState) -> Iterator[str]:
    """Where someone has lost access. The bindings are not ours, so they are named and left."""
    for project in sorted(state.namespaces):
        old, new = before.quotas.get(project), after.quotas.get(project)
        if not (project in removed or (old and new and not old.keeps_its_members_in(new))):
            continue
        others = other_bindings(project, state)
        if "RoleBinding" in state.unlisted:
            yield (
                f"Members of {project} may have made role bindings of their own, which this login may not list. "
                f"See `kubectl get rolebindings -n {project}`."
            )
        elif others:
            named = some_of(map(binding_in_words, others), 50)
            yield f"In {project}, role bindings that members may have made still give access: {named}. Review them."


def _as_made(pod: Manifest) -> Manifest:
    """Its spec without what steering, the scheduler and the default class have added. Those have no field manager."""
    managed = [dig(it, "fieldsV1", "f:spec") or {} for it in pod["metadata"].get("managedFields", ())]
    added = (dig(pod, "metadata", "annotations", STEERED) or "").split(",")
    spec = {
        key: value
        for key, value in pod["spec"].items()
        if key not in ("nodeName", _CLASS) or any(f"f:{key}" in fields for fields in managed)
    }
    if _CLASS in added and _CLASS in spec:
        spec[_CLASS] = spec[_CLASS].partition(".")[2]
    return spec | {"nodeSelector": {key: it for key, it in spec.get("nodeSelector", {}).items() if key not in added}}
