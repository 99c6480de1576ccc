"""Letting nodes into a restored cluster, whose data says that all of them are Ready."""

from ansible_collections.accelfleet.core.plugins.modules.internal import restore_nodes

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
SECRETS = "/api/v1/namespaces/kube-system/secrets"
NODES = ["restored-1", "restored-2"]


def test_only_a_node_that_reports_anew_is_back(plane):
    def run(step, **options):
        given = {"kubeconfig": str(plane.kubeconfig), "step": step, "nodes": NODES, "timeout": 0, **options}
        return restore_nodes.act(given, False).values

    for name in NODES:
        plane.add_nodes({"metadata": {"name": name}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}})
        plane.admin.create(LEASES, {"metadata": {"name": name}})
        plane.admin.create(SECRETS, {"metadata": {"name": f"{name}.node-password.k3s"}})

    run("readmit", forget=["restored-2", "never-known"])
    plane.admin.create(LEASES, {"metadata": {"name": "restored-1"}})

    assert [plane.admin.exists(f"{SECRETS}/{name}.node-password.k3s") for name in NODES] == [True, False]
    assert run("wait") == {"not_back": {"restored-2": "its kubelet has not reported since the restore"}, "known": NODES}
    run("readmit", forget=NODES)
