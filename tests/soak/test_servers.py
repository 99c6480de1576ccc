"""Three servers and an agent from bare hosts on, behind a fixed address. The tests run in order."""

import pytest

from tests.integration.runs import disk_state, get, onboard, ready_nodes, set_variables, starts
from tests.lab.lab import Host, Lab
from tests.soak.test_growing import SERVERS, SITE, members

pytestmark = pytest.mark.lab

HOSTS = [*SERVERS, "worker"]
FIXED = "192.0.2.100"


@pytest.fixture(scope="module")
def lab():
    with Lab([SITE]) as lab:
        lab.add_host(SITE, Host("worker", "plain", "192.0.2.11"))
        # An address that moves between servers, as keepalived's does.
        lab.on("s2", f"ip address add {FIXED}/32 dev lo")
        set_variables(lab, "all", k3s_fixed_address=FIXED)
        yield lab


def test_no_cluster_is_founded_while_a_server_is_silent(lab):
    lab.power_off("s3")
    before = disk_state(lab, ["s1", "s2", "worker"])

    run = onboard(lab, succeeds=False)

    lab.power_on("s3")
    assert "s3 could not be asked and may hold the cluster" in run.reason("s1")
    assert disk_state(lab, before) == before


def test_settings_that_differ_stop_every_server(lab):
    set_variables(lab, "s3", k3s_config={"secrets-encryption": False})
    before = disk_state(lab, HOSTS)

    run = onboard(lab, succeeds=False)

    set_variables(lab, "s3")
    assert "they differ in secrets-encryption: s1 True, s2 True, s3 unset" in run.reason("s1")
    assert disk_state(lab, HOSTS) == before


def test_the_agent_joins_through_the_fixed_address_and_a_second_run_changes_nothing(lab):
    onboard(lab)
    before = starts(lab, HOSTS), disk_state(lab, HOSTS)

    assert onboard(lab).changed == set()

    assert (starts(lab, HOSTS), disk_state(lab, HOSTS)) == before
    assert (members(lab, "s2"), ready_nodes(lab, "s2")) == (SERVERS, set(HOSTS))
    assert f'server: "https://{FIXED}:6443"' in lab.on("worker", "cat /etc/rancher/k3s/config.yaml").stdout


def test_no_server_restarts_while_another_is_down(lab):
    lab.on("s3", "systemctl stop k3s")
    set_variables(lab, "s2", k3s_config={"kubelet-arg": "max-pods=42"})
    before = starts(lab, ["s1", "s2"])

    run = onboard(lab, "--limit=s2", succeeds=False)

    assert "would cost etcd its quorum" in run.reason("s2") and "s3 did not answer" in run.reason("s2")
    assert starts(lab, before) == before


def test_servers_that_are_all_stopped_start_together(lab):
    for server in SERVERS:
        lab.on(server, "systemctl stop k3s")

    onboard(lab)

    assert get(lab, "s1", "node", "s2")["status"]["capacity"]["pods"] == "42"
