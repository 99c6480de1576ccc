"""The K3s stand-in through a cluster's life. Each test goes on from where the one before left the lab."""

import json
import re

import pytest

from tests.lab import k3s_faults, kernels
from tests.lab.aging import age_certificates
from tests.lab.airgap_images import image_of
from tests.lab.by_hand import await_parts, eventually, install_binary, start_k3s
from tests.lab.install_script import install_by_script
from tests.lab.lab import LATEST, OLD, STABLE, Host, Lab, Site
from tests.lab.pods import run_pod
from tests.lab.web_pods import WebPods

pytestmark = pytest.mark.lab

ONE, TWO, THREE, AGENT = (Host(name, "plain", f"192.0.2.{n}") for n, name in enumerate(["s1", "s2", "s3", "a1"], 1))
SERVER_DIR = "/var/lib/rancher/k3s/server"
TOKENS = {"token": "for-servers", "agent-token": "for-agents"}
JOIN = {**TOKENS, "server": f"https://{ONE.address}:6443"}
FOUNDER = {**TOKENS, "node-ip": ONE.address}


@pytest.fixture(scope="module")
def lab():
    with Lab([Site("bench", "203.0.113.10", [ONE, TWO, THREE, AGENT])]) as lab:
        yield lab


@pytest.fixture(autouse=True)
def journals_for_a_failure(lab):
    yield
    for host in (ONE, TWO, THREE, AGENT):
        lines = [line for line in journal(lab, host).splitlines() if not re.match(r"[IWE]\d{4} |\s+>", line)]
        print(f"== {host.name}", *(line[:300] for line in lines[-25:]), sep="\n")


def journal(lab, host):
    return lab.on(host, "journalctl --unit k3s --unit k3s-agent --output cat").stdout


def assert_refused(lab, host, config, reason):
    start_k3s(lab, host, "server", config, wait=False)
    eventually(lambda: re.search(f"level=fatal.*{reason}", journal(lab, host)), timeout=20)
    lab.on(host, "systemctl stop k3s")


def members(lab, host):
    listed = json.loads(lab.on(host, "/opt/lab/kubernetes/etcdctl member list -w json").stdout)["members"]
    return sorted(member.get("name", "").rpartition("-")[0] for member in listed)


def get(lab, server, what, path):
    return lab.kubectl(server, "get", *what.split(), f"-o=jsonpath={{{path}}}").stdout


def agent_runs_a_pod(lab, server, name):
    return run_pod(lab, server, name, "echo ran", nodeName=AGENT.name, timeout=45) == "ran\n"


def take(lab, host, path):
    return lab.on(host, f"base64 {path}").stdout


def give(lab, host, path, content):
    lab.on(host, f"base64 -d | install -D /dev/stdin {path}", input=content)


def test_the_scripts_layout_starts_an_old_release_on_sqlite(lab):
    variables = {"K3S_TOKEN": "for-servers", "K3S_AGENT_TOKEN": "for-agents"}
    install_by_script(lab, ONE, "server", ["--node-ip", ONE.address, "--node-label=a=b"], variables, OLD)
    archive = lab.mirror.asset(LATEST, "k3s-airgap-images-amd64.tar.zst")
    (lab.directory / "images/k3s.zst").write_bytes(archive.read_bytes())
    lab.on(AGENT, "install -D /opt/lab/images/k3s.zst /var/lib/rancher/k3s/agent/images/k3s.tar.zst")
    lab.on(AGENT, "touch /var/lib/rancher/k3s/agent/images/.cache.json")
    install_by_script(lab, AGENT, "agent", env={"K3S_TOKEN": "for-agents", "K3S_URL": JOIN["server"]}, version=OLD)
    assert get(lab, ONE, "nodes", "..kubeletVersion").split() == [OLD, OLD]
    version = json.loads(lab.kubectl(ONE, "get", "--raw=/version").stdout)
    assert (version["gitVersion"], version["minor"]) == (OLD, "33")
    assert image_of(LATEST) in lab.on(AGENT, "k3s ctr images ls -q").stdout
    assert lab.on(ONE, f"ls {SERVER_DIR}/db").stdout.split() == ["state.db", "state.db-shm", "state.db-wal"]
    assert "etcd datastore disabled" in lab.on(ONE, "k3s etcd-snapshot save", check=False).stderr
    assert_refused(lab, TWO, JOIN, "etcd datastore disabled")
    WebPods(lab, ONE).start().assert_all_talk("s1", "a1")


