import re

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.survey import survey
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe

from tests.unit.hardware.nodes import gpu_node, mig_mixed_node, mig_single_node, node

RBAC = "/apis/rbac.authorization.k8s.io/v1"
MAPS = "/api/v1/namespaces/gpu-operator/configmaps"
PAIRS = "mig-configs: {pairs: [{devices: all, mig-enabled: true, mig-devices: {1g.10gb: 2}}]}"
NODES = [
    {"metadata": {"name": "survey-bare"}},
    node("survey-cpu", labels={"node.openshift.io/os_id": "rhcos"}, resources={"example.com/dongle": 2000}),
    mig_mixed_node("survey-mixed", slices={"1g.10gb+me": 1, "3g.40gb": 1}, replicas=2, renamed=True),
    mig_single_node("survey-pairs", labels={"nvidia.com/mig.config": "pairs"}),
    mig_single_node("survey-single", cordoned=True),
    gpu_node("survey-whole", images=50, taints=[{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]),
]


@pytest.fixture(scope="module")
def plane(control_plane):
    plane = control_plane
    plane.add_nodes(*NODES)
    if not plane.admin.exists("/api/v1/namespaces/gpu-operator"):
        plane.admin.create("/api/v1/namespaces", {"metadata": {"name": "gpu-operator"}})
    plane.admin.create(MAPS, {"metadata": {"name": "default-mig-parted-config"}, "data": {"config.yaml": PAIRS}})
    yield plane
    plane.admin.delete(f"{MAPS}/default-mig-parted-config")
    for each in NODES:
        plane.admin.delete(f"/api/v1/nodes/{each['metadata']['name']}")


def account(plane, name):
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    plane.admin.create(accounts, {"metadata": {"name": name}})
    return plane.client(plane.admin.create(f"{accounts}/{name}/token", {"spec": {}})["status"]["token"])


def surveyed(client):
    nodes = []
    return survey(client, nodes.append), {each["name"]: each for each in nodes}


def test_nodes_come_back_as_they_were_built(plane):
    summary, nodes = surveyed(plane.admin)
    version = plane.admin.get("/version")["gitVersion"]
    assert (summary["platform"], summary["version"], summary["warnings"]) == ("OpenShift", version, [])
    assert [nodes[each["metadata"]["name"]]["gpu_cards"] for each in NODES] == [0, 0, 2, 7, 2, 8]
    # The server writes 2000 as 2k.
    assert nodes["survey-cpu"]["resources"] == {"example.com/dongle": 2000}
    assert nodes["survey-whole"] == describe(NODES[-1])
    assert nodes["survey-mixed"]["mig_slices"] == {"1g.10gb+me": 1, "3g.40gb": 1}
    assert nodes["survey-single"]["status"] == "Cordoned"


def test_listing_nodes_is_the_only_right_that_it_needs(plane):
    name = "survey-reader"
    client = account(plane, name)
    with pytest.raises(Refused, match='cannot list resource "nodes"'):
        surveyed(client)

    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]
    plane.admin.create(f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
    binding = {
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    plane.admin.create(f"{RBAC}/clusterrolebindings", binding)
    review = {"spec": {"resourceAttributes": {"verb": "list", "resource": "nodes"}}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    assert poll(lambda: client.create(path, review)["status"]["allowed"], bool, 10, 0.1)

    summary, nodes = surveyed(client)
    assert summary["platform"] == "OpenShift"
    named = sorted(re.search(r"the purpose (\w+)\.", warning)[1] for warning in summary["warnings"])
    assert named == ["discovery", "discovery", "mig_read"]
    assert sum("may not list DaemonSets" in warning for warning in summary["warnings"]) == 1
    assert (nodes["survey-single"]["gpu_cards"], nodes["survey-pairs"]["gpu_cards"]) == (2, None)
    assert nodes["survey-pairs"]["schedulable_devices"] == 14
