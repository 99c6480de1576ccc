"""A holder's service account and bindings on one cluster.

The account's name has its rights in it. Other rights are thus another account, and no earlier token gains them.
"""

from __future__ import annotations

from typing import Any

from ..._clusters.access.accounts import Account
from ..._kube.client import Client
from ..._kube.objects import Manifest, collection_of
from ..._kube.tenancy import ACCESS_LABEL, MANAGED_BY
from .request import ADMIN, Request

_RBAC = "rbac.authorization.k8s.io"
# On the account: when the last of its tokens ends.
EXPIRES = "accelfleet.io/expires"
# Kubernetes' role `view` has nothing that lies outside a namespace.
_CLUSTER_WIDE = {
    "": ["nodes", "persistentvolumes"],
    "metrics.k8s.io": ["nodes"],
    "storage.k8s.io": ["storageclasses"],
    "node.k8s.io": ["runtimeclasses"],
    "scheduling.k8s.io": ["priorityclasses"],
    "apiextensions.k8s.io": ["customresourcedefinitions"],
}


def account_of(request: Request) -> Account:
    return Account(name=f"access.{request.name}.{request.role or f'project.{request.project}'}")


def service_account(request: Request, expires: str) -> dict[str, Any]:
    account = account_of(request)
    made = _manifest("v1", "ServiceAccount", account.name, request, account.namespace)
    made["metadata"]["annotations"] = {EXPIRES: expires}
    return made | {"automountServiceAccountToken": False}


def bindings(request: Request, member_role: str) -> list[Manifest]:
    account, prefix = account_of(request), f"accelfleet:access:{request.name}"
    subjects = [{"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}]

    def binding(role: str, suffix: str) -> Manifest:
        kind = "RoleBinding" if request.project else "ClusterRoleBinding"
        made = _manifest(f"{_RBAC}/v1", kind, f"{prefix}:{suffix}", request, request.project)
        return made | {"roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role}, "subjects": subjects}

    if request.project:
        return [binding(member_role, member_role)]
    if request.role == ADMIN:
        return [binding("cluster-admin", ADMIN)]
    rules = [
        {"apiGroups": [group], "resources": names, "verbs": ["get", "list", "watch"]}
        for group, names in _CLUSTER_WIDE.items()
    ]
    wide = f"{prefix}:cluster-view"
    role = _manifest(f"{_RBAC}/v1", "ClusterRole", wide, request, None) | {"rules": rules}
    return [role, binding(wide, "cluster-view"), binding("view", "view")]


def on_cluster(client: Client, name: str) -> list[Manifest]:
    """Bindings first, since deleting them takes effect at once."""
    places = [(f"{_RBAC}/v1", kind, None) for kind in ("ClusterRoleBinding", "RoleBinding", "ClusterRole")]
    return [
        {**each, "apiVersion": version, "kind": kind}
        for version, kind, namespace in (*places, ("v1", "ServiceAccount", Account.namespace))
        for each in client.items(collection_of(version, kind, namespace), labelSelector=f"{ACCESS_LABEL}={name}")
        # Someone's copy has our labels too.
        if each["metadata"]["name"].startswith((f"accelfleet:access:{name}:", f"access.{name}."))
    ]


def holders(client: Client) -> list[str]:
    accounts = client.items(collection_of("v1", "ServiceAccount", Account.namespace), labelSelector=ACCESS_LABEL)
    return sorted({each["metadata"]["labels"][ACCESS_LABEL] for each in accounts})


def _manifest(version: str, kind: str, name: str, request: Request, namespace: str | None) -> dict[str, Any]:
    scope = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **scope, "labels": {**MANAGED_BY, ACCESS_LABEL: request.name}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata}
