"""What a change of grants leaves for people to see to: pods that run on, and bindings that members may have made."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import TypedDict

from .._base.dig import dig
from .._base.errors import FleetError, Refused
from .._base.names import some_of
from .._capacity import pod_security
from .._capacity.admission import refusals, steered
from .._capacity.cluster_state import ClusterState, Enforcement
from .._capacity.devices import Devices
from .._capacity.drift import is_ours
from .._capacity.ledger import Ledger, Quota
from .._capacity.namespaces import Setting
from .._capacity.registered_cluster import RegisteredCluster
from .._capacity.violations import NOT_GRANTED, OUTSIDE_POOL, breaches
from .._kube.client import Client, is_forbidden
from .._kube.objects import Manifest
from .._kube.pod_requests import UNFINISHED, requests_of
from .._kube.tenancy import POD_SECURITY_LABEL

_FEW, _SHOWN = 3, 20
_VARIABLE_IS_IGNORED = {"name": "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED", "value": "false"}


class PodNotice(TypedDict):
    """`refused` says whether its next start would be. `devices` is what it asks for, by resource name."""

    project: str
    pod: str
    node: str | None
    devices: dict[str, int]
    refused: bool
    reasons: list[str]


def read_pods(client: Client, projects: Collection[str]) -> Mapping[str, list[Manifest]] | None:
    """Those that have not finished, by project. None if the login may not list them."""
    paths = [f"/api/v1/namespaces/{name}/pods" for name in projects] if len(projects) <= _FEW else ["/api/v1/pods"]
    pods: dict[str, list[Manifest]] = defaultdict(list)
    try:
        for pod in (pod for path in paths for pod in client.items(path, fieldSelector=UNFINISHED)):
            if pod["metadata"]["namespace"] in projects and "deletionTimestamp" not in pod["metadata"]:
                pods[pod["metadata"]["namespace"]].append(pod)
    except Refused as error:
        if not is_forbidden(error):
            raise
        return None
    return pods


def judged(
    pod: Manifest, quota: Quota | None, devices: Devices, setting: Setting, found: Enforcement | None
) -> PodNotice | None:
    """None for a pod that is within its grant, and would be admitted again."""
    refused, broken = ["belongs to a project that is removed"], []
    if quota:
        spec, terms = _as_made(pod), setting.terms(quota, devices)
        is_held = bool(found and found.holds)
        refused = list(refusals(steered(spec, terms) if found and found.steers else spec, terms)) if is_held else []
        level = pod_security.level_for(quota.pod_security, setting.label(POD_SECURITY_LABEL))
        if what := pod_security.breaks(spec, level):
            refused.append(f"breaks the Pod Security level {level} ({', '.join(what)})")
        broken = [it.reason for it in breaches(pod, quota, devices) if it.kind in (OUTSIDE_POOL, NOT_GRANTED)]
    if not (refused or broken):
        return None
    return {
        "project": pod["metadata"]["namespace"],
        "pod": pod["metadata"]["name"],
        "node": pod["spec"].get("nodeName"),
        "devices": {name: count for name, count in requests_of(pod).items() if "/" in name},
        "refused": bool(refused),
        "reasons": [*refused, *broken],
    }


def pod_warnings(notices: list[PodNotice], ledger: Ledger) -> Iterator[str]:
    def named(pods: list[PodNotice]) -> str:
        return some_of((f"{it['project']}/{it['pod']} {' and '.join(it['reasons'])}" for it in pods), _SHOWN, "; ")

    kept = [each for each in notices if each["project"] in ledger.quotas]
    if refused := [each for each in kept if each["refused"]]:
        yield f"These pods are not touched, but their next start will be refused: {named(refused)}."
    if broken := [each for each in kept if not each["refused"]]:
        yield f"These pods are not touched, but break their grant: {named(broken)}."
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
        others = [it for it in state.objects.get(project, ()) if it["kind"] == "RoleBinding" and not is_ours(it)]
        if "RoleBinding" in state.unlisted:
            yield (
                f"Members of {project} may have made role bindings of their own, which this login may not list. "
                f"See `kubectl get rolebindings -n {project}`."
            )
        elif others:
            named = some_of((f"{it['metadata']['name']} ({_subjects(it)})" for it in others), 50)
            yield f"In {project}, role bindings that members may have made still give access: {named}. Review them."


def runtime_warnings(cluster: RegisteredCluster, client: Client, devices: Devices) -> Iterator[str]:
    """No policy sees what an image sets, so only the nodes' runtime can close this way. onboard sets it so."""
    if "onboarded_on" in cluster.settings or not any(
        it["gpu_manufacturer"] == "NVIDIA" for it in devices.pool.values()
    ):
        return
    try:
        found = list(client.items("/apis/nvidia.com/v1/clusterpolicies"))
    except FleetError:
        found = []
    if not any(_VARIABLE_IS_IGNORED in (dig(policy, "spec", "toolkit", "env") or ()) for policy in found):
        yield (
            f"On {cluster.name}, a pod may get every card of its node by setting NVIDIA_VISIBLE_DEVICES, unless the "
            f"container toolkit has {'='.join(_VARIABLE_IS_IGNORED.values())}. No ClusterPolicy that the login can "
            "read (with the purpose mig_read) shows that."
        )


def _as_made(pod: Manifest) -> Manifest:
    """Its spec without the node, unless its maker set that. A binding has no field manager."""
    is_pinned = any(
        dig(it, "fieldsV1", "f:spec", "f:nodeName") is not None for it in pod["metadata"].get("managedFields", ())
    )
    return {key: value for key, value in pod["spec"].items() if key != "nodeName" or is_pinned}


def _subjects(binding: Manifest) -> str:
    names = some_of(each["name"] for each in binding.get("subjects") or ())
    return f"{binding['roleRef']['name']} for {names or 'nobody'}"
