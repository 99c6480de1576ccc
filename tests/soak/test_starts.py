"""Three servers whose starts fail after READY, and two new agents. The tests run in order."""

import pytest

from tests.integration.backups import restore
from tests.integration.installed import install
from tests.integration.runs import onboard, play, ready_nodes, set_variables, starts
from tests.lab import k3s_faults
from tests.lab.by_hand import eventually
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

SERVERS, AGENTS = ["s1", "s2", "s3"], ["w1", "w2"]
SITE = Site(
    "dock",
    "203.0.113.10",
    [
        *(Host(name, "plain", f"192.0.2.{n}", server=n > 1) for n, name in enumerate(SERVERS, 1)),
        Host("w1", "plain", "192.0.2.11", kernel="jetpack6"),
        Host("w2", "plain", "192.0.2.12"),
    ],
)
RESTRICTED = {"etcd-snapshot-restrictions": ["all"]}


@pytest.fixture(scope="module")
def lab():
    with Lab([SITE]) as lab:
        install(lab, SERVERS, settings=RESTRICTED)
        set_variables(lab, "all", k3s_config=RESTRICTED, onboard_verify=False)
        yield lab


def configs(lab):
    return {server: lab.on(server, "cat /etc/rancher/k3s/config.yaml").stdout for server in SERVERS}


def test_a_bad_setting_stops_at_the_first_server(lab):
    k3s_faults.slow_import(lab, "s1", 5)
    before, others = configs(lab), starts(lab, SERVERS[1:])

    run = onboard(lab, "--limit=k3s_servers", succeeds=False, k3s_config={"kubelet-arg": ["no-such-flag=1"]})

    k3s_faults.mend(lab, "s1")
    assert "no-such-flag" in run.reason("s1") and "K3s is in service again" in run.reason("s1")
    assert (configs(lab), starts(lab, others), ready_nodes(lab, "s1")) == (before, others, {*SERVERS})


def test_more_agents_than_forks_settle_together_and_one_gets_legacy_iptables(lab):
    run = onboard(lab, "--forks=1", "--limit=k3s_agents", k3s_settle_seconds=5)

    waits = run.output.partition("See K3s stay in service")[2].partition("TASK")[0]
    assert [agent for agent in AGENTS if f"ok: [{agent}]" in waits] == AGENTS
    assert "no NetworkPolicy is enforced" in " ".join(run.output.split())
    assert eventually(
        lambda: "KUBE-SERVICES" in lab.on("w1", "iptables --version | grep legacy && iptables-save").stdout
    )


def test_a_backup_finds_a_snapshot_that_k3s_keeps_to_its_own_folder(lab):
    assert "backed up to" in play(lab, "backup").output
    assert lab.on("s1", "ls /var/lib/rancher/k3s/server/db/snapshots").stdout == ""


def test_an_agent_that_loops_is_noticed_by_a_run_with_nothing_to_change(lab):
    k3s_faults.fail_after_ready(lab, "w2", "kube-proxy", 5)
    lab.on("w2", "systemctl restart k3s-agent")
    eventually(lambda: lab.on("w2", "systemctl show -p NRestarts k3s-agent").stdout != "NRestarts=0\n", timeout=60)

    run = onboard(lab, "--limit=w2", succeeds=False, k3s_settle_seconds=15)

    k3s_faults.mend(lab, "w2")
    assert "keeps stopping" in run.reason("w2") and "kube-proxy exited" in run.reason("w2")


def test_a_reset_that_ends_with_0_but_has_not_finished_fails_the_restore(lab):
    k3s_faults.fail_reset(lab, "s1")
    assert "`k3s server --cluster-reset` failed" in restore(lab, succeeds=False).output
