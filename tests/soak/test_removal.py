"""remove_nodes on three servers, and reset against the state before onboard. A class's tests run in order."""

import json
import os
import signal
import subprocess
import time

import pytest

from tests.integration.installed import install
from tests.integration.removals import device_state, differences, node_names, pods_on, run_service
from tests.integration.runs import command, get, module, onboard, play, ready_nodes
from tests.lab.by_hand import eventually
from tests.lab.lab import Host, Lab, Site
from tests.unit.node.packet_rules import OWN_RULES, saved

pytestmark = pytest.mark.lab

GATEWAY, SECOND, THIRD, AGENT = "quay-gw", "quay-s2", "quay-s3", "quay-1"
GATEWAY_HOST = Host(GATEWAY, "plain", "192.0.2.1")

OWNERS_WORK = {
    GATEWAY: """
        ufw allow 22/tcp; ufw route allow in on eth1; ufw allow from 192.0.2.0/24 to any port 53 comment dns
        ufw --force enable
        ip route add 198.51.100.0/24 via 192.0.2.99
        printf '#!/bin/sh\\ntouch /srv/tailscale-was-called\\n' | install /dev/stdin /usr/local/bin/tailscale
        ln -s /opt/lab/kubernetes/kubectl /usr/local/bin/kubectl
        mkdir -p /var/lib/rancher/k3s/storage/disk /etc/rancher/k3s
        echo 'mirrors: {}' > /etc/rancher/k3s/registries.yaml
        mount -t tmpfs none /var/lib/rancher/k3s/storage/disk; touch /var/lib/rancher/k3s/storage/disk/mine
    """,
    AGENT: """
        systemctl start firewalld
        firewall-cmd --permanent --zone=trusted --add-source=100.64.0.0/10; firewall-cmd --reload
    """,
}


def members(lab, server):
    listing = json.loads(lab.on(server, "/opt/lab/kubernetes/etcdctl member list -w json").stdout)
    return sorted(member["name"].rpartition("-")[0] for member in listing["members"])


def remove(lab, names, *arguments, **options):
    return play(lab, "remove_nodes", *arguments, remove_nodes_names=names, **options)


def settled_state(lab, host):
    """A new node gains files and packet rules until the system's pods run, and kube-proxy has caught up."""
    lab.kubectl(
        GATEWAY, "wait", "--namespace=kube-system", "--for=condition=Available", "deployment", "--all", "--timeout=90s"
    )

    def unchanged():
        state = device_state(lab, host)
        time.sleep(5)
        return not differences(lab, host, state) and state

    return eventually(unchanged, timeout=120)


