"""A new cluster without flannel. A bare CNI config stands in for the user's CNI: it makes nodes Ready, and no more."""

import json

import pytest

from tests.integration.runs import get, onboard, ready_nodes
from tests.lab.by_hand import eventually
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

HOSTS = {"first", "second"}
SITE = Site("bern", "203.0.113.10", (Host("first", "plain", "192.0.2.1"), Host("second", "plain", "192.0.2.11")))
CONFIG = {"flannel-backend": "none", "disable-network-policy": True}
CNI = {"cniVersion": "1.0.0", "name": "own", "plugins": [{"type": "bridge"}]}


def test_the_first_run_ends_with_a_kubeconfig_and_the_next_finds_the_nodes_ready():
    with Lab([SITE]) as lab:
        run = onboard(lab, k3s_config=CONFIG, onboard_verify=True)

        assert "2 of 2 nodes in this run registered" in run.summary and "--kubeconfig" in run.summary
        assert {node["metadata"]["name"] for node in get(lab, "first", "nodes")["items"]} == HOSTS
        assert ready_nodes(lab, "first") == set()
        for host in HOSTS:
            lab.on(host, "install -D /dev/stdin /etc/cni/net.d/10-own.conflist", input=json.dumps(CNI))
        eventually(lambda: ready_nodes(lab, "first"))

        assert "2 of 2 nodes in this run ready" in onboard(lab, k3s_config=CONFIG, onboard_verify=False).summary
