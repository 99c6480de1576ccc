"""Removing nodes and forgetting clusters, against the real API server and a store."""

import base64
import hashlib
import shutil

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import TakesGrantedCapacity
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.registered_cluster import RegisteredCluster
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.release import release_from_pool
from ansible_collections.accelfleet.core.plugins.module_utils._kube import drains, holds
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig import merge

from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.lab.gpu_stack import gpu_pod
from tests.unit.fleet.test_cloud_nodes import _no_pauses, east  # noqa: F401
from tests.unit.hardware.nodes import A100, gpu_node, node

from .logins import eventually, login

PROD, STEP = {"cluster": "prod"}, "node_removal_step"
PODS = "/api/v1/namespaces/default/pods"
SERVER = {"gw": {"foreign_files": []}}


@pytest.fixture
def going(fleet, plane):
    """The options that remove gpu-2, which has half of the cluster's cards."""
    plane.add_nodes(gpu_node("gpu-1", cards=4), gpu_node("gpu-2", cards=4))
    return {"kubeconfig": shutil.copy(plane.kubeconfig, str(fleet.folder)), "targets": {"gpu-2": None}}


@pytest.fixture
def granting(fleet, plane, going):
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    fleet.serving_pool(**PROD, nodes=["gpu-1", "gpu-2"])
    return lambda cards: fleet.tenant_envelope(**PROD, tenant="vision", gpus={A100: cards})


def remove(fleet, **options):
    steps = ("begin", "drain", "delete", "finish")
    return [fleet.run(STEP, step=step, nodes=list(options["targets"]), **options) for step in steps]


def cordoned(plane):
    return {each["metadata"]["name"]: "unschedulable" in each["spec"] for each in plane.admin.items("/api/v1/nodes")}


def add_pod(plane, name, on):
    spec = {"nodeName": on, "containers": [{"name": "main", "image": "none"}]}
    plane.admin.create(PODS, {"metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    plane.admin.merge_patch(f"{PODS}/{name}/status", {"status": status})


def test_granted_capacity_is_taken_only_for_a_reason_that_the_audit_trail_keeps(fleet, plane, going, granting):
    granting(6)
    said = fleet.refusal(STEP, "takes_granted_capacity", step="begin", **going, override_reason=" ")
    assert f"{A100}: 4 would be left, of 6 granted (vision 6)" in said
    assert cordoned(plane) == {"gpu-1": False, "gpu-2": False}

    remove(fleet, **going, override_reason="burnt out")

    (event,) = [each for each in fleet.audit_info(**PROD)["events"] if "burnt out" in str(each)]
    assert (event["kind"], event["after"]) == ("ledger", {"node gpu-2": {"override_reason": "burnt out"}})
    assert [each["name"] for each in fleet.cluster_node_info(**PROD)["nodes"]] == list(cordoned(plane)) == ["gpu-1"]
    assert [each["changed"] for each in remove(fleet, **going)] == [False] * 4


def test_no_grant_slips_in_once_the_removal_has_begun_and_check_mode_begins_nothing(fleet, plane, going, granting):
    granting(4)
    before = fleet.records()
    assert fleet.run(STEP, check_mode=True, step="begin", **going)["plan"]["released"] == ["gpu-2"]
    assert (fleet.records(), cordoned(plane)["gpu-2"]) == (before, False)

    fleet.run(STEP, step="begin", **going)

    assert cordoned(plane) == {"gpu-1": False, "gpu-2": True}
    fleet.refusal("tenant_envelope", "exceeds_pool", **PROD, tenant="vision", gpus={A100: 5})


def test_a_grant_between_the_check_and_the_swap_is_seen(fleet, granting):
    with fleet.opened() as store:
        write = store.write

        def overtaken(*arguments):
            store.write = write
            granting(5)
            return write(*arguments)

        store.write = overtaken
        with pytest.raises(TakesGrantedCapacity):
            release_from_pool(store, "prod", ["gpu-2"])
        assert list(RegisteredCluster(store, "prod").ledger().pool) == ["gpu-1", "gpu-2"]


def test_a_pool_node_that_has_gone_since_discovery_does_not_count(fleet, plane, going, granting):
    granting(4)
    plane.admin.delete("/api/v1/nodes/gpu-1")
    assert "0 would be left" in fleet.refusal(STEP, "takes_granted_capacity", step="begin", **going)


def test_with_no_store_there_are_no_grants_and_a_wrong_name_gets_a_hint(fleet, plane, going):
    address = gpu_node("gpu-1")["status"]["addresses"][1]["address"]
    by_address = going | {"targets": {address: address}}
    assert "an address of the Node gpu-1" in fleet.refusal(STEP, "invalid_input", step="begin", **by_address)
    begun, *_ = remove(fleet, **going | {"targets": {"gpu-2": None, "gpu1": None}})
    assert "There is no host or Node gpu1. Did you mean gpu-1?" in begun["warnings"]
    assert "There is no host or Node gpu1. Did you mean gpu-1?" in begun["plan"]["notes"]
    assert (list(cordoned(plane)), fleet.path.exists()) == (["gpu-1"], False)


def test_a_budget_holds_a_live_node_but_not_a_dead_one(fleet, plane, going):
    add_pod(plane, "lone", "gpu-2")
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "lone"}}}
    plane.admin.create(budgets, {"metadata": {"name": "lone"}, "spec": budget})
    assert eventually(lambda: plane.admin.get(f"{budgets}/lone")["status"].get("currentHealthy"))
    assert "default/lone has no controller" in fleet.refusal(STEP, "node_busy", step="begin", **going)
    said = fleet.refusal(STEP, "node_busy", step="drain", nodes=["gpu-2"], drain_timeout=0, force=True, **going)
    assert "default/lone: Cannot evict pod as it would violate the pod's disruption budget" in said
    assert "a longer remove_nodes_drain_timeout" in said
    assert not cordoned(plane)["gpu-2"]

    dead = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    plane.admin.merge_patch("/api/v1/nodes/gpu-2/status", dead)
    remove(fleet, **going)

    assert (list(cordoned(plane)), plane.admin.exists(f"{PODS}/lone")) == (["gpu-1"], False)


