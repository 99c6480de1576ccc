"""The hold, drains and a cloud node's way out of its cluster, against the real API server."""

import subprocess
from contextlib import contextmanager

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError, NodeBusy, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._fleet.cloud_node_removal import leaving_cluster
from ansible_collections.accelfleet.core.plugins.module_utils._kube import drains, eviction, holds
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import has_cause, is_forbidden

from tests.lab import tools
from tests.lab.gpu_stack import gpu_pod
from tests.unit.hardware.nodes import A100, gpu_node, node

from .logins import eventually, login
from .mig import PROD, start

NODE, PODS = "/api/v1/nodes/a", "/api/v1/namespaces/default/pods"
SERVER = {"node-role.kubernetes.io/control-plane": "true"}
ALL = "discovery", "projects", "autoscale", "drain"


@pytest.fixture(autouse=True)
def _no_wait_for_bindings(monkeypatch):
    monkeypatch.setattr(drains, "await_bindings", lambda: None)


def state(plane):
    """Whether the node is cordoned, and who holds it."""
    found = plane.admin.get(NODE)
    return found["spec"].get("unschedulable", False), (hold := holds.hold_of(found)) and hold.holder


def test_of_two_that_read_the_same_node_one_gets_it_and_the_refusal_tells_how_to_lift_the_hold(plane):
    plane.add_nodes(node("a"))

    def overtaken(found):
        holds.take(plane.admin, "a", holds.UPGRADE, "a test")
        return holds.taking(found, holds.MIG, "too late")

    with pytest.raises(NodeBusy, match=r"a is held by upgrade since 2\S+Z \(a test\)") as caught:
        holds.swap(plane.admin, "a", overtaken)
    holds.release(plane.admin, "a", holds.MIG)
    assert state(plane) == (True, holds.UPGRADE)

    for command in str(caught.value).partition("by hand: ")[2].split(" && "):
        subprocess.run([tools.binary("kubectl"), f"--kubeconfig={plane.kubeconfig}", *command.split()[1:]], check=True)
    assert (state(plane), holds.take(plane.admin, "none", holds.MIG, "")) == ((False, None), False)


def test_a_drain_waits_for_the_pods_of_a_namespace_that_is_being_deleted(plane):
    plane.add_nodes(node("a"))
    plane.admin.create("/api/v1/namespaces", {"metadata": {"name": "closing"}})
    assert eventually(lambda: plane.admin.exists("/api/v1/namespaces/closing/serviceaccounts/default"))
    start(plane, gpu_pod("web", "closing", None, node="a", owner="ReplicaSet"))
    plane.admin.delete("/api/v1/namespaces/closing")

    def refusal():
        try:
            plane.admin.create("/api/v1/namespaces/closing/configmaps?dryRun=All", {"metadata": {"name": "x"}})
        except Refused as error:
            return error

    error = eventually(refusal)
    assert (error.details["http_status"], has_cause(error, "NamespaceTerminating")) == (403, True)
    assert not is_forbidden(error)
    holds.take(plane.admin, "a", holds.AUTOSCALE, "a test")
    with (
        pytest.raises(NodeBusy, match="closing/web: its namespace is being deleted"),
        holds.released_on_failure(plane.admin, holds.AUTOSCALE, "a"),
    ):
        drains.drain_while_ready(plane.admin, "a", 0)
    assert state(plane) == (False, None)

    kubelet = iter([lambda: None, lambda: plane.admin.delete("/api/v1/namespaces/closing/pods", gracePeriodSeconds=0)])
    assert eviction.drain(plane.admin, "a", 30, lambda: not next(kubelet)()) == []


def test_only_a_missing_right_counts_as_forbidden(plane):
    client = plane.client(login(plane, "discovery", "projects")["token"])
    binding = {"metadata": {"name": "x"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}}
    no_account = gpu_pod("x", "default", None, serviceAccountName="none")
    attempts = (
        (True, lambda: client.get("/api/v1/secrets")),
        (True, lambda: client.merge_patch("/api/v1/namespaces/default", {"metadata": {"labels": {"a": "b"}}})),
        (True, lambda: client.get("/metrics")),
        (True, lambda: client.create("/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings", binding)),
        (False, lambda: start(plane, no_account)),
    )
    for is_right, attempt in attempts:
        with pytest.raises(Refused) as caught:
            attempt()
        assert (caught.value.details["http_status"], is_forbidden(caught.value)) == (403, is_right), caught.value