def test_flannel_takes_the_first_static_address_and_an_archive_is_imported_once(lab):
    lease = f"ip address change {AGENT.address}/24 dev eth0 valid_lft"
    lab.on(AGENT, f"{lease} 999 preferred_lft 999; ip address add 192.0.2.99/24 dev eth0; systemctl restart k3s-agent")
    assert get(lab, ONE, "node a1", r".metadata.annotations.flannel\.alpha\.coreos\.com/public-ip") == "192.0.2.99"
    lab.on(AGENT, f"{lease} forever preferred_lft forever; ip address delete 192.0.2.99/24 dev eth0")
    assert journal(lab, AGENT).count("Imported images from") == 1


def test_jetpack_6_has_services_only_with_the_legacy_back_end(lab):
    kernels.install(lab, AGENT, "jetpack6")
    lab.power_off(AGENT)
    lab.power_on(AGENT)
    assert "missing kernel module?" in journal(lab, AGENT)
    assert "KUBE-SERVICES" not in lab.on(AGENT, "iptables-save").stdout
    lab.on(AGENT, "update-alternatives --set iptables /usr/sbin/iptables-legacy && systemctl restart k3s-agent")
    WebPods(lab, ONE).assert_all_talk("s1", "a1")


def test_a_copy_of_state_db_and_the_token_bring_a_bare_server_back(lab):
    lab.kubectl(ONE, "create", "configmap", "kept")
    backup = f"import sqlite3; sqlite3.connect('{SERVER_DIR}/db/state.db').backup(sqlite3.connect('/root/copy'))"
    lab.on(ONE, ["python3", "-c", backup])
    copy = take(lab, ONE, "/root/copy")
    lab.kubectl(ONE, "create", "configmap", "lost")
    lab.reimage(ONE)
    give(lab, ONE, f"{SERVER_DIR}/db/state.db", copy)
    assert_refused(lab, ONE, {**FOUNDER, "token": "wrong"}, "encrypted with different token")
    start_k3s(lab, ONE, "server", FOUNDER)
    assert get(lab, ONE, "configmaps", "..metadata.name").split() == ["kept", "kube-root-ca.crt"]
    assert agent_runs_a_pod(lab, ONE, "after-sqlite")
    WebPods(lab, ONE).assert_all_talk("s1", "a1")


def test_cluster_init_migrates_and_two_more_servers_join(lab):
    start_k3s(lab, ONE, "server", {**FOUNDER, "cluster-init": True})
    lab.on(ONE, f"test -f {SERVER_DIR}/db/state.db.migrated")
    assert_refused(lab, TWO, {**JOIN, "token": "for-agents"}, "not authorized")
    assert_refused(lab, TWO, {**JOIN, "cluster-cidr": "10.9.0.0/16"}, "critical configuration value mismatch")
    start_k3s(lab, TWO, "server", JOIN, wait=False)
    start_k3s(lab, THREE, "server", JOIN, version=LATEST)
    await_parts(lab, TWO)
    assert members(lab, ONE) == ["s1", "s2", "s3"]
    assert get(lab, THREE, "configmap kept", ".metadata.name") == "kept"
    assert get(lab, ONE, "node s3", "..kubeletVersion") == LATEST
    voters = get(
        lab, TWO, "nodes -l node-role.kubernetes.io/etcd=true", '..conditions[?(@.type=="EtcdIsVoter")].status'
    )
    assert voters == "True True True"
    ask = f"k3s kubectl --server https://{TWO.address}:6443 --request-timeout 5s get --raw /readyz"
    assert lab.on(THREE, ask).stdout == "ok"