def test_a_node_that_is_cut_off_keeps_a_pod_with_state_unless_its_device_was_reached(fleet, plane, going):
    plane.admin.create(PODS, gpu_pod("db-0", "default", None, node="gpu-2", owner="StatefulSet"))
    options = going | {"targets": {"gpu-2": "edge"}, "nodes": ["gpu-2"]}
    fleet.run(STEP, step="begin", **options)
    dead = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    plane.admin.merge_patch("/api/v1/nodes/gpu-2/status", dead)
    # As Kubernetes does after five minutes. With no kubelet to confirm it, the pod stays.
    plane.admin.delete(f"{PODS}/db-0")
    for step in ("drain", "begin"):
        said = fleet.refusal(STEP, "node_busy", step=step, **options)
        assert "default/db-0 belongs to a StatefulSet" in said and "set remove_nodes_force" in said
        assert "remove_nodes_drain_timeout" not in said
        assert not cordoned(plane)["gpu-2"]
    assert fleet.run(STEP, check_mode=True, step="begin", force=True, **options)["changed"]
    remove(fleet, **going | {"targets": {"gpu-2": "edge"}}, reached=["edge"])
    assert not plane.admin.exists(f"{PODS}/db-0")


def test_nothing_stays_changed_if_a_pod_lands_before_the_cordon_or_another_holds_a_node(
    fleet, plane, going, granting, monkeypatch
):
    options, before = going | {"targets": {"gpu-1": None, "gpu-2": None}}, fleet.records()
    holds.take(plane.admin, "gpu-2", holds.AUTOSCALE, "a test")
    assert "gpu-2 is held by autoscale" in fleet.refusal(STEP, "node_busy", step="begin", force=True, **options)
    assert cordoned(plane) == {"gpu-1": False, "gpu-2": True}
    holds.release(plane.admin, "gpu-2", holds.AUTOSCALE)

    monkeypatch.setattr(drains, "await_bindings", lambda: add_pod(plane, "late", "gpu-2"))
    assert "default/late has no controller" in fleet.refusal(STEP, "node_busy", step="begin", **options)
    assert (cordoned(plane), fleet.records()) == ({"gpu-1": False, "gpu-2": False}, before)