@pytest.fixture
def end(fleet, plane):
    """Ends a node's machine. Returns the warnings, and how the Node stood at that moment."""
    plane.add_nodes(node("s", labels=SERVER), gpu_node("a", cards=4))
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, *ALL))

    def end(name="a", force=False, cluster="prod"):
        with fleet.opened() as store:
            with leaving_cluster(store, cluster, name, force=force, seconds=0):
                moment = state(plane) if plane.admin.exists(NODE) else None
            return " ".join(store.warnings), moment

    return end


@contextmanager
def refused(plane, code, words):
    with pytest.raises(FleetError, match=words) as caught:
        yield
    assert (caught.value.code, state(plane)) == (code, (False, None))


def test_a_cloud_node_leaves_only_past_the_checks_of_remove_nodes(fleet, plane, end, monkeypatch):
    assert end(cluster="unknown") == ("", (False, None))
    with refused(plane, "refused", "only server of prod"):
        end("s")
    holds.take(plane.admin, "a", holds.UPGRADE, "a test")
    with pytest.raises(NodeBusy, match="held by upgrade"):
        end(force=True)
    holds.release(plane.admin, "a", holds.UPGRADE)

    fleet.serving_pool(**PROD, nodes=["a"])
    fleet.tenant_envelope(**PROD, tenant="vision", gpus={A100: 1})
    with refused(plane, "takes_granted_capacity", "or set force"):
        end()
    fleet.tenant_envelope(**PROD, tenant="vision", state="absent")

    with monkeypatch.context() as patches, refused(plane, "node_busy", "default/late has no controller"):
        patches.setattr(drains, "await_bindings", lambda: start(plane, gpu_pod("late", "default", None, node="a")))
        end()
    plane.admin.delete(f"{PODS}/late", gracePeriodSeconds=0)
    start(plane, gpu_pod("slow", "default", None, node="a", owner="ReplicaSet"))
    with refused(plane, "node_busy", "was not drained(.|\n)*set force"):
        end()
    plane.admin.delete(f"{PODS}/slow", gracePeriodSeconds=0)

    assert end() == ("", (True, holds.CLOUD_NODE))
    assert [each["name"] for each in fleet.cluster_node_info(**PROD)["nodes"]] == ["s"]
    assert (fleet.capacity_info(**PROD)["pool"]["gpus"], end()) == ({}, ("", None))


def test_a_login_that_may_not_drain_still_sees_a_local_volume_and_says_what_it_left_undone(fleet, plane, end):
    fleet.cluster(name="prod", **login(plane, "discovery", "projects", "mig_read"))
    claims = "/api/v1/namespaces/default/persistentvolumeclaims"
    metadata = {"name": "models", "annotations": {"volume.kubernetes.io/selected-node": "a"}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": "pvc-1"}
    plane.admin.create(claims, {"metadata": metadata, "spec": spec})
    try:
        with refused(plane, "node_busy", "the volume of default/models"):
            end()
        said, _ = end(force=True)
    finally:
        plane.admin.merge_patch(f"{claims}/models", {"metadata": {"finalizers": None}})
        plane.admin.delete(f"{claims}/models")
    for words in ("These go with a: the volume of", "a is not drained", "purpose drain", "kubectl delete node a"):
        assert words in said
    assert state(plane) == (False, None)


def test_a_cluster_that_cannot_be_asked_keeps_the_machine_unless_that_is_forced(plane, end):
    mark = {"metadata": {"annotations": {"accelfleet.io/store": "another"}}}
    plane.admin.merge_patch("/api/v1/namespaces/kube-system", mark)
    with refused(plane, "not_owner", "could not be asked.*set force"):
        end()
    assert "kubectl delete node a" in end(force=True)[0]