def test_an_agent_outlives_its_server_and_a_wiped_server_waits_for_its_nodes_deletion(lab):
    remembered = "cat /var/lib/rancher/k3s/agent/etc/k3s-agent-load-balancer.json"
    eventually(lambda: len(json.loads(lab.on(AGENT, remembered).stdout)["ServerAddresses"]) == 3)
    lab.reimage(ONE)
    lab.on(AGENT, "systemctl restart k3s-agent", timeout=60)
    assert agent_runs_a_pod(lab, TWO, "without-s1")
    rejoin = {**FOUNDER, "server": f"https://{TWO.address}:6443"}
    assert_refused(lab, ONE, rejoin, "duplicate node name found")
    lab.kubectl(TWO, "delete", "node", "s1", "--timeout=30s")
    assert members(lab, TWO) == ["s2", "s3"]
    eventually(lambda: len(lab.on(AGENT, "ip route show dev flannel.1").stdout.splitlines()) == 2)
    eventually(lambda: "s1.node-password" not in get(lab, TWO, "secrets -n kube-system", "..metadata.name"))
    start_k3s(lab, ONE, "server", rejoin)
    assert members(lab, ONE) == ["s1", "s2", "s3"]
    WebPods(lab, TWO).assert_all_talk("s1", "s2", "a1")


def test_a_removed_member_leaves_a_tombstone_and_rejoins_at_its_next_start(lab):
    lab.kubectl(ONE, "annotate", "node", "s3", "etcd.k3s.cattle.io/remove=true")
    eventually(lambda: "This node has been removed" in journal(lab, THREE))
    lab.on(THREE, "systemctl stop k3s")
    eventually(lambda: get(lab, ONE, "node s3", r".metadata.annotations.etcd\.k3s\.cattle\.io/removed-node-name"))
    assert members(lab, ONE) == ["s1", "s2"]
    lab.on(THREE, "systemctl start k3s", timeout=90)
    await_parts(lab, THREE)
    assert members(lab, ONE) == ["s1", "s2", "s3"]


def test_old_certificates_are_reported_and_renewed_at_start(lab):
    def states(host):
        found = json.loads(lab.on(host, "k3s certificate check --output json").stdout)["Certificates"]
        return {each["Status"] for each in found if "CertSign" not in each["Usages"]}

    age_certificates(lab, TWO, 30)
    age_certificates(lab, AGENT, -1, server=TWO)
    assert (states(TWO), states(AGENT)) == ({"WARNING"}, {"EXPIRED"})
    lab.on(TWO, "systemctl restart k3s", timeout=90)
    await_parts(lab, TWO)
    lab.on(AGENT, "k3s certificate rotate && systemctl restart k3s-agent", timeout=90)
    assert (states(TWO), states(AGENT)) == ({"OK"}, {"OK"})


def test_a_reset_leaves_one_member(lab):
    for host in (THREE, TWO, ONE):
        lab.on(host, "systemctl stop k3s")
    assert "while server URL is set" in lab.on(TWO, "k3s server --cluster-reset", check=False).stderr
    assert "has been reset" in lab.on(TWO, "k3s server --cluster-reset --server=", timeout=60).stderr
    assert "previously reset" in lab.on(TWO, "k3s server --cluster-reset --server=", check=False).stderr
    lab.on(TWO, "systemctl start k3s", timeout=90)
    assert members(lab, TWO) == ["s2"]


