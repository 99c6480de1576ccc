"""The only server, on SQLite, is destroyed and restored. Then it is restored again, with two more servers."""

import base64
import re
from pathlib import Path

import pytest

from tests.integration.backups import etcd_members, replaced_data, restore, runs_a_pod, unsealed, write, written
from tests.integration.installed import install
from tests.integration.runs import get, module, play
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

OSLO = Site("oslo", "203.0.113.10", (Host("oslo-gw", "plain", "192.0.2.1"), Host("oslo-1", "plain", "192.0.2.11")))
POLICY = "/var/lib/rancher/k3s/server/psa.yaml"
HARDENING = {"kube-apiserver-arg": [f"admission-control-config-file={POLICY}"]}


def test_the_objects_the_secrets_and_the_agent_are_back_also_after_the_cluster_has_grown():
    with Lab([OSLO]) as lab:
        policy = "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\nplugins: []\n"
        lab.on("oslo-gw", f"mkdir -p {Path(POLICY).parent} && cat > {POLICY}", input=policy)
        install(lab, ["oslo-gw"], ["oslo-1"], settings=HARDENING)
        # With the flag added later, the key is on this disk and not in the datastore.
        lab.on("oslo-gw", "echo 'secrets-encryption: true' >> /etc/rancher/k3s/config.yaml && systemctl restart k3s")
        lab.kubectl("oslo-gw", "create", "secret", "generic", "mine", "--from-literal=word=never-in-the-clear")
        write(lab, "oslo-gw", "before")
        module(lab, "fleet_store")
        backup = play(lab, "backup", "-v")
        assert Path(re.search(r"^Store \S+: saved to (\S+)", backup.output, re.MULTILINE)[1]).exists()
        archive = Path(re.search(r"^Cluster oslo: backed up to (\S+) \(sqlite", backup.output, re.MULTILINE)[1])
        assert (archive.stat().st_mode & 0o777, [*archive.parent.iterdir()]) == (0o600, [archive])
        content = unsealed(lab, archive)
        assert b"k8s:enc:aescbc:v1:" in content and b"never-in-the-clear" not in content
        lab.on("oslo-gw", "test ! -e /var/lib/accelfleet-backup")
        password = lab.on("oslo-gw", "cut -d: -f4 /var/lib/rancher/k3s/server/token").stdout.strip()
        write(lab, "oslo-gw", "after")

        lab.reimage("oslo-gw", keep_host_key=True)
        run = restore(lab, "-v", "--diff")

        assert "Cluster oslo: restored" in run.output
        assert password not in backup.output + run.output
        assert written(lab, "oslo-gw") == {"before"}
        word = get(lab, "oslo-gw", "secret/mine")["data"]["word"]
        assert base64.b64decode(word) == b"never-in-the-clear"
        assert runs_a_pod(lab, "oslo-gw", "oslo-1", "proof")

        write(lab, "oslo-gw", "since")
        for number in (2, 3):
            lab.add_host("oslo", Host(f"oslo-s{number}", "plain", f"192.0.2.{number}", server=True))
        lab.power_off("oslo-s3")
        again = restore(lab, restore_again=True, restore_without="oslo-s3")

        assert "oslo-s3: left out" in again.output
        assert etcd_members(lab, "oslo-s2") == ["oslo-gw", "oslo-s2"]
        assert written(lab, "oslo-gw") == written(lab, "oslo-s2") == {"before"}
        assert b"configmaps/default/since" in replaced_data(lab, "oslo-gw", again)
