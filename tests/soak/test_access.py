"""A colleague's access to two sites that share a relay. In one, the server is a worker behind its gateway."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from tests.integration.runs import command, module, onboard, play
from tests.lab import inventory, tools
from tests.lab.by_hand import eventually
from tests.lab.lab import RELAY, Host, Lab, Site
from tests.lab.sshd import new_key

pytestmark = pytest.mark.lab

VAN = Site(
    "van", "203.0.113.20", (Host("van-gw", "plain", "192.0.2.1"), Host("van-1", "plain", "192.0.2.11")), True, 2201
)
DOCK = Site("dock", "203.0.113.21", (Host("dock-gw", "plain", "192.0.2.1"),), relay_port=2202)
HOSTS = ("relay", "van-gw", "van-1", "dock-gw")


@pytest.fixture(scope="module")
def lab():
    with Lab([VAN, DOCK]) as lab:
        inventory.annotate(VAN, "van-gw", k3s_role="agent")
        inventory.annotate(VAN, "van-1", k3s_role="server")
        with lab.visiting(VAN):
            lab.preview = lab.controller(command(lab, "--check", "--limit", "site_van"), cwd=lab.directory)
            lab.after_preview = [lab.on(host, "ls /etc /etc/ssh").stdout for host in HOSTS]
            onboard(lab, onboard_register=True)
        lab.papers = lab.directory / "alice/alice.yaml"
        (lab.directory / "alice/.ssh").mkdir(parents=True)
        new_key(lab.directory / "alice/.ssh/id_ed25519")
        yield lab


def give(lab, *arguments, **variables):
    return play(lab, "access", *arguments, access_name="alice", access_dest=str(lab.papers), **variables)


def ssh(lab, *words):
    return ["ssh", "-F", lab.papers.with_suffix(".ssh_config"), "-o", "BatchMode=yes", *words]


def kubectl(lab, cluster, *words):
    chosen = ["--kubeconfig", lab.papers, "--context", cluster]
    return lab.controller([tools.binary("kubectl"), *chosen, *words], home="alice")


@contextmanager
def tunnel(lab, cluster):
    with lab.controller_popen(ssh(lab, "-N", cluster), home="alice", stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: kubectl(lab, cluster, "get", "nodes").returncode == 0, 15)
            yield
        finally:
            process.terminate()


def keys_on(lab, host):
    return lab.on(host, "cat /etc/ssh/accelfleet-access.keys; getent passwd accelfleet-access", check=False).stdout


def test_check_mode_reaches_a_new_site_and_sets_no_link_up(lab):
    assert lab.preview.returncode == 0, lab.preview.stdout[-5000:]
    assert "accelfleet" not in "".join(lab.after_preview)


def test_one_kubeconfig_reads_both_sites(lab):
    asked = {"access_role": "view", "access_ssh_key": str(lab.directory / "alice/.ssh/id_ed25519.pub")}
    give(lab, "--check", **asked)
    assert not lab.papers.exists()
    assert not any(keys_on(lab, host) for host in HOSTS)
    run = give(lab, "-vv", **asked)
    token = kubectl(lab, "van", "config", "view", "--raw", "-o=jsonpath={.users[0].user.token}").stdout
    assert token
    assert token not in run.output
    for cluster, nodes in (("van", 2), ("dock", 1)):
        with tunnel(lab, cluster):
            assert len(json.loads(kubectl(lab, cluster, "get", "nodes", "-o=json").stdout)["items"]) == nodes
            assert "Forbidden" in kubectl(lab, cluster, "get", "secrets").stderr
    assert give(lab, access_role="view").changed == set()
    assert {event["cluster"] for event in module(lab, "audit_info", kind="access")["events"]} == {"van", "dock"}


@pytest.mark.parametrize("host", ["van.hop-1", "van.hop-2", "van"])
def test_the_key_can_do_nothing_else(lab, host):
    tries = {
        (host, "id"): "open failed",
        ("-W", "127.0.0.1:22", host): "administratively prohibited",
        ("-N", "-R", "127.0.0.1:2300:127.0.0.1:22", host): "remote port forwarding failed",
        ("-N", "-R", "/tmp/socket:127.0.0.1:22", host): "remote port forwarding failed",
    }
    for words, refusal in tries.items():
        done = lab.controller(ssh(lab, "-o", "ExitOnForwardFailure=yes", *words), home="alice", timeout=20)
        assert (done.returncode, refusal in done.stderr) == (255, True), (words, done.stderr)


def test_revoking_one_site_leaves_the_other(lab):
    slip = play(lab, "access", "--limit", "site_van", access_state="absent", access_name="alcie")
    assert "van: NOTHING TO REVOKE. These keep their access: alice" in slip.output
    assert "van: revoked" in give(lab, "--limit", "site_van", access_state="absent").output
    assert [host for host in HOSTS if keys_on(lab, host)] == ["relay", "dock-gw"]
    assert ":2201" not in keys_on(lab, "relay")
    with tunnel(lab, "dock"):
        assert kubectl(lab, "van", "get", "nodes").returncode


def test_a_key_ends_by_itself(lab):
    keys = "/etc/ssh/accelfleet-access.keys"
    lab.on("dock-gw", f"""sed -i.new -E 's/expiry-time="[0-9]{{4}}/expiry-time="2020/' {keys}""")
    assert "Permission denied" in lab.controller(ssh(lab, "dock", "id"), home="alice").stderr
    lab.on("dock-gw", f"mv {keys}.new {keys}")


def test_a_gateway_moves_to_another_relay_and_dials_it_after_a_power_cut(lab):
    # The same host on another port is another relay to everyone but itself.
    lab.on("relay", "cat > /etc/ssh/sshd_config.d/ports.conf; systemctl reload ssh", input="Port 22\nPort 2222\n")
    inventory.annotate(DOCK, "dock-gw", relay=f"{inventory.RELAY_LOGIN}:2222")
    onboard(lab, "--limit", "site_dock", site_relay_via=inventory.RELAY_LOGIN)
    assert f"{RELAY.public_address}:2222" in lab.on("dock-gw", "ss --tcp --numeric").stdout
    lab.power_off("dock-gw")
    lab.power_on("dock-gw")
    # The relay holds the port until it has noticed that the old link is dead.
    scan = ["ssh-keyscan", "-T", "2", "-p", "2202", "127.0.0.1"]
    eventually(lambda: lab.on("relay", scan, check=False).stdout, 120)


def test_a_bastion_serves_the_playbooks_and_reset_takes_the_keys_away(lab):
    play(lab, "reset", "--limit", "site_dock", reset_confirm="dock", reset_keep_relay=True)
    assert not keys_on(lab, "dock-gw")
    inventory.annotate(DOCK, "dock-gw", relay_port=None)
    lab.on("dock-gw", "systemctl disable --now accelfleet-relay")
    before = lab.on("relay", "journalctl --unit ssh").stdout.count("Accepted")
    assert onboard(lab, "--check", "--limit", "site_dock").failed == set()
    assert lab.on("relay", "journalctl --unit ssh").stdout.count("Accepted") > before
