"""ansible-playbook with no lab. Every run here ends before it would connect to a host."""

import json
import os
import re
import subprocess

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site import answers
from ansible_collections.accelfleet.core.plugins.modules import node_facts

from tests.fleet import MODULE_FILES, task, task_name
from tests.integration.installs import PROGRAMS
from tests.lab import tools

GOOD = "name,site,type,private_ip,username\ngw,good,gateway,192.0.2.1,me\n"
BAD = "name,site,type,private_ip,username\nother-gw,bad,gateway,x.y.z.w,me\n"


def ansible(folder, program, *arguments):
    # With `false` for ssh, a run that goes too far fails without leaving the machine.
    environment = {**os.environ, "HOME": str(folder), "ANSIBLE_SSH_EXECUTABLE": "false", "ANSIBLE_NOCOLOR": "1"}
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run([PROGRAMS / program, *arguments], cwd=folder, env=environment, check=False, **options)


@pytest.fixture
def folder(tmp_path):
    for name, devices in (("good", GOOD), ("bad", BAD)):
        (tmp_path / f"{name}.csv").write_text(devices)
        (tmp_path / f"{name}.devices.yml").write_text(f"plugin: accelfleet.core.devices\nmanifests: [{name}.csv]\n")
    (tmp_path / "broken.devices.yml").write_text("plugin: [\n")
    (tmp_path / "web.ini").write_text("[web]\nwww\n")
    (tmp_path / "web").mkdir()
    (tmp_path / "web/hosts").write_text("[web]\nwww\n")
    (tmp_path / "both.ini").write_text("[k3s_servers]\na\n[k3s_agents]\na\n")
    (tmp_path / "soak.ini").write_text("[k3s_servers]\na\nb k3s_cluster=b rollout_soak=1h\n")
    (tmp_path / "none.ini").write_text("[k3s_agents]\na\n")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-i bad.devices.yml", "The inventory has faults"),
        ("-i bad.devices.yml --limit other-gw", "The inventory gave no hosts"),
        ("-i good.devices.yml -i bad.devices.yml --limit gw", "The inventory has faults"),
        ("-i good.devices.yml -i broken.devices.yml", "broken.devices.yml: could not be read"),
        ("-i good.devices.yml -i absent.yml", "absent.yml: there is no such file"),
        ("-i good.csv", "A table or manifest goes under `manifests`"),
        ("-i web", "no host in k3s_servers or k3s_agents"),
        ("-i web.ini", "no host in k3s_servers or k3s_agents"),
        ("-i good.devices.yml -i web.ini --limit www", "Check --limit"),
        ("-i both.ini", "in both k3s_servers and k3s_agents"),
        ("-i none.ini", "has no server"),
        ("-i soak.ini", "rollout_soak holds for the whole run, but differs between a and b"),
        ("-i good.devices.yml -e rollout_windows=always", "Did you mean rollout_window? Correct it"),
        ("-i good.devices.yml -e rollout_window=Sat", "rollout_window of gw: 'Sat' names no time zone"),
    ],
)
def test_a_bad_inventory_fails_the_playbook_before_it_starts(folder, arguments, expected):
    result = ansible(folder, "ansible-playbook", "accelfleet.core.onboard", *arguments.split())
    assert result.returncode != 0
    assert expected in result.stdout
    assert result.stdout.count("x.y.z.w") == ("bad" in arguments)
    assert "PLAY [Onboard the devices]" not in result.stdout
    assert "Traceback" not in result.stdout


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ("onboard_tunnel_port=99999", "Give a port from 1 to 65535"),
        ("onboard_kubeconfig=good.devices.yml", "{folder}/good.devices.yml is not a kubeconfig"),
    ],
)
def test_a_kubeconfig_that_could_not_be_delivered_stops_the_run_first(folder, variable, expected):
    result = ansible(folder, "ansible-playbook", "accelfleet.core.onboard", "-i", "good.devices.yml", "-e", variable)
    assert result.returncode != 0
    assert expected.format(folder=folder) in result.stdout
    assert "Gather facts" not in result.stdout


def test_status_does_not_pass_where_a_limit_leaves_it_nothing_to_look_at(folder):
    result = ansible(folder, "ansible-playbook", "accelfleet.core.status", "-i", "web.ini", "--limit", "www")
    assert result.returncode != 0 and "Name clusters with status_clusters" in result.stdout