def kill_at(lab, task, names):
    """Kill remove_nodes and its workers as soon as that task reports a change."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "cwd": lab.directory, "start_new_session": True}
    argv, current = command(lab, playbook="remove_nodes", remove_nodes_names=names), ""
    with lab.controller_popen(argv, env={"PYTHONUNBUFFERED": 1}, **options) as playbook:
        for line in playbook.stdout:
            current = line if line.startswith("TASK") else current
            if task in current and line.startswith("changed:"):
                os.killpg(playbook.pid, signal.SIGKILL)
                break
    assert playbook.returncode == -signal.SIGKILL, f"the run changed nothing in {task!r}"


class TestAgent:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        with Lab([Site("quay", "203.0.113.10", (GATEWAY_HOST, Host(AGENT, "plain", "192.0.2.11")))]) as lab:
            lab.bare = device_state(lab, AGENT)
            install(lab, [GATEWAY], [AGENT])
            yield lab

    def test_check_mode_lists_what_would_go_and_changes_nothing(self, lab):
        before = settled_state(lab, AGENT)

        # Without its server in the play, the agent itself does the cluster's work.
        run = remove(lab, AGENT, "--check", "--diff", "--limit", AGENT)

        assert f"{AGENT}: would be removed" in run.output
        assert "/usr/local/bin/k3s" in run.output
        assert differences(lab, AGENT, before) == []
        assert "unschedulable" not in get(lab, GATEWAY, "node", AGENT)["spec"]

    def test_killed_runs_are_finished_by_the_next(self, lab):
        run_service(lab, GATEWAY, AGENT)
        for task in ("Take the nodes out of service", "Stop K3s and its pods", "Delete their Nodes"):
            kill_at(lab, task, AGENT)

        remove(lab, AGENT)

        assert (node_names(lab, GATEWAY), differences(lab, AGENT, lab.bare)) == ({GATEWAY}, [])

    def test_it_joins_again_under_its_name(self, lab):
        onboard(lab)
        assert ready_nodes(lab, GATEWAY) == {GATEWAY, AGENT}


class TestServers:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        servers = [Host(name, "plain", f"192.0.2.{end}", server=True) for name, end in ((SECOND, 2), (THIRD, 3))]
        with Lab([Site("quay", "203.0.113.10", (GATEWAY_HOST, *servers))]) as lab:
            install(lab, [GATEWAY, SECOND, THIRD])
            yield lab

    def test_a_live_server_stays_while_another_is_dead(self, lab):
        run_service(lab, GATEWAY, THIRD)
        lab.power_off(THIRD)

        run = remove(lab, SECOND, succeeds=False)

        assert f"lose its quorum of 2. Mend {THIRD} first" in run.output
        assert (run.changed, members(lab, GATEWAY)) == (set(), [GATEWAY, SECOND, THIRD])

    def test_the_dead_server_goes_with_its_member_and_its_pods(self, lab):
        run = remove(lab, THIRD)

        assert "still on the device" in run.output
        assert members(lab, GATEWAY) == sorted(node_names(lab, GATEWAY)) == [GATEWAY, SECOND]
        assert pods_on(lab, GATEWAY, THIRD) == []

    def test_reimaged_it_joins_again_under_its_name(self, lab):
        lab.reimage(THIRD, keep_host_key=True)
        onboard(lab, onboard_register=True)
        assert members(lab, GATEWAY) == sorted(ready_nodes(lab, GATEWAY)) == [GATEWAY, SECOND, THIRD]

    def test_two_live_servers_go_though_one_is_the_way_in(self, lab):
        run = remove(lab, [GATEWAY, SECOND])

        assert members(lab, THIRD) == sorted(node_names(lab, THIRD)) == [THIRD]
        assert f"It is the way to {THIRD}" in run.output
        assert f"The config of {THIRD} names a removed server" in run.output
        (cluster,) = module(lab, "cluster_discovery")["clusters"]
        assert (cluster["status"], cluster["nodes"]) == ("Connected", 1)

    def test_a_second_run_changes_nothing(self, lab):
        assert remove(lab, [GATEWAY, SECOND]).changed == set()


class TestReset:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        with Lab([Site("quay", "203.0.113.10", (GATEWAY_HOST, Host(AGENT, "a100", "192.0.2.11")))]) as lab:
            for host, script in OWNERS_WORK.items():
                lab.on(host, "bash -e", input=script)
            for program in ("iptables-restore", "ip6tables-restore"):
                lab.on(GATEWAY, f"{program} --noflush", input=saved({"filter": OWN_RULES["filter"][:1]}))
            lab.bare = {host: device_state(lab, host) for host in OWNERS_WORK}
            onboard(lab, onboard_register=True, onboard_kubeconfig_merge=True)
            run_service(lab, GATEWAY, GATEWAY, tolerations=[{"operator": "Exists"}])
            yield lab

    def test_refusals_and_check_mode_change_nothing(self, lab):
        before = {host: settled_state(lab, host) for host in OWNERS_WORK}
        unconfirmed = play(lab, "reset", succeeds=False)
        limited = play(lab, "reset", "--limit", AGENT, reset_confirm="quay", succeeds=False)
        foreseen = play(lab, "reset", "--check", "--diff", reset_confirm="quay")

        assert "pass -e reset_confirm=quay" in unconfirmed.output
        assert "run remove_nodes" in limited.output
        assert "2 of 2 hosts would be reset" in foreseen.output
        assert "nvidia-kernel-open-dkms" in foreseen.output
        assert [differences(lab, host, state) for host, state in before.items()] == [[], []]
        assert (lab.directory / "home/.kube/accelfleet/quay.yaml").exists()

    def test_the_gateway_is_as_before_onboard_and_a_silent_device_is_named(self, lab):
        lab.power_off(AGENT)
        run = play(lab, "reset", reset_confirm="quay")
        lab.power_on(AGENT, has_server=False)
        lab.on(AGENT, "systemctl start firewalld")

        assert f"{AGENT}: NOT REACHED" in run.output
        assert differences(lab, GATEWAY, lab.bare[GATEWAY]) == []
        lab.on(GATEWAY, "test -e /var/lib/rancher/k3s/storage/disk/mine")
        assert not (lab.directory / "home/.kube/accelfleet/quay.yaml").exists()
        assert "quay" not in (lab.directory / "home/.kube/config").read_text()
        assert module(lab, "cluster_info")["clusters"] == []

    def test_the_device_is_reset_alone_later_and_may_keep_its_driver(self, lab):
        play(lab, "reset", "--limit", AGENT, reset_confirm="quay", reset_keep_driver="yes")
        left = differences(lab, AGENT, lab.bare[AGENT])
        assert [line for line in left if "nvidia-open" in line and "hold" in line]
        assert [line for line in left if "k3s" in line or "container" in line] == []

    def test_without_the_driver_it_is_as_before_onboard(self, lab):
        assert play(lab, "reset", reset_confirm="quay").changed == {AGENT}
        assert differences(lab, AGENT, lab.bare[AGENT]) == []

    def test_a_second_run_changes_nothing(self, lab):
        assert play(lab, "reset", reset_confirm="quay").changed == set()
