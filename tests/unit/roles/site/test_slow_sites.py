"""The rollout under ansible-playbook, on hosts that are all this machine, with steps that only write a log."""

import shutil
import sys

import pytest
import yaml

from tests.fleet import REPOSITORY, task

SITES = ("fast-1", "fast-2", "slow")
STEPS = ("first", "second", "third")


@pytest.fixture
def collections(fleet):
    """The collection with one more role, and a second's patience."""
    copy = fleet.folder / "collections/ansible_collections/accelfleet/core"
    for part in ("meta", "plugins", "roles/site"):
        shutil.copytree(REPOSITORY / part, copy / part)
    rollout = copy / "plugins/module_utils/_roles/site/rollout.py"
    rollout.write_text(rollout.read_text().replace("PATIENCE_SECONDS = 60", "PATIENCE_SECONDS = 1"))
    (folder := copy / "roles/trial/tasks").mkdir(parents=True)
    for step in STEPS:
        pause = "{{ 3 if inventory_hostname == 'slow' else 0 }}" if step == "first" else 0
        line = f"sleep {pause}; echo {step} {{{{ inventory_hostname }}}} >> {fleet.folder}/log"
        tasks = [task("timed", module="ansible.builtin.shell", options={"cmd": line})]
        (folder / f"{step}.yml").write_text(yaml.safe_dump(tasks))
    return fleet.folder / "collections"


def test_the_other_sites_finish_first_and_the_slow_one_still_does(fleet, collections):
    hosts = {name: {"k3s_cluster": name} for name in SITES}
    local = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
    (inventory := fleet.folder / "hosts.yml").write_text(
        yaml.safe_dump({"k3s_servers": {"hosts": hosts, "vars": local}})
    )
    steps = [{"tasks": f"trial/{step}", "name": step, "hosts": "all"} for step in STEPS]
    tasks = [
        {
            "ansible.builtin.import_role": {"name": "accelfleet.core.site", "tasks_from": name},
            "vars": {"site_steps": steps},
        }
        for name in ("read", "rollout")
    ]

    _, output = fleet.play(tasks, "-i", inventory, hosts="all", env={"ANSIBLE_COLLECTIONS_PATH": str(collections)})

    log = (fleet.folder / "log").read_text().splitlines()
    assert sorted(log) == [f"{step} {site}" for step in STEPS for site in SITES]
    assert log[-2:] == ["second slow", "third slow"]
    assert output.count("slow is slow or has lost a host") == 1


def test_a_timed_module_keeps_its_check_mode_result_and_failure(fleet):
    source, copy = fleet.folder / "source", fleet.folder / "copy"
    source.write_text("text")
    fetch = {"src": str(source), "dest": str(copy), "flat": True}
    folder = {"path": str(fleet.folder / "made"), "state": "directory", "mode": "{{ omit }}"}
    tasks = [
        task("timed", "fetched", module="ansible.builtin.fetch", options=fetch),
        task("timed", "checked", module="ansible.builtin.file", options=folder) | {"check_mode": True},
        task("timed", "failed", fails=True, module="ansible.builtin.command", options={"cmd": "false"})
        | {"retries": 1, "delay": 0},
    ]
    results, _ = fleet.play(tasks)
    assert (results["fetched"]["dest"], copy.read_text()) == (str(copy), "text")
    assert results["checked"]["changed"] and not (fleet.folder / "made").exists()
    assert (results["failed"]["failed"], results["failed"]["rc"]) == (True, 1)