def test_a_snapshot_and_the_token_bring_a_bare_server_back(lab):
    saved = lab.on(TWO, "k3s etcd-snapshot save --name nightly --dir /root").stderr
    snapshot = take(lab, TWO, "/root/" + re.search(r"Snapshot (nightly-s2-\d+) saved", saved)[1])
    lab.reimage(TWO)
    install_binary(lab, TWO, STABLE)
    give(lab, TWO, "/root/snapshot", snapshot)
    restore = "k3s server --cluster-reset --cluster-reset-restore-path=/root/snapshot --agent-token=for-agents"
    assert "please pass --token" in lab.on(TWO, restore, check=False).stderr
    assert "different token" in lab.on(TWO, f"{restore} --token=wrong", check=False, timeout=60).stderr
    k3s_faults.fail_reset(lab, TWO)
    assert "has been reset" not in lab.on(TWO, f"{restore} --token=for-servers", timeout=60).stderr
    k3s_faults.mend(lab, TWO)
    lab.on(TWO, f"{restore} --token=for-servers", timeout=60)
    start_k3s(lab, TWO, "server", {"agent-token": "for-agents"})
    assert get(lab, TWO, "configmap kept", ".metadata.name") == "kept"
    assert agent_runs_a_pod(lab, TWO, "after-etcd")


def test_a_restricted_server_keeps_snapshots_in_its_own_folder_and_rotates_its_key(lab):
    lab.on(TWO, "k3s secrets-encrypt enable")
    settings = {"agent-token": "for-agents", "secrets-encryption": True, "etcd-snapshot-restrictions": ["all"]}
    start_k3s(lab, TWO, "server", settings)
    assert "level=warning" in lab.on(TWO, "k3s etcd-snapshot save --name kept --dir /root").stderr
    lab.on(TWO, f"ls {SERVER_DIR}/db/snapshots/kept-*")
    assert "hash does not match" in lab.on(TWO, "k3s secrets-encrypt rotate-keys", check=False).stderr
    lab.kubectl(TWO, "label", "node", "s1", "s3", "node-role.kubernetes.io/control-plane-")
    lab.on(TWO, "k3s secrets-encrypt rotate-keys")
    state = json.loads(lab.on(TWO, "k3s secrets-encrypt status --output json").stdout)
    assert (state["enable"], state["stage"], state["hashmatch"]) == (True, "reencrypt_finished", True)
    stored = "/opt/lab/kubernetes/etcdctl get /registry/secrets/kube-system/a1.node-password.k3s | grep -ao aescbckey-"
    lab.on(TWO, stored)


def test_a_rotated_token_is_the_only_one_that_opens_the_datastore(lab):
    lab.on(TWO, "k3s token rotate --new-token rotated")
    assert_refused(lab, TWO, TOKENS, "encrypted with different token")
    start_k3s(lab, TWO, "server", {**TOKENS, "token": "rotated", "secrets-encryption": True})
    lab.kubectl(TWO, "get", "secrets", "--all-namespaces")


def test_a_part_that_fails_after_ready_ends_k3s_with_status_0(lab):
    k3s_faults.fail_after_ready(lab, AGENT, "kube-proxy", 1)
    lab.on(AGENT, "systemctl restart k3s-agent", timeout=90)
    eventually(lambda: re.search(r"(?s)level=error.*kube-proxy exited.*Deactivated successfully", journal(lab, AGENT)))
    k3s_faults.mend(lab, AGENT)


def test_a_changed_agent_token_stops_the_start_after_next(lab):
    start_k3s(lab, TWO, "server", {"agent-token": "another", "secrets-encryption": True})
    assert_refused(lab, TWO, {"agent-token": "another"}, "cred/passwd newer than datastore")


def test_a_broken_release_crashes_where_it_is_told_to_and_the_script_uninstalls(lab):
    lab.mirror.add_release(LATEST, broken_on=[AGENT.name])
    install_binary(lab, AGENT, LATEST)
    assert LATEST in lab.on(AGENT, "k3s --version").stdout
    assert "panic" in lab.on(AGENT, "k3s agent", check=False).stderr
    lab.on(AGENT, "k3s-agent-uninstall.sh")
    assert lab.on(AGENT, "ls /usr/local/bin /var/lib/rancher | grep k3s; pgrep containerd", check=False).stdout == ""
