"""A cluster is restored, loses its agent, and is reset. The tests run in order. tests/soak has the harder cases."""

import pytest

from tests.integration.backups import replaced_data, restore, write, written
from tests.integration.installed import install
from tests.integration.removals import device_state, differences, node_names, pods_on, run_service
from tests.integration.runs import play
from tests.lab.by_hand import eventually
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

GATEWAY, AGENT = "quay-gw", "quay-1"
SITE = Site("quay", "203.0.113.10", (Host(GATEWAY, "plain", "192.0.2.1"), Host(AGENT, "jetson", "192.0.2.11")))


@pytest.fixture(scope="module")
def lab():
    with Lab([SITE]) as lab:
        lab.bare = {host: device_state(lab, host) for host in (GATEWAY, AGENT)}
        install(lab, [GATEWAY], [AGENT])
        yield lab


def dns_processes(lab):
    return {(host, pid) for host in lab.bare for pid in lab.on(host, "pgrep -x coredns", check=False).stdout.split()}


def test_a_backup_brings_back_what_was_deleted_and_pods_start_anew(lab):
    watching = eventually(lambda: dns_processes(lab), timeout=60)
    write(lab, GATEWAY, "before")
    play(lab, "backup")
    lab.kubectl(GATEWAY, "delete", "configmap", "before")
    write(lab, GATEWAY, "after")

    run = restore(lab, restore_verify=True)

    assert f"Verified by running pods: {GATEWAY}" in run.output
    # Nobody has set its GPU up.
    assert f"Passed all that could be tried: {AGENT}" in run.output and f"{AGENT}: NOT TRIED, cuda:" in run.output
    assert written(lab, GATEWAY) == {"before"}
    assert b"configmaps/default/after" in replaced_data(lab, GATEWAY, run)
    assert not watching & eventually(lambda: dns_processes(lab), timeout=60)


def test_a_live_agent_is_drained_and_left_as_it_was_before_k3s(lab):
    run_service(lab, GATEWAY, AGENT)

    run = play(lab, "remove_nodes", remove_nodes_names="Quay-1")

    assert f"{AGENT}: removed" in run.output
    assert (node_names(lab, GATEWAY), pods_on(lab, GATEWAY, AGENT)) == ({GATEWAY}, [])
    assert differences(lab, AGENT, lab.bare[AGENT]) == []


def test_the_last_server_goes_only_by_a_reset(lab):
    run_service(lab, GATEWAY, GATEWAY, tolerations=[{"operator": "Exists"}])
    refused = play(lab, "remove_nodes", remove_nodes_names=GATEWAY, succeeds=False)
    assert "run the playbook reset with -e reset_confirm=quay" in refused.output

    run = play(lab, "reset", reset_confirm="quay")

    assert run.changed == {GATEWAY}
    assert differences(lab, GATEWAY, lab.bare[GATEWAY]) == []
