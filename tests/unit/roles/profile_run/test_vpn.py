"""Every client script here runs under a playbook or a module that is itself in namespaces of the test's own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.clouds.isolation import isolated
from tests.fleet import REPOSITORY
from tests.lab.machine import SYSTEM_PATH, require_programs

from .jobs import add_profile, pool, role, run

OWN_NAMESPACES = ["unshare", "--pid", "--mount", "--net", "--fork", "--kill-child", "--mount-proc"]
CLIENT = """
function exit_with_test() {
    until [[ -f /logs/marker-file.txt ]]; do sleep 1; done
    while :; do kill 1; sleep 1; done
}

exit_with_test &
openvpn --remote 192.0.2.1 --proto tcp-client --dev tun --ifconfig 10.99.0.2 10.99.0.1 --secret static.key \\
    --cipher AES-256-CBC --script-security 2 --route-up '/bin/bash -c "touch /tmp/vpn/up"'
"""
FETCH = "curl --noproxy '*' -sS --max-time 20 http://10.99.0.1:8080/page"


def vpn_secret(script, wait="60s"):
    return {"vpn.yaml": f"image: example.test/vpn\ncommands: client.sh\nwait_timeout: {wait}\n", "client.sh": script}


@pytest.fixture(scope="module")
def packages():
    require_programs("openvpn", "slirp4netns", "curl", ip="iproute2", pgrep="procps")


def at_the_site(fleet, script):
    path = f"{Path(sys.executable).parent}:{SYSTEM_PATH}"
    environment = isolated(fleet.folder) | {"PATH": path, "PYTHON": sys.executable, "ANSIBLE_PIPELINING": "true"}
    key = fleet.folder / "static.key"
    subprocess.run(["openvpn", "--genkey", "secret", key], env=environment, check=True)
    add_profile(fleet, secret=vpn_secret(CLIENT) | {"static.key": key.read_text()})
    (fleet.folder / "page").write_text("behind the tunnel")
    command = [*OWN_NAMESPACES, "bash", Path(__file__).with_name("vpn_site.sh"), "bash", "-ec", script]
    ended = subprocess.run(
        command,
        cwd=fleet.folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert ended.returncode == 0, (ended.stdout + ended.stderr)[-6000:]
    assert key.read_text().splitlines()[6] not in ended.stdout + ended.stderr
    return ended.stdout


@pytest.mark.lab
@pytest.mark.usefixtures("packages")
def test_a_command_reaches_a_server_through_a_real_tunnel_and_nothing_outlives_a_kill(fleet):
    job = role(command=f"{FETCH} > fetched; touch started; sleep 999")
    (fleet.folder / "play.yml").write_text(
        yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": [job]}])
    )
    before = [os.path.lexists(path) for path in ("/logs", "/tmp/vpn")]
    at_the_site(
        fleet,
        f"""
        if {FETCH}; then exit 1; fi
        ansible-playbook -vvv play.yml &
        until [ -e started ]; do kill -0 $!; sleep 0.05; done
        kill -9 $!
        while pgrep -r RSD -x 'slirp4netns|unshare' || pgrep -f 'remot[e] 192|^sleep 999'; do sleep 0.1; done
        """,
    )
    assert (fleet.folder / "fetched").read_text() == "behind the tunnel"
    assert [os.path.lexists(path) for path in ("/logs", "/tmp/vpn")] == before


@pytest.mark.lab
@pytest.mark.usefixtures("packages")
def test_a_user_who_is_not_root_gets_the_tunnel_or_the_reason_for_having_none(fleet):
    add_profile(fleet, "silent", ["s"], vpn_secret("cat word; sleep 999", "2s") | {"word": "open sesame"})
    add_profile(fleet, "broken", ["b"], vpn_secret("echo no route; exit 7"))
    (fleet.folder / "jobs.py").write_text(
        f"""
import json, pathlib, sys
sys.path.insert(0, {str(REPOSITORY)!r})
from tests.fleet import Fleet
from tests.unit.roles.profile_run.jobs import run
jobs = dict(aws={FETCH!r}, silent="touch ran", broken="touch ran")
print(json.dumps([run(Fleet(pathlib.Path.home()), profile=name, command=jobs[name]) for name in jobs]))
"""
    )
    reached, silent, broken = json.loads(
        at_the_site(fleet, 'unshare --map-user=1000 --map-group=1000 "$PYTHON" jobs.py')
    )
    assert reached["stdout"] == "behind the tunnel"
    assert (silent["code"], silent["msg"].endswith("It printed:\n********")) == ("timeout", True)
    assert (broken["code"], "status 7" in broken["msg"], "no route" in broken["msg"]) == ("unreachable", True, True)
    assert not (fleet.folder / "ran").exists()
    assert [len(pool(fleet, f"{name}-quota-slice").free) for name in ("aws", "silent", "broken")] == [1, 1, 1]


def test_a_missing_tool_is_named_before_a_lease_is_taken(fleet, monkeypatch):
    add_profile(fleet, secret=vpn_secret("exit 1"))
    monkeypatch.setattr(shutil, "which", lambda name, path: None if name == "slirp4netns" else name)
    before = fleet.records()
    assert "these packages: slirp4netns. Install them" in run(fleet, command="true")["msg"]
    assert fleet.records() == before
