"""What a node finds out about itself after a start, through the real Node authorizer."""

import time
from datetime import UTC, datetime

from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import kubelet

from tests.lab.k3s import pki

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
NO_CNI = (
    "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "
    "message:Network plugin returns error: cni plugin not initialized"
)
# In a certificate, the byte after the name is that of the digit 0.
NAME = "started.example-10"


def test_only_a_lease_renewed_since_the_start_makes_a_ready_node_count(plane, tmp_path):
    def report(status, message):
        ready = {"type": "Ready", "status": status, "message": message}
        plane.admin.merge_patch(f"/api/v1/nodes/{NAME}/status", {"status": {"conditions": [ready]}})

    def renew(seconds):
        stamp = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        plane.admin.merge_patch(f"{LEASES}/{NAME}", {"spec": {"renewTime": stamp}})

    def fault(needs_cni=True):
        return kubelet.fault(tmp_path, since, needs_cni)

    since, folder = int(time.time()), tmp_path / "agent"
    assert "login does not work yet" in fault()
    folder.mkdir()
    authority = pki.Authority(plane.folder, "ca")
    certificate, key = authority.issue_files("started", f"system:node:{NAME}", "system:nodes")
    (folder / "client-kubelet.crt").write_text(certificate.read_text() + authority.text)
    (folder / "client-kubelet.key").write_text(key.read_text())
    (folder / "server-ca.crt").write_text(authority.text)
    (folder / "kubelet.kubeconfig").write_text(f"clusters:\n- cluster:\n    server: {plane.url}\n")
    assert "has not reported" in fault()

    plane.add_nodes({"metadata": {"name": NAME}})
    plane.admin.create(LEASES, {"metadata": {"name": NAME}})
    try:
        report("True", "kubelet is posting ready status")
        renew(since - 1)
        assert "has not reported" in fault()
        renew(since + 1)
        assert fault() is None
        report("False", NO_CNI)
        assert ("cni plugin not initialized" in fault(), fault(needs_cni=False)) == (True, None)
        report("False", f"[PLEG is not healthy, {NO_CNI}]")
        assert "PLEG" in fault(needs_cni=False)
    finally:
        plane.admin.delete(f"{LEASES}/{NAME}")
