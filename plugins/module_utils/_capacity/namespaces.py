"""A project's quota as Kubernetes objects, and what of it Kubernetes cannot enforce."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._clusters.access.purposes import MEMBER_ROLES
from .._hardware.model import DiscoveredNode
from .._kube.objects import Manifest
from .amounts import BASIC, CPU, GPUS, MEMORY, RESOURCES, Amounts, group_of, name_of, value_of
from .flavors import resources_by_flavor
from .ledger import Ledger, Quota

PROJECT_LABEL, TENANT_LABEL = "accelfleet.io/project", "accelfleet.io/tenant"
_NAME = "accelfleet"
_RBAC = "rbac.authorization.k8s.io"
# Closed even before the first such node joins.
_USUAL_GPUS = ("nvidia.com/gpu", "nvidia.com/gpu.shared", "amd.com/gpu")
# Under a quota on requests, Kubernetes refuses a container that states none.
_DEFAULT_REQUESTS = {CPU: 100, MEMORY: 128 << 20}


@dataclass(frozen=True)
class Devices:
    """`names` is every resource name that leads to a device of the cluster, in the pool or not."""

    names: frozenset[str]
    of_flavor: Mapping[str, set[str]]
    of_pool_flavor: Mapping[str, set[str]]

    @classmethod
    def of(cls, nodes: Sequence[DiscoveredNode], pool: Collection[str]) -> Devices:
        names = {name for node in nodes for name in (*node["gpu_resources"], *node["resources"])}
        managed = (node for node in nodes if node["name"] in pool)
        return cls(frozenset({*names, *_USUAL_GPUS}), resources_by_flavor(nodes), resources_by_flavor(managed))


def objects_for(project: str, ledger: Ledger, devices: Devices) -> tuple[list[Manifest], list[Manifest]]:
    """Those that should exist, and those that should not. The limits come before the members who live by them."""

    def inside(version: str, kind: str, name: str = _NAME, **content: Any) -> Manifest:
        metadata = {"name": name, "namespace": project, "labels": {"app.kubernetes.io/managed-by": _NAME}}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, **content}

    quota = ledger.quotas.get(project)
    labels = {PROJECT_LABEL: project, TENANT_LABEL: quota.tenant} if quota else {}
    limits = quota.limits if quota else {}
    requests = {
        key: str(value_of(key, min(size, limits[key]))) for key, size in _DEFAULT_REQUESTS.items() if limits.get(key)
    }
    optional = [
        (
            bool(requests),
            inside("v1", "LimitRange", spec={"limits": [{"type": "Container", "defaultRequest": requests}]}),
        ),
        (bool(quota and quota.isolate), inside("networking.k8s.io/v1", "NetworkPolicy", spec=_isolation())),
        *(
            (
                bool(quota and quota.members and quota.member_role == role),
                inside(
                    f"{_RBAC}/v1",
                    "RoleBinding",
                    f"{_NAME}-{role}",
                    roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
                    subjects=quota.members if quota else [],
                ),
            )
            for role in MEMBER_ROLES
        ),
    ]
    # A removed project keeps its ResourceQuota, with every device at 0: without one it could take them all.
    always = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": project, "labels": labels}},
        inside(
            "v1", "ResourceQuota", spec={"hard": _hard(limits, group_of(quota.burst if quota else {}, GPUS), devices)}
        ),
    ]
    return always + [each for on, each in optional if on], [each for on, each in optional if not on]


def caveats(quota: Quota, ledger: Ledger, short: Amounts, devices: Devices) -> Iterator[str]:
    for flavor in (flavor for flavor, count in group_of(quota.amounts, GPUS).items() if count):
        names = sorted(devices.of_pool_flavor.get(flavor, ()))
        for name in names:
            # The same words for each of them, so that Ansible says it once in a run.
            if len(sharing := {flavor, *(each for each, theirs in devices.of_flavor.items() if name in theirs)}) > 1:
                yield (
                    f"{', '.join(sorted(sharing))} share the resource {name}. Kubernetes limits how many a "
                    "project takes, not which: pods choose with a node selector on nvidia.com/gpu.product."
                )
        if not names:
            yield f"No node of the pool has {flavor} now, so the namespace is allowed none until one does."
        if len(names) > 1:
            yield f"{flavor} is offered as {' and as '.join(names)}, and Kubernetes allows the whole quota under each."
    if closed := [key for key in (CPU, MEMORY) if quota.limits.get(key) == 0]:
        yield f"The project has no {' and no '.join(closed)}, so no pod that asks for any can run in it. Give it some."
    promised = {*ledger.granted(), *ledger.capacity({})}
    if unlimited := [key for key in BASIC if key in promised and key not in quota.amounts]:
        yield (
            f"The project has no limit on {', '.join(unlimited)}, so it can take what others are granted. "
            "Give its envelope and its quota some."
        )
    if lacking := [name_of(key) for key in sorted(short) if quota.amounts.get(key)]:
        yield f"The pool now has less {', '.join(lacking)} than is granted, so the project may not get all its share."


def _hard(limits: Amounts, bursting: Collection[str], devices: Devices) -> dict[str, str]:
    counts = dict.fromkeys(devices.names, 0) | group_of(limits, RESOURCES)
    for flavor, count in group_of(limits, GPUS).items():
        # The cards of a burst may not be bought yet, and they come whole.
        for name in devices.of_pool_flavor.get(flavor) or (_USUAL_GPUS[:1] if flavor in bursting else ()):
            counts[name] = counts.get(name, 0) + count
    basic = {key: value_of(key, limits[key]) for key in BASIC if key in limits}
    return {f"requests.{name}": str(value) for name, value in sorted({**counts, **basic}.items())}


def _isolation() -> dict[str, Any]:
    """Its own pods may come in, and those of namespaces that are no project, such as ingress and monitoring."""
    no_project = {"matchExpressions": [{"key": PROJECT_LABEL, "operator": "DoesNotExist"}]}
    sources = [{"podSelector": {}}, {"namespaceSelector": no_project}]
    return {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": sources}]}
