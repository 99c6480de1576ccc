"""Discovery of cards that no label of NVIDIA's describes, on the real API server."""

from ansible_collections.accelfleet.core.plugins.module_utils._clusters.survey import current_nodes

from tests.unit.hardware.nodes import A100, GPU, dra_device, node, resource_slice

from .logins import login

PROD = {"cluster": "prod"}
SLICES = "/apis/resource.k8s.io/v1/resourceslices"


def test_cards_in_resource_slices_are_counted_and_not_granted(fleet, plane, request):
    plane.add_nodes(node("dra-1", labels={"nvidia.com/gpu.deploy.dra-driver": "true"}))
    plane.admin.create(SLICES, resource_slice("dra-1", [dra_device(0), dra_device(1), dra_device(2, "3g.40gb")]))
    request.addfinalizer(lambda: plane.admin.delete(SLICES))
    fleet.fleet_store()
    assert fleet.cluster(name="prod", **login(plane, "discovery"))["warnings"] == []
    [found] = fleet.cluster_node_info(**PROD)["nodes"]
    names = "gpu_model", "gpu_cards", "gpu_memory_mib", "mig_slices", "driver", "offered_through", "flavors"
    assert [found[name] for name in names] == [A100, 3, 81920, {"3g.40gb": 1}, "580.65.6", "dra", []]


def test_a_grant_of_an_unnamed_card_holds_when_its_model_becomes_known(fleet, plane):
    plane.add_nodes(node("gpu-1", resources={GPU: 4}), node("gpu-2", resources={GPU: 4}))
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    fleet.serving_pool(**PROD, nodes=["gpu-1"])
    fleet.tenant_envelope(**PROD, tenant="vision", gpus={"NVIDIA-unknown": 4})
    for name in ("gpu-1", "gpu-2"):
        labels = {"eks.amazonaws.com/instance-gpu-name": "l4"}
        plane.admin.merge_patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": labels}})
    fleet.cluster_discovery()
    stored = fleet.cluster_node_info(**PROD)["nodes"]
    for nodes in (stored, current_nodes(plane.admin, stored)):
        found = [(each["gpu_model"], each["flavors"][0]["flavor"]) for each in nodes]
        assert found == [("NVIDIA-L4", "NVIDIA-unknown"), ("NVIDIA-L4", "NVIDIA-L4")]
    assert fleet.capacity_info(**PROD)["shortfall"] == []
