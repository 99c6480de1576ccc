"""A project's grant as Kubernetes objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._base.dig import dig
from .._clusters.access.purposes import MEMBER_ROLES
from .._kube.objects import Manifest
from .._kube.tenancy import ENFORCED_LABEL, MANAGED_BY, OURS, POD_SECURITY_LABEL, PROJECT_LABEL, TENANT_LABEL
from . import resource_quotas
from .admission import Terms, terms_of, terms_on
from .amounts import CPU, MEMORY, value_of
from .devices import Devices
from .ledger import Quota
from .pod_security import BASELINE, level_for

RBAC = "rbac.authorization.k8s.io"
# The kinds of a project's objects, with their API and the names that ours have. A quota for a model is named after it.
KINDS = {
    "ResourceQuota": ("v1", (OURS,)),
    "LimitRange": ("v1", (OURS,)),
    "NetworkPolicy": ("networking.k8s.io/v1", (OURS,)),
    "RoleBinding": (f"{RBAC}/v1", tuple(f"{OURS}-{role}" for role in MEMBER_ROLES)),
}
# Under a quota on requests, Kubernetes refuses a container that states none.
_DEFAULT_REQUESTS = {CPU: 100, MEMORY: 128 << 20}


@dataclass(frozen=True)
class Setting:
    """What the objects depend on beside the store. `default_class` is None if the login may not read the classes.

    `classless` is as for `terms_of`. With None the pods were not read, and are taken to be counted rightly now.
    """

    namespace: Manifest | None = None
    default_class: str | None = ""
    has_policies: bool = True
    classless: Sequence[str] | None = None

    def terms(self, quota: Quota, devices: Devices) -> Terms:
        now = terms_on(self.namespace) or Terms()
        default = now.default_class if self.default_class is None else self.default_class
        takers = [f"{each.resource}={each.flavor}" for each in now.options if now.takes_classless(each)]
        return terms_of(quota, devices, default, takers if self.classless is None else self.classless)

    def label(self, key: str) -> str | None:
        value: str | None = dig(self.namespace, "metadata", "labels", key)
        return value


def objects_for(project: str, quota: Quota, devices: Devices, setting: Setting) -> list[Manifest]:
    """In the order to apply them: the limits come before the members who live by them."""
    labels, annotations = {PROJECT_LABEL: project, TENANT_LABEL: quota.tenant}, {}
    if quota.enforced:
        terms = setting.terms(quota, devices)
        level = level_for(quota.pod_security, setting.label(POD_SECURITY_LABEL))
        labels |= {ENFORCED_LABEL: "true", POD_SECURITY_LABEL: level}
        annotations = terms.annotations()
        quotas = resource_quotas.enforced(quota, terms, devices, has_policies=setting.has_policies)
    else:
        quotas = resource_quotas.unenforced(quota, devices)
    objects = [_namespace(project, labels, annotations)]
    objects += [inside(project, "ResourceQuota", name, spec=spec) for name, spec in quotas.items()]
    limits = quota.limits
    if requests := {
        key: str(value_of(key, min(n, limits[key]))) for key, n in _DEFAULT_REQUESTS.items() if limits.get(key)
    }:
        objects.append(
            inside(project, "LimitRange", spec={"limits": [{"type": "Container", "defaultRequest": requests}]})
        )
    if quota.isolate:
        objects.append(inside(project, "NetworkPolicy", spec=_isolation()))
    if quota.members:
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": quota.member_role}
        objects.append(
            inside(project, "RoleBinding", f"{OURS}-{quota.member_role}", roleRef=role, subjects=quota.members)
        )
    return objects


def objects_when_removed(project: str, devices: Devices, setting: Setting) -> list[Manifest]:
    """It can start no pod. The tenant's label goes last, since it tells a later run that there is more to close."""
    labels = {PROJECT_LABEL: project, ENFORCED_LABEL: "true"}
    namespace = _namespace(project, labels | {POD_SECURITY_LABEL: setting.label(POD_SECURITY_LABEL) or BASELINE}, {})
    quotas = [
        inside(project, "ResourceQuota", name, spec=spec) for name, spec in resource_quotas.closed(devices).items()
    ]
    return [*quotas, namespace] if setting.label(PROJECT_LABEL) else [namespace, *quotas]


def inside(project: str, kind: str, name: str = OURS, **content: Any) -> Manifest:
    metadata = {"name": name, "namespace": project, "labels": MANAGED_BY}
    return {"apiVersion": KINDS[kind][0], "kind": kind, "metadata": metadata, **content}


def _namespace(project: str, labels: dict[str, str], annotations: dict[str, str]) -> Manifest:
    metadata = {"name": project, "labels": labels, **({"annotations": annotations} if annotations else {})}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def _isolation() -> dict[str, Any]:
    """Its own pods may come in, and those of namespaces that are no project, such as ingress and monitoring."""
    no_project = {"matchExpressions": [{"key": PROJECT_LABEL, "operator": "DoesNotExist"}]}
    sources = [{"podSelector": {}}, {"namespaceSelector": no_project}]
    return {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": sources}]}
