"""What a cluster needs to be a hub: the definitions, a namespace, and a role each for readers and writers."""

from __future__ import annotations

from typing import Any

from ..._base.errors import FleetError, Refused, Timeout
from ..._base.polling import poll
from ..._kube.client import is_forbidden
from ..._kube.objects import Difference, Manifest, converge, path_of
from ..._kube.tenancy import POD_SECURITY_LABEL
from .contract import Backend
from .hub import READER, WRITER, Hub
from .hub_objects import GROUP, KIND_LABEL, NAME_ANNOTATION, OTHERS, RESOURCES, VERSION, Resource

_READ = ["get", "list", "watch"]
_VERBS = {READER: _READ, WRITER: [*_READ, "create", "update", "delete"]}
_LABELS = {"app.kubernetes.io/managed-by": "accelfleet"}
_SERVED_WITHIN_SECONDS = 60


def install(hub: Backend, *, dry: bool) -> list[Difference]:
    """What the login may not touch is left alone if the hub works, so that a writer can rotate the key or restore."""
    if not isinstance(hub, Hub):
        return []
    try:
        served = hub.is_served()
    except Refused as error:
        raise Refused(f"{error} Setting a hub up takes an administrator's login.") from None
    differences: list[Difference] = []
    for group in ([_definition(resource) for resource in RESOURCES], _namespace_and_roles(hub)):
        try:
            differences += converge(hub.client, group, (), dry)
        except FleetError as error:
            if not is_forbidden(error):
                raise
            if not served:
                raise Refused(f"Setting up the hub {hub.location} takes an administrator's login. {error}") from None
    if not (dry or served or poll(hub.is_served, bool, _SERVED_WITHIN_SECONDS, 0.1)):
        raise Timeout(f"{hub.client.url} does not serve {GROUP} yet. See `kubectl get crd`, and run again.")
    return differences


def _namespace_and_roles(hub: Hub) -> list[Manifest]:
    metadata = {"name": hub.namespace, "labels": {POD_SECURITY_LABEL: "baseline"}}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    try:
        # One that exists may be someone else's, so it is used as it is.
        exists = hub.client.exists(path_of(namespace))
    except FleetError as error:
        if not is_forbidden(error):
            raise
        exists = True
    return [*([] if exists else [namespace]), *(_role(hub.namespace, name) for name in _VERBS)]


def _role(namespace: str, name: str) -> Manifest:
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": name, "namespace": namespace, "labels": _LABELS},
        "rules": [{"apiGroups": [GROUP], "resources": [each.plural for each in RESOURCES], "verbs": _VERBS[name]}],
    }


def _definition(resource: Resource) -> Manifest:
    text = {"type": "string"}
    fields = {"content": text, "writes": text, "shown": {"type": "object", "additionalProperties": text}}
    spec = {"type": "object", "required": ["content", "writes"], "properties": fields}
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": {"spec": spec}}},
        "additionalPrinterColumns": _columns(resource),
    }
    names = {"kind": resource.kind, "plural": resource.plural, "categories": ["accelfleet"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{GROUP}", "labels": _LABELS},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def _columns(resource: Resource) -> list[dict[str, Any]]:
    label, annotation = (key.replace(".", r"\.") for key in (KIND_LABEL, NAME_ANNOTATION))
    which = {"Kind": f".metadata.labels.{label}", "Record": f".metadata.annotations.{annotation}"}
    shown = {heading: f".spec.shown.{field}" for heading, field in resource.columns.items()}
    paths = which | shown if resource is OTHERS else shown
    age = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
    return [*({"name": heading, "type": "string", "jsonPath": path} for heading, path in paths.items()), age]
