"""AWX's jobs that need no lab: a real hub, real sshd, simulated GPUs and a fake cloud, all on loopback."""

import base64
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.api.hubs import empty_hub, token_with_role
from tests.api.logins import login
from tests.api.mig import PROD, SMALL, register
from tests.clouds import aws_data
from tests.clouds.aws import FakeAws
from tests.clouds.isolation import isolated
from tests.fleet import task
from tests.lab.awx_jobs import SET_UP, Awx, Machine, answered, inline_kubeconfig
from tests.lab.control_plane import ControlPlane
from tests.lab.gpu_stack import GpuStack
from tests.lab.machine import write
from tests.lab.sshd import Sshd, at_home, new_key

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sshd, and a home of its own for ssh, need root")

GATEWAY_KEY, WORKER_KEY = "gw.mill.accelfleet", "w1.mill.accelfleet"


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def awx(plane, fleet, tmp_path):
    def execute(argv, home, text):
        environment = isolated(home) | {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
        return subprocess.run([*at_home(home), *argv], input=text, env=environment, capture_output=True, text=True)

    with empty_hub(plane) as namespace:
        fleet.use_hub(namespace, plane.kubeconfig).fleet_store()
        credential = {
            "store": f"kubernetes://{namespace}",
            "kubeconfig": inline_kubeconfig(plane, token_with_role(plane, namespace, "writer")),
            "master_key": fleet.key_file.read_text().strip(),
            "lasting_paths": str(tmp_path / "mount"),
        }
        new_key(tmp_path / "machine")
        yield Awx(tmp_path / "awx", execute, credential, Machine("root", (tmp_path / "machine").read_text()))


@pytest.fixture
def site(awx, fleet, tmp_path):
    """The key file that the store names is on nobody's disk, so only the machine credential gets in."""
    key = (tmp_path / "machine.pub").read_text()
    with Sshd(tmp_path / "gw", key) as gateway, Sshd(tmp_path / "w1", key, "127.0.0.2") as worker:
        fleet.provider_profile(name="mill", platform="baremetal", region="mill", zones=["hall"])
        common = {"provider": "mill", "username": "root", "private_key_file": str(tmp_path / "laptop/key")}
        for name, kind, sshd in (("gw", "gateway", gateway), ("w1", "worker", worker)):
            fleet.device_node(name=name, type=kind, private_ip=sshd.address, ssh_port=str(sshd.port), **common)
        yield gateway, worker


def visit(awx, tmp_path, inventory, succeeds=True, **variables):
    """What every playbook for devices begins and ends with."""
    steps = [
        {"import_role": {"name": "accelfleet.core.site", "tasks_from": name}} for name in ("prepare", "disconnect")
    ]
    playbook = write(tmp_path / "visit.yml", yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": steps}]))
    return awx.play(str(playbook), inventory, variables, succeeds=succeeds)


def stored(fleet, *names):
    return [fleet.host_key(name=name)["key"] for name in names]


def test_host_keys_are_stored_at_first_contact_and_a_new_one_needs_a_word(awx, fleet, site, tmp_path):
    gateway, worker = site
    inventory = awx.sync("devices")
    first = visit(awx, tmp_path, inventory, site_forget_host_keys="")
    assert stored(fleet, GATEWAY_KEY, WORKER_KEY) == [gateway.host_key, worker.host_key]
    assert [path for path in first.left if "known_hosts" in path] == []
    assert visit(awx, tmp_path, inventory).changed == set()

    old, logins = worker.host_key, worker.logins
    worker.reimage()
    refused = visit(awx, tmp_path, inventory, succeeds=False)
    assert "site_forget_host_keys" in refused.output and "ssh-keygen -R" not in refused.output
    assert (stored(fleet, WORKER_KEY), worker.logins) == ([old], logins)
    assert "Did you mean gw" in visit(awx, tmp_path, inventory, succeeds=False, site_forget_host_keys="gww").output
    visit(awx, tmp_path, inventory, site_forget_host_keys="W1")
    assert stored(fleet, GATEWAY_KEY, WORKER_KEY) == [gateway.host_key, worker.host_key]

    logins = gateway.logins, worker.logins
    gateway.reimage()
    visit(awx, tmp_path, inventory, succeeds=False)
    assert (gateway.logins, worker.logins) == logins
    fleet.device_node(name="w1", state="absent")
    assert stored(fleet, WORKER_KEY) == [None]


def test_a_hand_written_inventory_with_a_jump_and_no_user_is_checked_too(awx, fleet, site, tmp_path):
    gateway, worker = site
    jump = f"-o StrictHostKeyChecking=no -J 127.0.0.1:{gateway.port}"
    host = {"ansible_host": worker.address, "ansible_port": worker.port, "ansible_ssh_common_args": jump}
    inventory = {"k3s_servers": {"hosts": ["w1"]}, "_meta": {"hostvars": {"w1": host}}}
    visit(awx, tmp_path, inventory)
    assert stored(fleet, *(f"[{each.address}]:{each.port}" for each in site)) == [gateway.host_key, worker.host_key]

    logins = gateway.logins
    gateway.reimage()
    visit(awx, tmp_path, inventory, succeeds=False)
    assert gateway.logins == logins


def test_a_host_outside_the_play_that_a_tunnel_depends_on_is_checked_too(awx, fleet, site, tmp_path):
    visited = "{{ lookup('accelfleet.core.internal.run', 'facts', host='w1') is mapping }}"
    steps = [
        {"import_role": {"name": "accelfleet.core.site", "tasks_from": "prepare"}},
        {"import_role": {"name": "accelfleet.core.preflight", "tasks_from": "visit"}},
        # The plan may ask for a host that has been tried before.
        {"import_role": {"name": "accelfleet.core.preflight", "tasks_from": "visit"}},
        {"set_stats": {"data": {"visited": visited}}},
        {"import_role": {"name": "accelfleet.core.site", "tasks_from": "disconnect"}},
        {"set_stats": {"data": {"args": "{{ ansible_ssh_common_args }}"}}},
    ]
    playbook = str(
        write(tmp_path / "out.yml", yaml.safe_dump([{"hosts": "gw", "gather_facts": False, "tasks": steps}]))
    )
    inventory, outside = awx.sync("devices"), {"preflight_planned": {"visit": ["w1"], "routes": {}}}
    first = awx.play(playbook, inventory, outside).artifacts
    assert (first["visited"], stored(fleet, WORKER_KEY)) == (True, [site[1].host_key])
    assert "accelfleet-run-" not in first["args"]
    site[1].reimage()
    assert awx.play(playbook, inventory, outside).artifacts["visited"] is False


def test_a_server_outside_the_play_that_is_refused_does_not_end_the_play(awx, fleet, site, tmp_path):
    fleet.device_node(name="w1", k3s_role="server", host_key=site[0].host_key)
    steps = [
        {"import_role": {"name": "accelfleet.core.site", "tasks_from": "prepare"}},
        {"set_stats": {"data": {"answered": "{{ _site_server_states | dict2items | selectattr('value') | list }}"}}},
    ]
    play = {"hosts": "gw", "gather_facts": False, "tasks": steps}
    job = awx.play(str(write(tmp_path / "servers.yml", yaml.safe_dump([play]))), awx.sync("devices"), {})
    assert ([each["key"] for each in job.artifacts["answered"]], site[1].logins) == (["gw"], 0)


def test_the_runs_own_tunnel_to_the_api_checks_both_hops(awx, site, tmp_path):
    src = write(tmp_path / "k3s.yaml", awx.credential["kubeconfig"])
    ssh = "{{ hostvars.w1 | accelfleet.core.ssh_command }}"
    tunnel = task("api_tunnel", src=str(src), dest="{{ site_run.path }}/kubeconfig", ssh=ssh)
    steps = [
        {"import_role": {"name": "accelfleet.core.site"}},
        tunnel | {"delegate_to": "localhost", "vars": {"ansible_python_interpreter": sys.executable}},
        {"import_role": {"name": "accelfleet.core.site", "tasks_from": "disconnect"}},
    ]
    playbook = str(
        write(tmp_path / "api.yml", yaml.safe_dump([{"hosts": "w1", "gather_facts": False, "tasks": steps}]))
    )
    inventory = awx.sync("devices")
    awx.play(playbook, inventory, {})
    for sshd, name in ((site[1], WORKER_KEY), (site[0], GATEWAY_KEY)):
        sshd.reimage()
        assert f"Host key for {name} has changed" in awx.play(playbook, inventory, {}, succeeds=False).output


def test_the_way_to_a_clusters_api_checks_its_jump_host(awx, fleet, plane, site, tmp_path):
    gateway, name = site[0], f"[127.0.0.1]:{site[0].port}"
    options = {**login(plane, "discovery"), "ssh_jump": f"root@127.0.0.1:{gateway.port}"}
    tasks = [task("cluster", name="prod", **options) | {"no_log": True}]
    awx.play(str(write(tmp_path / "add.yml", yaml.safe_dump([{"hosts": "localhost", "tasks": tasks}]))), {}, {})
    assert stored(fleet, name) == [gateway.host_key]

    logins = gateway.logins
    gateway.reimage()
    refused = awx.launch("discover", succeeds=False)
    assert f"the host key of {name} is not the known one" in refused.artifacts["discover_results"]["prod"]["message"]
    assert gateway.logins == logins
    fleet.host_key(name=name, state="absent")
    assert awx.launch("discover").artifacts["discover_results"]["prod"]["status"] == "Connected"
    assert stored(fleet, name) == [gateway.host_key]


def test_what_would_end_with_the_job_is_refused(awx, site, tmp_path):
    inventory = awx.sync("devices")
    gone = "is on the disk of an AWX job"
    assert f"The report's folder {tmp_path}/r {gone}" in awx.launch("report", False, report_dest=f"{tmp_path}/r").output
    assert f"The bundle {tmp_path}/b {gone}" in awx.launch("bundle", False, bundle_dest=f"{tmp_path}/b").output
    assert not (tmp_path / "r").exists() and not (tmp_path / "b").exists()

    # With a play of the first checks alone, since these hosts are this machine.
    steps = [{"import_role": {"name": "accelfleet.core.onboard", "tasks_from": "check_variables"}}]
    play = {"hosts": "all", "gather_facts": False, "roles": ["accelfleet.core.site"], "tasks": steps}
    playbook = str(write(tmp_path / "checks.yml", yaml.safe_dump([play])))
    awx.play(playbook, inventory, {"onboard_kubeconfig": ""})
    assert (
        f"config {gone}" in awx.play(playbook, inventory, {"onboard_kubeconfig_merge": "true"}, succeeds=False).output
    )
    awx.credential["master_key"] = base64.b64encode(bytes(32)).decode()
    assert "does not open the store" in awx.play(playbook, inventory, {}, succeeds=False).output


def test_the_workflow_applies_the_plan_that_it_showed(awx, fleet, plane):
    with GpuStack(plane) as stack:
        stack.add_node("gpu-1", cards=1)
        register(fleet, plane, stack)
        answers = {"repartition_cluster": "prod", "repartition_demand": "A100/1g.10gb=7"}
        before = fleet.records()
        planned = awx.launch("repartition plan", **answers).artifacts
        assert (planned["repartition_results"]["plan_id"][:5], fleet.records()) == ("plan-", before)

        awx.launch("repartition apply", passed_on=answered(SET_UP["awx_workflow"]["survey"], answers) | planned)

        assert fleet.capacity_info(**PROD)["pool"]["gpus"] == {SMALL: 7}
    plane.remove_workloads()
    plane.remove_nodes()


def test_catalogs_are_refreshed_with_the_stored_credentials(awx, fleet):
    with FakeAws() as aws:
        fleet.fleet_secret(name="aws", data=aws.secret())
        place = {"region": aws_data.REGION, "zones": list(aws_data.ZONES), "endpoints": aws.endpoints}
        fleet.provider_profile(name="east", platform="aws", **place, credentials="aws", discover=True)
        asked = len(aws.calls("DescribeInstanceTypes"))

        results = awx.launch("refresh catalogs").artifacts["refresh_catalogs_results"]

        assert (list(results["refreshed"]), results["failed"]) == (["east"], {})
        assert len(aws.calls("DescribeInstanceTypes")) > asked


def test_a_machine_that_is_newer_than_the_inventory_gets_what_a_sync_would_give_it(awx, fleet, site, tmp_path):
    stale = awx.sync("devices")
    fleet.fleet_secret(name="login", data={"privateKey": awx.machine.key})
    new = {"provider": "mill", "type": "worker", "private_ip": "127.0.0.3", "username": "root"}
    fleet.device_node(name="w2", **new, private_key_secret="login")
    names = sorted(awx.sync("devices")["_meta"]["hostvars"]["w2"])
    seen = f"{{{{ ({names} + ['group_names', 'ansible_pipelining']) | map('extract', hostvars.w2) | list }}}}"
    steps = [{"import_role": {"name": "accelfleet.core.autoscale", "tasks_from": "add_hosts"}}]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [*steps, {"set_stats": {"data": {"w2": seen}}}]}
    playbook = str(write(tmp_path / "add.yml", yaml.safe_dump([play])))
    bought = {"autoscale_begun": {"outcome": {"to_onboard": ["w2"]}}}

    added, synced = (awx.play(playbook, each, bought).artifacts["w2"] for each in (stale, awx.sync("devices")))

    assert added == synced and "accelfleet_ssh" in names
