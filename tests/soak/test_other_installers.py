"""Adopting what the real install script and the real k3s-ansible leave. Neither is part of this repository.

K3S_INSTALL_SCRIPT names a copy of K3s's install.sh, and K3S_ANSIBLE a checkout of k3s-io/k3s-ansible.
"""

import os
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.benchmarks.onboard.in_lab import K3sAnsible
from tests.integration.adoptions import runs_with
from tests.integration.runs import disk_state, get, onboard, ready_nodes, starts
from tests.lab.by_hand import eventually, install_binary
from tests.lab.lab import STABLE, Host, Lab, Site

SCRIPT, CHECKOUT = os.environ.get("K3S_INSTALL_SCRIPT"), os.environ.get("K3S_ANSIBLE")
pytestmark = [pytest.mark.lab, pytest.mark.skipif(not SCRIPT, reason="needs K3S_INSTALL_SCRIPT")]

ROLES = {"first": "server", "second": "agent"}
SITE = Site("bern", "203.0.113.10", (Host("first", "plain", "192.0.2.1"), Host("second", "plain", "192.0.2.11")))
TOKEN = "it's-their-Pa55"


@pytest.fixture
def lab():
    with Lab([SITE]) as lab:
        yield lab


def dns_container(lab):
    pods = get(lab, "first", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")["items"]
    return [it["containerID"] for pod in pods for it in pod["status"].get("containerStatuses", []) if it["ready"]]


def adopt_and_run_again(lab, **options):
    eventually(lambda: ready_nodes(lab, "first") == {*ROLES}, 90)
    container = eventually(lambda: dns_container(lab), 90)
    before = {host: runs_with(lab, host, role) for host, role in ROLES.items()}

    run = onboard(lab, "--diff", **options)

    assert {host: runs_with(lab, host, role) for host, role in ROLES.items()} == before
    assert "Pa55" not in run.output and "before-adoption" in run.summary
    assert dns_container(lab) == container
    assert "enablelb" not in str([node["metadata"]["labels"] for node in get(lab, "first", "nodes")["items"]])
    adopted = starts(lab, ROLES), disk_state(lab, ROLES)
    onboard(lab, **options)
    assert (starts(lab, ROLES), disk_state(lab, ROLES)) == adopted


def test_what_the_install_script_leaves(lab):
    shutil.copy(SCRIPT, lab.directory / "images/install.sh")
    given = {
        "first": (
            "K3S_KUBECONFIG_MODE=640 K3S_DISABLE=coredns",
            "--cluster-init --flannel-iface eth1 --tls-san a.example",
        ),
        "second": ("K3S_URL=https://192.0.2.1:6443 CONTAINERD_LOG_LEVEL=warn", "--node-label rack=4"),
    }
    for host, (variables, flags) in given.items():
        install_binary(lab, host, STABLE)
        variables += f" INSTALL_K3S_SKIP_DOWNLOAD=true K3S_TOKEN={shlex.quote(TOKEN)}"
        lab.on(
            host, f"{variables} sh /opt/lab/images/install.sh {flags} --kubelet-arg 'eviction-hard=memory.available<1%'"
        )

    adopt_and_run_again(lab)


@pytest.mark.skipif(not CHECKOUT, reason="needs K3S_ANSIBLE")
def test_what_k3s_ansible_leaves(lab):
    peer = K3sAnsible(Path(CHECKOUT))
    (arguments,) = peer.commands(lab)
    shutil.copy(SCRIPT, lab.directory / "k3s-ansible/k3s-install.sh")
    inventory = Path(arguments[-1].partition("=")[2])
    theirs = yaml.safe_load(inventory.read_text())
    theirs["k3s_cluster"]["vars"] |= {
        "token": "their-Pa55",
        "k3s_server_location": "/srv/k3s",
        "extra_server_args": "--flannel-iface eth1 --disable traefik",
        "agent_config_yaml": "kubelet-arg:\n  - max-pods=60\n",
        "extra_service_envs": ["GOGC=80"],
    }
    inventory.write_text(yaml.safe_dump(theirs))
    for host in ROLES:
        lab.on(host, "mkdir /srv/k3s")
    lab.controller(["ansible-playbook", *arguments], env=peer.variables(), cwd="/", check=True)

    adopt_and_run_again(lab, inventories=[inventory], env={"ANSIBLE_HOST_KEY_CHECKING": "false"}, k3s_settle_seconds=1)