def test_a_removal_and_a_reset_name_the_cloud_machines_that_go_on_running(fleet, plane, going, east):  # noqa: F811
    for name in ("gpu-1", "gpu-2"):
        fleet.cloud_node(name=name, provider="east", cluster="prod", instance_type="m5.large")
    (note,) = fleet.run(STEP, check_mode=True, step="begin", **PROD, **going)["plan"]["notes"]
    assert "go on running: gpu-2 (m5.large), at 0.096 USD an hour" in note
    paths = {"kubeconfig": str(fleet.folder / "none"), "merged_into": str(fleet.folder / "none")}
    (kept,) = fleet.cluster_forget(**PROD, servers=SERVER, ca_hashes=[], **paths)["kept"]
    assert "gpu-1 (m5.large), gpu-2 (m5.large), at 0.192 USD an hour" in kept


def test_a_local_volume_is_not_given_up_unasked(fleet, plane, going):
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["gpu-2"]}
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/data"},
        "claimRef": {"namespace": "vision", "name": "models"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    plane.admin.create("/api/v1/persistentvolumes", {"metadata": {"name": "removal"}, "spec": spec})
    try:
        assert "the volume of vision/models can be on no other node (on gpu-2)" in fleet.refusal(
            STEP, "node_busy", step="begin", **going
        )
        assert fleet.run(STEP, step="begin", force=True, **going)["plan"]["volumes"] == {"gpu-2": ["vision/models"]}
    finally:
        plane.admin.merge_patch("/api/v1/persistentvolumes/removal", {"metadata": {"finalizers": None}})
        plane.admin.delete("/api/v1/persistentvolumes/removal")


def test_a_server_that_fails_during_the_drain_stops_the_removal_of_another(fleet, plane, going):
    plane.add_nodes(*(node(name, labels={"node-role.kubernetes.io/etcd": "true"}) for name in ("s1", "s2", "s3")))
    options = going | {"targets": {"s3": "s3"}, "nodes": ["s3"]}
    assert "Mend s2 first" in fleet.refusal(STEP, "refused", step="begin", servers={"s2": False}, **options)
    fleet.run(STEP, step="begin", **options)
    plane.admin.merge_patch(
        "/api/v1/nodes/s1/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    )
    assert "Mend s1 first" in fleet.refusal(STEP, "refused", step="drain", **options)


def test_a_reset_forgets_only_its_own_cluster_and_only_when_nothing_depends_on_it(fleet, plane, granting):
    admin = merge.Admin(plane.url, base64.b64encode(plane.ca_cert.encode()).decode(), {"token": "x"})
    own, users = fleet.folder / "prod.yaml", fleet.folder / "config"
    merge.deliver(admin, "prod", plane.url, own, False, False)
    for cluster in ("prod", "other"):
        merge.deliver(admin, cluster, plane.url, users, True, False)
    ours = PROD | {"servers": SERVER, "ca_hashes": [hashlib.sha256(plane.ca_cert.encode()).hexdigest()]}
    options = ours | {"kubeconfig": str(own), "merged_into": str(users)}

    for other in ({"ca_hashes": ["0" * 64]}, {"ca_hashes": []}, {"servers": {"gw": None}}):
        result = fleet.cluster_forget(**options | other)
        assert (result["changed"], bool(result["kept"])) == (False, True)
    foreseen = fleet.cluster_forget(check_mode=True, **options)
    result = fleet.cluster_forget(**options)

    assert foreseen["removed"] == result["removed"] == [f"the kubeconfig {own}", f"the context prod from {users}"]
    assert "Take those nodes out of its serving pool first" in result["kept"][0]
    left = yaml.safe_load(users.read_text())
    assert [entry["name"] for part in ("clusters", "users", "contexts") for entry in left[part]] == ["other"] * 3
    fleet.serving_pool(**PROD, state="absent")
    assert fleet.cluster_forget(**options)["removed"] == ["the store's record of prod"]
    assert fleet.cluster_info()["clusters"] == []
