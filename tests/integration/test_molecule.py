"""Molecule's scenario, on a hand-written inventory that has only k3s_servers and k3s_agents."""

import pytest
import yaml

from tests.integration.installs import CHECKOUT
from tests.integration.runs import get
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

SITE = Site("pune", "203.0.113.10", (Host("gw", "plain", "192.0.2.1"), Host("gpu", "a100", "192.0.2.11")))


def test_molecule_converges_and_is_idempotent():
    with Lab([SITE]) as lab:
        ssh_config = lab.directory / "ssh_config"
        ssh_config.write_text(
            f"IdentityFile {lab.key_file(SITE)}\nUserKnownHostsFile {lab.directory}/known_hosts\n"
            "StrictHostKeyChecking accept-new\nUser ubuntu\n"
            f"Host 192.0.2.*\nProxyJump {SITE.public_address}\n"
        )
        inventory = lab.directory / "inventory/hosts.yml"
        groups = {
            "k3s_servers": {"hosts": {"gw": {"ansible_host": SITE.public_address, "k3s_node_ip": "192.0.2.1"}}},
            "k3s_agents": {"hosts": {"gpu": {"ansible_host": "192.0.2.11"}}},
            "all": {"vars": {"ansible_ssh_common_args": f"-F {ssh_config}", "gpu_operator_timeout": 120}},
        }
        inventory.write_text(yaml.safe_dump(groups))

        result = lab.controller(["molecule", "test"], env={"LAB_INVENTORY": inventory}, cwd=CHECKOUT, timeout=900)

        print(result.stdout[-20_000:], result.stderr[-10_000:])
        assert result.returncode == 0
        assert "idempotence" in result.stdout + result.stderr
        assert get(lab, "gw", "node", "gpu")["status"]["allocatable"]["nvidia.com/gpu"] == "2"
        # Once to join, and once to see the runtime.
        assert lab.on("gpu", "journalctl -u k3s-agent -o cat").stdout.count("Starting k3s-agent.service") == 2
        assert lab.on("gw", "journalctl -u k3s -o cat").stdout.count("Starting k3s.service") == 1
