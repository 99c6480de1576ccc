"""An upgrade's steps against the real API server, with its disruption budgets."""

import shutil

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._kube import holds
from ansible_collections.accelfleet.core.plugins.module_utils._mig import journal as mig
from ansible_collections.accelfleet.core.plugins.module_utils._roles.upgrade.journal import ANNOTATION

from tests.fleet import load
from tests.lab.gpu_stack import gpu_pod
from tests.unit.hardware.nodes import GPU, node
from tests.unit.roles.upgrade.test_plan import NEW, OLD, Site

from .logins import eventually, login
from .mig import start

KUBE_SYSTEM = "/api/v1/namespaces/kube-system"
SERVER = {"node-role.kubernetes.io/control-plane": "true", "node-role.kubernetes.io/etcd": "true"}


class Cluster:
    def __init__(self, plane, folder):
        self.admin, self.kubeconfig = plane.admin, shutil.copy(plane.kubeconfig, folder)
        servers = [node(name, labels=SERVER) for name in ("s1", "s2")]
        plane.add_nodes(*servers, node("a1", resources={GPU: 2}), node("a2", cordoned=True))
        for name in ("s1", "s2", "a1", "a2"):
            self.report(name, OLD)

    def report(self, name, version, **status):
        patch = {"status": {"nodeInfo": {"kubeletVersion": version}, **status}}
        self.admin.merge_patch(f"/api/v1/nodes/{name}/status", patch)

    def run(self, name, check_mode=False, entry="act", **options):
        module = load(name)
        checked = ArgumentSpecValidator(module.ARGUMENT_SPEC).validate({"kubeconfig": self.kubeconfig, **options})
        assert checked.error_messages == []
        return getattr(module, entry)(checked.validated_parameters, check_mode)

    def step(self, step, name=None, **options):
        return self.run("upgrade_step", step=step, **options, **({"node": name} if name else {})).changed

    def failure(self, *arguments, **options):
        with pytest.raises(FleetError) as caught:
            self.step(*arguments, **options)
        return caught.value.code, str(caught.value)

    def held(self, name):
        found = self.admin.get(f"/api/v1/nodes/{name}")
        return found["spec"].get("unschedulable", False), ANNOTATION in found["metadata"].get("annotations", {})


@pytest.fixture
def cluster(plane, tmp_path):
    yield Cluster(plane, tmp_path)
    plane.admin.merge_patch(KUBE_SYSTEM, {"metadata": {"annotations": {ANNOTATION: None}}})


def test_a_node_is_let_go_as_it_was_found_once_it_is_back_with_its_gpus(cluster):
    assert (cluster.step("hold", "a1", check_mode=True), cluster.held("a1")) == (True, (False, False))
    assert [cluster.step("hold", name) for name in ("a1", "a2", "a1")] == [True, True, False]
    assert f"reports {OLD}" in cluster.failure("release", "a1", version=NEW, timeout=0)[1]
    cluster.report("a1", NEW, allocatable={GPU: "0"})
    # As a run does that resumes: it must not take the node's present state for the one to return to.
    cluster.step("hold", "a1")
    assert cluster.failure("release", "a1", version=NEW, timeout=0) == (
        "timeout",
        f"After 0 s a1 is not back in service: it offers 0 of its 2 {GPU}.",
    )
    assert cluster.held("a1") == (True, True)
    cluster.report("a1", NEW, allocatable={GPU: "2"})
    assert [cluster.step("release", "a1", version=NEW), cluster.step("release", "a2")] == [True, True]
    assert (cluster.held("a1"), cluster.held("a2")) == ((False, False), (True, False))
    assert not cluster.step("release", "a1")


def test_no_second_server_is_held_and_no_node_that_a_mig_apply_holds(cluster):
    cluster.step("hold", "s1")
    assert (cluster.failure("hold", "s2")[0], cluster.held("s2")) == ("conflict", (False, False))
    holding = '{"plan":"plan-1","product":"A100","count":1,"was_cordoned":false}'
    cluster.admin.merge_patch("/api/v1/nodes/a1", {"metadata": {"annotations": {mig.JOURNAL: holding}}})
    assert (cluster.failure("hold", "a1")[0], cluster.held("a1")) == ("node_busy", (False, False))


