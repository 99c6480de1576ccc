"""One server grows to three, and the first is wiped and comes back. The tests run in order."""

import pytest

from tests.integration.installed import install
from tests.integration.runs import get, onboard, ready_nodes, set_variables, starts
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

SERVERS = ["s1", "s2", "s3"]
SITE = Site(
    "riga",
    "203.0.113.10",
    [Host(name, "plain", f"192.0.2.{number}", server=number > 1) for number, name in enumerate(SERVERS, 1)],
)


@pytest.fixture(scope="module")
def lab():
    with Lab([SITE]) as lab:
        install(lab, ["s1"])
        lab.kubectl("s1", "create", "configmap", "from-the-start")
        yield lab


def members(lab, server):
    nodes = get(lab, server, "nodes", "--selector=node-role.kubernetes.io/etcd=true")["items"]
    return [node["metadata"]["name"] for node in nodes]


def test_one_server_grows_to_three_and_keeps_its_data(lab):
    run = onboard(lab, "-v")

    assert members(lab, "s3") == SERVERS
    assert ready_nodes(lab, "s3") == set(SERVERS)
    assert get(lab, "s3", "configmap", "from-the-start")
    tokens = {lab.on(server, "cat /etc/rancher/k3s/agent-token").stdout for server in SERVERS}
    assert len(tokens) == 1
    assert lab.on("s1", "cat /var/lib/rancher/k3s/server/token").stdout.strip().rpartition(":")[2] not in run.output


def test_a_wiped_first_server_rejoins_before_the_others_restart(lab):
    lab.reimage("s1", keep_host_key=True)
    set_variables(lab, "s3", k3s_config={"kubelet-arg": "max-pods=42"})
    before = starts(lab, ["s2", "s3"])

    run = onboard(lab)

    assert run.output.index("at a time: s1") < run.output.index("at a time: s3")
    assert [server for server, start in starts(lab, before).items() if start != before[server]] == ["s3"]
    assert get(lab, "s1", "configmap", "from-the-start")
    assert members(lab, "s1") == SERVERS
    assert "cluster-init" not in lab.on("s1", "cat /etc/rancher/k3s/config.yaml").stdout