def test_an_offline_site_gets_its_summary_and_slips_get_warnings(folder):
    (folder / "good.csv").write_text(GOOD + "Box,good,worker,192.0.2.2,me\n")
    (folder / "host_vars").mkdir()
    (folder / "host_vars/Box.yml").write_text("k3s_node_labels: {}\n")
    (folder / "ssh").write_text("#!/bin/sh\necho 'No route to host' >&2\nexit 255\n")
    (folder / "ssh").chmod(0o755)
    variables = f"ansible_ssh_executable={folder}/ssh k3s_node_label=a=b ansible_ssh_retries=0"

    result = ansible(folder, "ansible-playbook", "accelfleet.core.onboard", "-i", "good.devices.yml", "-e", variables)

    assert result.returncode != 0
    assert re.search(r"Cluster good: 0 of 2 .*\n  gw: FAILED\n.*No route to host", result.stdout)
    assert "box: FAILED\n    unreachable: its gateway gw cannot be reached" in result.stdout
    assert re.findall(r"Did\s+you\s+mean\s+(\w+)", result.stdout) == ["k3s_node_labels"]
    assert re.search(r"Box.yml:\s+is\s+not\s+read", result.stdout)


@pytest.mark.skipif(not tools.CORE_TAKES_PYTHON38, reason="ansible-core 2.20 and later need Python 3.9 on a device")
def test_the_modules_that_go_to_devices_run_on_python_3_8(folder):
    arguments = {
        "node_facts": {},
        "read_host": {},
        "server_reach_info": {"address": "127.0.0.1", "ports": []},
        "k3s_files": {"role": "server", "config": {"node-name": "x"}},
        "k3s_journal_info": {"role": "agent"},
        "k3s_service": {"role": "agent", "data_dir": "/nowhere", "runtime_only": True},
    }
    sources = {path.stem: path.read_text() for path in MODULE_FILES.values()}
    on_devices = {name for name, text in sources.items() if "module_utils._node" in text and "._kube" not in text}
    tasks = [{f"accelfleet.core.{task_name(name)}": options, "register": name} for name, options in arguments.items()]
    # This machine may have no systemd to ask. The lab's Jetson runs that module in full.
    tasks[-1]["failed_when"] = "k3s_service is failed and k3s_service.code != 'refused'"
    # The others would change this machine. That they get as far as refusing an option shows that all their code loads.
    asking = ("host_diagnosis_info", "host_status_info")  # Their actions keep the answer in the run's folder.
    loaded = {"register": "it", "failed_when": "it.msg is not search('Unsupported parameters|missing required')"}
    tasks += [
        {f"accelfleet.core.{task_name(name)}": {"no_such_option": 1}, **loaded}
        for name in sorted(on_devices - arguments.keys() - {*asking})
    ]
    for name in asking:
        search = f"grep -c 'Unsupported parameters for ([a-z.]*{name})' "
        found = f"lookup('pipe', {search!r} ~ site_run.path ~ '/state/{answers.TABLE}/localhost.value') == '1'"
        tasks += [task(name, no_such_option=1), {"ansible.builtin.assert": {"that": found}}]
    tasks[:0] = [task("run_directory", "site_run"), task("site_begin", clusters={}, hosts=[])]
    tasks.append({"ansible.builtin.assert": {"that": "'msg' not in read_host"}})
    tasks += yaml.safe_load(node_facts.EXAMPLES.replace("  become: true\n", ""))
    (folder / "play.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))

    result = ansible(
        folder,
        "ansible-playbook",
        "play.yml",
        "--check",
        "-vvv",
        "-e",
        f"ansible_python_interpreter={tools.python38()}",
    )

    assert result.returncode == 0, result.stdout[-3000:]
    assert set(re.findall(r"/python3\.8 \S+AnsiballZ_(\w+)\.py", result.stdout)) == on_devices


def test_the_role_site_hides_no_variable_of_a_users_sites(folder):
    own = {f"site_{name}": name for name in ("plan", "notes", "cluster", "role", "server", "facts")}
    check = {"ansible.builtin.assert": {"that": [f"{name} == '{value}'" for name, value in own.items()]}}
    play = {"hosts": "gw", "gather_facts": False, "vars": own, "roles": ["accelfleet.core.site"], "tasks": [check]}
    (folder / "play.yml").write_text(json.dumps([play]))
    result = ansible(folder, "ansible-playbook", "play.yml", "-i", "good.devices.yml")
    assert result.returncode == 0, result.stdout[-2000:]


def test_an_inventory_of_masters_and_nodes_may_use_facts_in_our_variables(folder):
    variables = "k3s_node_ip='{{ ansible_facts.eth0.ipv4.address }}'\nk3s_node_name='{{ ansible_facts.hostname }}'\n"
    groups = "[master]\n192.0.2.1\n[node]\n192.0.2.2\n[k3s_cluster:children]\nmaster\nnode\n"
    (folder / "theirs.ini").write_text(f"{groups}[k3s_cluster:vars]\nansible_ssh_retries=0\n{variables}")

    result = ansible(folder, "ansible-playbook", "accelfleet.core.onboard", "-i", "theirs.ini")

    assert "Cluster k3s: 0 of 2 nodes" in result.stdout and "has no attribute" not in result.stdout
