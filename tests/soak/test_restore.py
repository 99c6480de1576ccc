"""Backup, restore and certificates on etcd, with one server and with three. Each class's tests run in order."""

import os
import re
import signal
import subprocess

import pytest

from tests.integration.backups import etcd_members, replaced_data, restore, runs_a_pod, write, written
from tests.integration.installed import install
from tests.integration.runs import ENVIRONMENT, command, disk_state, get, onboard, play, ready_nodes, starts
from tests.lab.aging import age_certificates
from tests.lab.by_hand import eventually, install_binary
from tests.lab.lab import OLD, STABLE, Host, Lab, Site

pytestmark = pytest.mark.lab

GATEWAY, AGENT = Host("oslo-gw", "plain", "192.0.2.1"), Host("oslo-1", "plain", "192.0.2.11")
PEERS = [Host(f"oslo-s{number}", "plain", f"192.0.2.{number}", server=True) for number in (2, 3)]
SERVERS = ["oslo-gw", "oslo-s2", "oslo-s3"]


def versions(lab):
    return {node["status"]["nodeInfo"]["kubeletVersion"] for node in get(lab, "oslo-gw", "nodes")["items"]}


def kill_restore_when(lab, condition, **variables):
    argv = command(lab, playbook="restore", restore_confirm="oslo", **variables)
    options = {"env": ENVIRONMENT, "cwd": lab.directory, "stdout": subprocess.DEVNULL, "start_new_session": True}
    with lab.controller_popen(argv, **options) as process:
        try:
            eventually(condition, timeout=120)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def has_reached(lab, server, stage):
    return lambda: stage in lab.on(server, "cat /var/lib/accelfleet/restore/record.json", check=False).stdout


class TestOneServer:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        with Lab([Site("oslo", "203.0.113.10", (GATEWAY, AGENT))]) as lab:
            install(lab, ["oslo-gw"], ["oslo-1"], version=OLD, etcd=True)
            write(lab, "oslo-gw", "before")
            assert f"(etcd, {OLD})" in play(lab, "backup").output
            yield lab

    def test_a_wrong_name_and_check_mode_change_nothing(self, lab):
        before = disk_state(lab, ["oslo-gw", "oslo-1"]), starts(lab, ["oslo-gw", "oslo-1"])
        assert "Set restore_confirm to oslo" in restore(lab, restore_confirm="lima", succeeds=False).output
        assert "oslo-gw would take the backup's data" in restore(lab, "--check").output
        assert (disk_state(lab, ["oslo-gw", "oslo-1"]), starts(lab, ["oslo-gw", "oslo-1"])) == before

    def test_a_destroyed_server_comes_back_with_an_agent_that_was_newer_and_had_a_new_password(self, lab):
        lab.on("oslo-1", "systemctl stop k3s-agent && echo other > /etc/rancher/node/password")
        lab.on("oslo-1", "mv /usr/local/bin/k3s /usr/local/bin/.k3s-previous")
        install_binary(lab, "oslo-1", STABLE)
        lab.reimage("oslo-gw", keep_host_key=True)
        lab.on("oslo-gw", "ufw allow 22/tcp && ufw --force enable")

        restore(lab)

        assert written(lab, "oslo-gw") == {"before"}
        assert runs_a_pod(lab, "oslo-gw", "oslo-1", "proof")
        assert versions(lab) == {OLD}

    def test_a_second_run_keeps_the_writes_since(self, lab):
        write(lab, "oslo-gw", "since")
        before = starts(lab, ["oslo-gw", "oslo-1"])

        again = restore(lab)

        assert "already restored" in again.output
        assert (again.changed, starts(lab, before)) == (set(), before)
        assert written(lab, "oslo-gw") == {"before", "since"}

    def test_onboard_then_restarts_nothing(self, lab):
        before = starts(lab, ["oslo-gw", "oslo-1"])
        onboard(lab, "--diff")
        assert starts(lab, before) == before


class TestThreeServers:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        with Lab([Site("oslo", "203.0.113.10", (GATEWAY, *PEERS, AGENT))]) as lab:
            install(lab, SERVERS, ["oslo-1"])
            write(lab, "oslo-gw", "before")
            yield lab

    def test_certificates_are_reported_and_renewed_one_server_at_a_time(self, lab):
        age_certificates(lab, "oslo-s2", 10)
        age_certificates(lab, "oslo-s3", 150)
        age_certificates(lab, "oslo-1", 10, server="oslo-gw")
        before = starts(lab, [*SERVERS, "oslo-1"])

        report = play(lab, "backup", succeeds=False).output

        assert "Cluster oslo: backed up to" in report and report.count("has less than 30 days left") == 2
        assert re.findall(r"^  (\S+): the certificate \S+ expires", report, re.MULTILINE) == ["oslo-s2", "oslo-1"]
        assert starts(lab, before) == before

        renewal = play(lab, "backup", backup_renew_certificates="yes", backup_certificate_days="200", backup_keep="1")

        assert "Certificates were renewed on oslo-s2, oslo-s3, oslo-1." in renewal.output
        assert "expires on" not in renewal.output
        assert {host for host, start in starts(lab, before).items() if start == before[host]} == {"oslo-gw"}
        shown = "systemctl show --value -p {}TimestampMonotonic k3s"
        back, gone = lab.on("oslo-s2", shown.format("ActiveEnter")), lab.on("oslo-s3", shown.format("ActiveExit"))
        assert int(back.stdout) < int(gone.stdout)

    def test_with_a_server_off_neither_a_renewal_nor_a_restore_goes_ahead(self, lab):
        lab.power_off("oslo-s3")
        before = starts(lab, ["oslo-gw", "oslo-s2", "oslo-1"])
        everything = {"backup_snapshot": False, "backup_renew_certificates": True, "backup_certificate_days": 400}

        assert "would cost etcd its quorum" in play(lab, "backup", succeeds=False, **everything).output
        assert "could come back with the old data" in restore(lab, succeeds=False).output

        assert starts(lab, before) == before

    def test_killed_twice_the_restore_is_finished_and_keeps_what_was_written_in_between(self, lab):
        lab.reimage("oslo-s3", keep_host_key=True)
        write(lab, "oslo-gw", "after")

        kill_restore_when(lab, has_reached(lab, "oslo-gw", "emptied"))
        assert lab.on("oslo-s2", "systemctl start k3s", check=False).returncode != 0
        kill_restore_when(lab, has_reached(lab, "oslo-s2", "loaded"))
        eventually(lambda: lab.kubectl("oslo-gw", "create", "configmap", "between", check=False).returncode == 0)
        run = restore(lab)

        assert etcd_members(lab, "oslo-s3") == SERVERS
        assert [written(lab, server) for server in SERVERS] == [{"before", "between"}] * 3
        assert ready_nodes(lab, "oslo-s2") == {*SERVERS, "oslo-1"}
        assert runs_a_pod(lab, "oslo-s3", "oslo-1", "proof")
        for server in ("oslo-gw", "oslo-s2"):
            assert b"configmaps/default/after" in replaced_data(lab, server, run)
