"""A server with an edited unit and a CNI yet to come, adopted from an inventory with the groups master and node."""

import re

import pytest
import yaml

from tests.integration.adoptions import runs_with
from tests.integration.runs import onboard
from tests.lab.install_script import install_by_script
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

SITE = Site("bern", "203.0.113.10", (Host("first", "plain", "192.0.2.1"),))
EDITS = """
Environment=K3S_NODE_NAME=other K3S_DISABLE=coredns
Environment=HTTPS_PROXY=http://me:their-Pa55@192.0.2.9:3128 NO_PROXY=*
LimitMEMLOCK=infinity
"""


def test_a_server_runs_with_what_it_had_and_gives_its_kubeconfig_before_its_cni():
    with Lab([SITE]) as lab:
        flags = ["--node-ip=192.0.2.1", "--flannel-backend=none", "--disable-network-policy"]
        install_by_script(lab, "first", "server", flags, {"K3S_TOKEN": "their-Pa55"}, unit_lines=EDITS)
        before = runs_with(lab, "first", "server")
        variables = {
            "ansible_user": "ubuntu",
            "ansible_ssh_private_key_file": str(lab.key_file(SITE)),
            "ansible_ssh_common_args": "-o StrictHostKeyChecking=accept-new",
            "k3s_token": "another-Pa55",
            "k3s_node_ip": "{{ ansible_facts.eth1.ipv4.address }}",
            "extra_server_args": "--node-ip={{ k3s_node_ip }} --flannel-backend=none",
        }
        groups = {"master": {"hosts": {SITE.public_address: None}}, "node": {}}
        inventory = lab.directory / "inventory/theirs.yml"
        inventory.write_text(yaml.safe_dump({"k3s_cluster": {"children": groups, "vars": variables}}))

        run = onboard(lab, "--diff", inventories=[inventory], onboard_verify=True)

        assert runs_with(lab, "first", "server") == before
        assert lab.on("first", "head -1 /etc/systemd/system/k3s.service").stdout.startswith("# Managed by accelfleet")
        said = " ".join(run.output.split())
        assert "Pa55" not in said and "keeps another token" in said and "K3S_DISABLE, which K3s does not read" in said
        assert "No node is Ready before your CNI runs" in run.summary
        for path in re.search(r"from before this run: (\S+)(?s:.*)--kubeconfig (\S+)", run.summary).groups():
            lab.controller(["test", "-s", path], check=True)
