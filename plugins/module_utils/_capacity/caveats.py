"""What a grant does not give, and what a cluster cannot enforce, in words for people."""

from __future__ import annotations

from collections.abc import Iterator

from .._base.dig import dig
from .._base.errors import FleetError
from .._hardware.model import DiscoveredNode
from .._kube.client import Client
from .amounts import BASIC, CPU, GPUS, MEMORY, Amounts, group_of, name_of
from .cluster_state import Enforcement
from .devices import Devices
from .ledger import Ledger
from .priority_classes import PREEMPTS, outranks_borrowers
from .resource_quotas import divided

INSTALL = "Run cluster_access for its account with an administrator's kubeconfig, or onboard if that registered it."
_VARIABLE_IS_IGNORED = {"name": "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED", "value": "false"}


def project_caveats(project: str, ledger: Ledger, short: Amounts, devices: Devices) -> Iterator[str]:
    quota = ledger.quotas[project]
    gpus = {flavor: count for flavor, count in group_of(quota.amounts, GPUS).items() if count}
    for flavor, count in gpus.items():
        if flavor not in devices.offered:
            yield f"No node of the pool has {flavor} now, so {project} is allowed none until one does."
        elif flavor not in devices.options:
            yield f"No pod can be led to {flavor}, the second model of its nodes, so {project} is allowed none."
        elif len(devices.offered[flavor]) > 1:
            parts = " and ".join(f"{n} as {name}" for name, n in divided(count, devices.offered[flavor]).items())
            yield f"{flavor} has two resource names, which no quota can add up. So {project} gets {parts}."
    if quota.borrow and not gpus:
        yield f"{project} can borrow only models that it is granted, and it has none."
    if closed := [key for key in (CPU, MEMORY) if quota.limits.get(key) == 0]:
        yield f"{project} has no {' and no '.join(closed)}, so no pod that asks for any can run in it. Give it some."
    promised = {*ledger.granted(), *ledger.capacity({})}
    if unlimited := [key for key in BASIC if key in promised and key not in quota.amounts]:
        yield (
            f"{project} has no limit on {', '.join(unlimited)}, so it can take what others are granted. "
            "Give its envelope and its quota some."
        )
    if lacking := [name_of(key) for key in sorted(short) if quota.amounts.get(key)]:
        yield f"The pool now has less {', '.join(lacking)} than is granted, so {project} may not get all its share."


def _takes_any_pod(node: DiscoveredNode) -> bool:
    """Once it is ready, and not cordoned."""
    return all(
        it["effect"] == "PreferNoSchedule" or it["key"].startswith("node.kubernetes.io/") for it in node["taints"]
    )


def cluster_caveats(ledger: Ledger, devices: Devices, found: Enforcement) -> Iterator[str]:
    """The same words for each project, so that Ansible says them once in a run."""
    cluster = devices.cluster
    if not found.served.holding:
        yield (
            f"{cluster} has no admission policies, which came with Kubernetes 1.30. Its projects are not held to the "
            "pool or to their GPU models."
        )
    elif not found.holds:
        yield f"The admission policies of {cluster} are missing or changed, so no project is held to them. {INSTALL}"
    elif not found.steers:
        why = f"lacks the policy that steers pods. {INSTALL}" if found.served.steering else "cannot steer pods."
        yield (
            f"{cluster} {why} A project's GPU pod must select the pool and its model itself, and is refused with the "
            "lines to add. A pod with no device may run outside the pool."
        )
    elif not any(map(_takes_any_pod, devices.pool.values())):
        yield (
            f"Projects' pods run only in the pool of {cluster}, which has no node without a taint. A pod that "
            "tolerates none will wait: add a node for such pods with serving_pool."
        )
    granted = {found.default_class, *(name for it in ledger.quotas.values() for name in it.priority_classes)}
    for name in sorted(granted & found.classes.keys()) if any(it.borrow for it in ledger.quotas.values()) else ():
        if found.classes[name].get("preemptionPolicy", PREEMPTS) != PREEMPTS:
            yield f"The class {name} of {cluster} never preempts, so holders that use it wait for borrowers."
        elif not outranks_borrowers(found.classes[name]):
            yield f"The class {name} of {cluster} is as low as the borrowers', so holders that use it wait for them."
    mixed = (
        name
        for name, node in devices.pool.items()
        if len(node["flavors"]) > len({it["resource"] for it in node["flavors"]})
    )
    if names := sorted(mixed):
        yield f"{', '.join(names[:10])} of {cluster}: two models are under one resource name, and a pod may get either."


def runtime_caveats(client: Client, devices: Devices, *, is_onboarded: bool) -> Iterator[str]:
    """No policy sees what an image sets, so only the nodes' runtime can close this way. onboard sets it so."""
    if is_onboarded or not any(it["gpu_manufacturer"] == "NVIDIA" for it in devices.pool.values()):
        return
    try:
        found = list(client.items("/apis/nvidia.com/v1/clusterpolicies"))
    except FleetError:
        found = []
    if not any(_VARIABLE_IS_IGNORED in (dig(policy, "spec", "toolkit", "env") or ()) for policy in found):
        yield (
            f"On {devices.cluster}, a pod may get every card of its node by setting NVIDIA_VISIBLE_DEVICES, unless the "
            f"container toolkit has {'='.join(_VARIABLE_IS_IGNORED.values())}. No ClusterPolicy that the login can "
            "read (with the purpose mig_read) shows that. docs/capacity.md has the GPU Operator's values for it."
        )
