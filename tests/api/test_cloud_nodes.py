"""cloud_node and the node's cluster, against the real API server and the fake AWS."""

from ansible_collections.accelfleet.core.plugins.module_utils._kube import drains

from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.lab.gpu_stack import gpu_pod
from tests.unit.fleet.test_cloud_nodes import _no_pauses, east  # noqa: F401
from tests.unit.hardware.nodes import node

from .logins import login
from .mig import start


def test_a_busy_node_stays_and_an_idle_or_dead_one_goes_with_its_node(fleet, plane, east, monkeypatch):  # noqa: F811
    monkeypatch.setattr(drains, "await_bindings", lambda: None)
    nodes = [node("server", labels={"node-role.kubernetes.io/control-plane": "true"})]
    # The inventory's name for the cluster is not the registry's.
    worker = {"provider": "east", "instance_type": "m7g.large", "cluster": "site", "k3s_role": "agent"}
    devices = {name: fleet.cloud_node(name=name, **worker)["device"] for name in ("busy", "idle")}
    for name, device in devices.items():
        nodes.append(node(name))
        nodes[-1]["status"]["nodeInfo"]["architecture"] = "arm64"
        nodes[-1]["status"]["addresses"] = [{"type": "InternalIP", "address": device["private_ip"]}]
    plane.add_nodes(*nodes)
    fleet.cluster(name="prod", **login(plane, "discovery", "autoscale", "drain"))
    start(plane, gpu_pod("training", "default", None, node="busy"))
    dry = fleet.cloud_node(name="new", provider="east", cluster="prod", min_gpus=1, check_mode=True)
    assert dry["device"]["instance_type"] == "g5g.xlarge"

    for check_mode in (True, False):
        assert "default/training" in fleet.refusal(
            "cloud_node", "node_busy", name="busy", state="absent", check_mode=check_mode
        )
    assert fleet.cloud_node(name="idle", state="absent", check_mode=True)["changed"] and len(east.instances()) == 2

    seen = []
    east.intercept(
        "TerminateInstances",
        lambda call: seen.append(plane.admin.get("/api/v1/nodes/idle")["spec"]["unschedulable"]) or east.serve(call),
    )
    assert fleet.cloud_node(name="idle", state="absent")["warnings"] == []
    assert seen == [True] and [each["id"] for each in east.instances()] == [devices["busy"]["instance_id"]]

    east.client().terminate_instances(InstanceIds=[devices["busy"]["instance_id"]])
    assert "default/training" in fleet.cloud_node(name="busy", state="absent", timeout=0)["warnings"][0]
    assert [each["metadata"]["name"] for each in plane.admin.items("/api/v1/nodes")] == ["server"]
    assert fleet.device_node_info()["devices"] == []
