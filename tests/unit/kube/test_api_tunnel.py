"""Why a tunnel leads nowhere, as a real sshd tells it."""

import base64
import os
import subprocess

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._base.run_directory import TUNNEL_SUFFIX
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.discovery import advice_on
from ansible_collections.accelfleet.core.plugins.module_utils._kube import api_tunnel
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig.merge import Admin

from tests.lab.control_plane import free_ports
from tests.lab.sshd import Sshd, new_key
from tests.unit.roles.status.test_judging import certificate

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sshd needs root")


@pytest.mark.parametrize("forwards", [True, False], ids=["K3s is down", "forwarding is off"])
def test_sshd_is_blamed_only_if_it_forbids_the_tunnel(tmp_path_factory, monkeypatch, forwards):
    monkeypatch.setattr(api_tunnel, "_READY_SECONDS", 0)
    folder, (ca,) = tmp_path_factory.mktemp("ssh"), certificate(1).values()
    admin = Admin(f"https://127.0.0.1:{free_ports(1)[0]}", base64.b64encode(ca.encode()).decode(), {"token": "a"})
    with Sshd(folder / "server", "no-port-forwarding " * (not forwards) + new_key(folder / "key")) as sshd:
        ssh = f"ssh -F none -i {folder}/key -p {sshd.port} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
        try:
            with pytest.raises(Unreachable) as caught:
                api_tunnel.connect(admin, folder / "kubeconfig", [*ssh.split(), "--", "root@127.0.0.1"], None)
        finally:
            for control in folder.glob(f"*{TUNNEL_SUFFIX}"):
                subprocess.run(["ssh", "-S", control, "-O", "exit", "server"], capture_output=True)
    said = str(caught.value)
    assert ("K3s is stopped" in said, "AllowTcpForwarding" in said) == (forwards, not forwards), said
    assert ("api_url" in advice_on(caught.value)) != forwards
