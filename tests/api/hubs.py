"""A hub for a test: a namespace of its own on a control plane, and logins with the hub's roles."""

import json
from contextlib import contextmanager
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub import Hub
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub_objects import RESOURCES
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub_setup import install

from .logins import eventually

_NUMBERS = count()
_RBAC = "rbac.authorization.k8s.io"


def new_namespace():
    return f"hub-{next(_NUMBERS)}"


def objects_path(namespace, plural):
    return f"/apis/accelfleet.io/v1/namespaces/{namespace}/{plural}"


@contextmanager
def empty_hub(plane, namespace=None):
    """The name of a namespace that is set up, and holds no store yet. The definitions stay for the next."""
    namespace = namespace or new_namespace()
    install(Hub(plane.admin, namespace), dry=False)
    try:
        yield namespace
    finally:
        empty(plane, namespace)
        plane.admin.delete(f"/api/v1/namespaces/{namespace}")


def empty(plane, namespace):
    for resource in RESOURCES:
        plane.admin.delete(objects_path(namespace, resource.plural))


@pytest.fixture(scope="module", name="modules_hub")
def modules_hub_fixture(control_plane):
    with empty_hub(control_plane) as namespace:
        yield namespace


@pytest.fixture(name="hub_namespace")
def hub_namespace_fixture(control_plane, modules_hub):
    """One for a file's tests, emptied after each: deleting a namespace costs the server far more."""
    yield modules_hub
    empty(control_plane, modules_hub)


def token_with_role(plane, namespace, role, seconds=30 * 86_400):
    """Of the service account `role` in that namespace, which has accelfleet-reader or accelfleet-writer alone."""
    metadata = {"name": role, "namespace": namespace}
    binding = {
        "metadata": metadata,
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": f"accelfleet-{role}"},
        "subjects": [{"kind": "ServiceAccount", **metadata}],
    }
    plane.admin.create(f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": metadata})
    plane.admin.create(f"/apis/{_RBAC}/v1/namespaces/{namespace}/rolebindings", binding)
    token = accounts.request_token(plane.admin, accounts.Account(namespace, role), seconds)
    client = plane.client(token)

    def may_read():
        try:
            return client.get(objects_path(namespace, "fleetrecords"), limit=1)
        except FleetError:
            return None

    assert eventually(may_read)
    return token


def write_kubeconfig(path, plane, token=None, *, url=None, user=None):
    path.with_suffix(".crt").write_text(plane.ca_cert)
    parts = {
        "cluster": {"server": url or plane.url, "certificate-authority": path.with_suffix(".crt").name},
        "user": user or {"token": token},
        "context": {"cluster": "hub", "user": "hub"},
    }
    sections = {f"{kind}s": [{"name": "hub", kind: body}] for kind, body in parts.items()}
    path.write_text(json.dumps({"current-context": "hub", **sections}))
    return path
