import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import NotFound, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.survey import survey

from tests.unit.hardware.nodes import gpu_node, mig_single_node, node

OPENSHIFT = "/apis/config.openshift.io/v1"
RHCOS = {"node.openshift.io/os_id": "rhcos"}
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
PAIRS = "mig-configs: {pairs: [{devices: all, mig-enabled: true, mig-devices: {1g.10gb: 2}}]}"


class Cluster:
    url = "https://127.0.0.1:6443"

    def __init__(self, *nodes, version="v1.33.1", objects=None):
        self.nodes, self.asked, self.kept = nodes, [], []
        self.objects = {"/version": {"gitVersion": version}, **(objects or {})}

    def get(self, path):
        self.asked.append(path)
        answer = self.objects.get(path, NotFound("404"))
        if isinstance(answer, Exception):
            raise answer
        return answer

    def items(self, path, **_query):
        if path != "/api/v1/nodes":
            raise NotFound("404")
        return iter(self.nodes)

    def survey(self):
        return survey(self, self.kept.append)


@pytest.mark.parametrize(
    ("version", "options", "platform", "infrastructure"),
    [
        ("v1.33.1", {}, "Kubernetes", None),
        ("v1.33.1", {"provider_id": "aws:///us-east-1a/i-0abc"}, "Kubernetes", "AWS"),
        ("v1.33.1-eks-1f2e3d4", {"provider_id": "aws:///us-east-1a/i-0abc"}, "EKS", "AWS"),
        ("v1.33.1", {"labels": {"eks.amazonaws.com/nodegroup": "gpu"}}, "EKS", None),
        ("v1.33.1+k3s1", {"provider_id": "aws:///us-east-1a/i-0abc"}, "K3s", "AWS"),
        ("v1.33.1-gke.1386000", {"provider_id": "gce://project/zone/a"}, "GKE", "GCP"),
        ("v1.33.1", {"provider_id": "azure:///subscriptions/a"}, "Kubernetes", "Azure"),
        ("v1.33.1", {"labels": {"kubernetes.azure.com/cluster": "MC_a"}}, "AKS", None),
        ("v1.33.1", {"provider_id": "ocid1.instance.oc1.iad.a"}, "OKE", "OCI"),
        ("v1.33.1", {"provider_id": "oci://ocid1.instance.oc1.iad.a"}, "Kubernetes", "OCI"),
        ("v1.33.1", {"annotations": {"oci.oraclecloud.com/node-pool-id": "ocid1.nodepool.a"}}, "OKE", None),
    ],
)
def test_platforms_are_known_from_the_version_and_the_nodes(version, options, platform, infrastructure):
    cluster = Cluster(node("a"), gpu_node("b", **options), version=version)
    assert cluster.survey() == {
        "platform": platform,
        "version": version,
        "kubernetes_version": version,
        "infrastructure": infrastructure,
        "apps_domain": None,
        "warnings": [],
    }
    assert cluster.asked == ["/version"]


def test_openshift_has_the_version_that_it_last_completed():
    history = [{"state": "Partial", "version": "4.20.0"}, {"state": "Completed", "version": "4.19.3"}]
    objects = {
        f"{OPENSHIFT}/clusterversions/version": {"status": {"history": history, "desired": {"version": "4.20.0"}}},
        f"{OPENSHIFT}/infrastructures/cluster": {"status": {"platformStatus": {"type": "BareMetal"}}},
        f"{OPENSHIFT}/ingresses/cluster": {"spec": {"domain": "apps.prod.example.com"}},
    }
    assert Cluster(node("a", labels=RHCOS), objects=objects).survey() == {
        "platform": "OpenShift",
        "version": "4.19.3",
        "kubernetes_version": "v1.33.1",
        "infrastructure": "BareMetal",
        "apps_domain": "apps.prod.example.com",
        "warnings": [],
    }


def test_openshift_without_its_objects_only_loses_detail():
    objects = {f"{OPENSHIFT}/clusterversions/version": Refused("403: forbidden")}
    found = Cluster(node("a", labels=RHCOS, provider_id="aws:///a/i-0"), objects=objects).survey()
    assert (found["platform"], found["version"], found["infrastructure"]) == ("OpenShift", "v1.33.1", "AWS")
    assert found["warnings"] == ["Discovery goes without some detail. 403: forbidden"]


@pytest.mark.parametrize(("text", "cards"), [(PAIRS, 7), ("{", None), ("mig-configs: [a]", None), ("", None)])
def test_the_policy_names_the_mig_configuration_which_is_read_once(text, cards):
    policy = {"spec": {"migManager": {"config": {"name": "ours"}}}, "status": {"namespace": "gpus"}}
    path = "/api/v1/namespaces/gpus/configmaps/ours"
    nodes = [mig_single_node(name, labels={"nvidia.com/mig.config": "pairs"}) for name in "ab"]
    cluster = Cluster(*nodes, objects={POLICIES: {"items": [policy]}, path: {"data": {"config.yaml": text}}})
    warnings = cluster.survey()["warnings"]
    assert warnings == ([] if cards else ["ConfigMap gpus/ours is not a mig-parted file. Mend its config.yaml."])
    assert [each["gpu_cards"] for each in cluster.kept] == [cards, cards]
    assert cluster.asked == ["/version", POLICIES, path]


def test_an_odd_node_does_not_fail_the_rest():
    cluster = Cluster({"metadata": {"name": "odd"}, "status": {"conditions": [7]}}, {}, gpu_node("good"))
    assert "count as empty: odd, one with no name." in cluster.survey()["warnings"][0]
    assert [(each["name"], each["gpu_cards"]) for each in cluster.kept] == [("odd", None), ("good", 8)]


def test_another_kind_of_server_is_refused():
    with pytest.raises(Refused, match="as a Kubernetes API does"):
        Cluster(objects={"/version": ["1.0"]}).survey()
