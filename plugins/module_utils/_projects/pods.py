"""Projects' pods, and the models that those with no model's class hold.

A quota tells pods apart only by their class, so one model's quota takes all that have none. That is the default
model's, but while such pods run on another model, that one's.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from .._base.errors import Refused
from .._capacity.admission import Terms, terms_on
from .._capacity.cluster_state import ClusterState
from .._capacity.devices import Devices, label_safe
from .._capacity.ledger import Ledger, Quota
from .._capacity.violations import flavors_of
from .._kube.client import Client, is_forbidden
from .._kube.objects import Manifest
from .._kube.pod_requests import UNFINISHED
from .._kube.tenancy import CLASS_PREFIX

_FEW = 3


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


def with_classless(client: Client, state: ClusterState, ledger: Ledger, devices: Devices) -> ClusterState:
    """Pods are read only where a project's models change, or where its quotas still go by such pods."""

    def is_open(name: str, quota: Quota) -> bool:
        wanted, now = state.setting(name).terms(quota, devices), terms_on(state.namespaces[name]) or Terms()
        models = [{(each.resource, each.flavor) for each in it.options} for it in (wanted, now)]
        return any(map(wanted.rivals, wanted.options)) and bool(wanted.classless or models[0] != models[1])

    held = {name: quota for name, quota in ledger.quotas.items() if quota.enforced and name in state.namespaces}
    names = {name for name, quota in held.items() if is_open(name, quota)}
    if (pods := read_pods(client, names)) is None:
        return state
    return replace(state, classless={name: _classless(pods.get(name, []), held[name], devices) for name in names})


def _classless(pods: list[Manifest], quota: Quota, devices: Devices) -> list[str]:
    counts = Counter(
        f"{resource}={label_safe(flavor)}"
        for pod in pods
        if not pod["spec"].get("priorityClassName", "").startswith(CLASS_PREFIX)
        for resource, flavor in flavors_of(pod, quota, devices).items()
    )
    return sorted(counts, key=lambda name: (-counts[name], name))