def test_a_node_that_0_4_0_left_held_is_finished_and_one_that_a_removal_holds_is_refused(cluster):
    journal = f'{{"before":"{OLD}","was_cordoned":false,"accelerators":{{"{GPU}":4}}}}'
    marked = {"metadata": {"annotations": {ANNOTATION: journal}}, "spec": {"unschedulable": True}}
    cluster.admin.merge_patch("/api/v1/nodes/a1", marked)
    cluster.step("hold", "a1")
    cluster.report("a1", NEW)
    assert "offers 2 of its 4" in cluster.failure("release", "a1", version=NEW, timeout=0)[1]
    # The manual's way to forget a lost card.
    cluster.admin.merge_patch("/api/v1/nodes/a1", {"metadata": {"annotations": {ANNOTATION: None}}})
    assert (cluster.step("release", "a1", version=NEW, timeout=0), cluster.held("a1")) == (True, (False, False))

    holds.take(cluster.admin, "a1", holds.REMOVAL, "a test")
    assert "a1 is held by remove_nodes" in cluster.failure("hold", "a1")[1]
    assert (cluster.step("release", "a1"), cluster.held("a1")) == (False, (True, False))


def test_a_drain_keeps_to_budgets_and_spares_a_pod_that_came_after_the_plan(cluster, plane):
    pods, budgets = "/api/v1/namespaces/default/pods", "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    start(plane, gpu_pod("bare", "default", None, node="a1", labels={"app": "db"}, terminationGracePeriodSeconds=0))
    assert "upgrade_drain_bare_pods" in cluster.failure("hold", "a1", drain=True)[1]
    assert cluster.held("a1") == (False, False)
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    plane.admin.merge_patch(f"{pods}/bare/status", {"status": running})
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}
    plane.admin.create(budgets, {"metadata": {"name": "db"}, "spec": budget})
    assert eventually(lambda: plane.admin.get(f"{budgets}/db")["status"]["currentHealthy"])
    code, said = cluster.failure("hold", "a1", drain=True, may_evict=["bare_pods"], timeout=0)
    assert (code, "disruption budget" in said, plane.admin.exists(f"{pods}/bare")) == ("node_busy", True, True)
    assert cluster.held("a1") == (False, False)
    plane.admin.delete(f"{budgets}/db")
    assert cluster.step("hold", "a1", drain=True, may_evict=["bare_pods"], timeout=30)
    assert not plane.admin.exists(f"{pods}/bare")


def test_the_clusters_note_carries_the_snapshot_until_every_node_is_there(cluster, fleet):
    site = Site("s1 s2 a1 a2")

    def plan():
        hosts = [vars(host) for host in site.hosts.values()]
        options = {"hosts": hosts, "leader": "s1", "servers": site.servers, "version": NEW, "release": NEW}
        return cluster.run("upgrade_plan_info", **options).values

    def end():
        return cluster.run("upgrade_finish", entry="finish", store=str(fleet.path)).changed

    assert (plan()["steps"][1]["tasks"], plan()["architectures"]) == ("upgrade/snapshot", ["amd64"])
    assert [cluster.step("begin", version=NEW, snapshot="/backups/x") for _ in range(2)] == [True, False]
    cluster.step("hold", "s2")
    assert (plan()["cluster"]["snapshot"], plan()["lines"][1]) == ("/backups/x", f"  s2 (from {OLD})")
    for name in site.hosts:
        cluster.report(name, NEW)
    assert not end()
    cluster.step("release", "s2")
    assert [end() for _ in range(2)] == [True, False]


def test_the_store_learns_the_new_version_and_none_is_made_for_it(cluster, plane, fleet):
    assert (fleet.upgrade_finish(kubeconfig=cluster.kubeconfig)["cluster"], fleet.path.exists()) == (None, False)
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery"))
    cluster.report("a1", NEW)
    result = fleet.upgrade_finish(kubeconfig=cluster.kubeconfig)
    versions = {each["name"]: each["kubelet_version"] for each in fleet.cluster_node_info(cluster="prod")["nodes"]}
    assert (result["cluster"], result["changed"], versions["a1"], versions["a2"]) == ("prod", False, NEW, OLD)
