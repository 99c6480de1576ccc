"""Slips of a name and of kubectl that would cost data or money, against the real API server and the fake AWS."""

import time

from ansible_collections.accelfleet.core.plugins.module_utils._kube import drains
from ansible_collections.accelfleet.core.plugins.module_utils._kube.losses import Drain

from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.lab.gpu_stack import gpu_pod
from tests.unit.fleet.test_cloud_nodes import _no_pauses, east  # noqa: F401
from tests.unit.hardware.nodes import node
from tests.unit.scaling.pods import pod

from .logins import eventually, login
from .mig import start
from .scheduler_judge import PODS
from .test_autoscale import add_volume  # noqa: F401

WORKER = {"provider": "east", "instance_type": "m5.large", "cluster": "prod"}


def test_only_a_machines_own_node_goes_and_its_volume_counts_without_one(fleet, plane, east, add_volume):  # noqa: F811
    plane.add_nodes(node("server", labels={"node-role.kubernetes.io/control-plane": "true"}), node("edge-1"))
    later = time.time() + 1
    fleet.cluster(name="prod", **login(plane, "discovery", "autoscale", "drain"))
    fleet.cloud_node(name="first", **WORKER)
    # Both times are in whole seconds.
    time.sleep(max(0, later - time.time()))
    assert "had a Node called edge-1" in str(fleet.cloud_node(name="edge-1", **WORKER)["warnings"])
    moved = fleet.cloud_node(name="edge-1", cluster="prdo", check_mode=True)
    assert "If it has joined prod, it is still a node there" in str(moved["warnings"])
    assert "Did you mean edge-1?" in str(fleet.cloud_node(name="edge1", state="absent")["warnings"])

    # It is not taken for the server, or the way out would be force.
    add_volume("first")
    assert "default/results" in fleet.refusal("cloud_node", "node_busy", name="first", state="absent")
    assert "default/results" in str(drains.read_losses(plane.admin, {"first": Drain(for_good=True)}))
    plane.add_nodes(node("first"))
    start(plane, gpu_pod("batch", "default", None, node="first", owner="Job"))
    forced = fleet.cloud_node(name="first", state="absent", force=True, check_mode=True)
    assert "start again or fail: default/batch." in str(forced["warnings"])

    assert "another machine's" in fleet.refusal("cloud_node", "conflict", name="edge-1", state="absent")
    fleet.cloud_node(name="edge-1", state="absent", force=True)
    assert len(east.instances()) == 1 and not plane.admin.get("/api/v1/nodes/edge-1")["spec"].get("unschedulable")

    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "mistyped"}}
    plane.admin.create(PODS, pod("waits", "80", owner=None, volumes=[claim]))
    eventually(lambda: plane.admin.get(f"{PODS}/waits")["status"].get("conditions"))
    plan = fleet.scale_plan_info(cluster="prod")
    assert (plan["scale_up"], [each["code"] for each in plan["unschedulable"]]) == ([], ["no_volume"])

    too_dear = fleet.refusal("cloud_node", "not_found", name="new", provider="east", min_vcpus=2, max_price=0.01)
    assert "m7g.large, costs 0.0816" in too_dear
