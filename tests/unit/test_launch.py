"""On the controller's own Python our modules start unpacked, and are otherwise modules like any other."""

import re
import sys

import pytest
import yaml

from tests.fleet import MODULE_FILES, REPOSITORY, task

SECRET = "a'b\"{c}\\ \N{SNOWMAN} 5ecret"


def test_every_module_without_an_action_of_its_own_is_routed_to_this_one():
    routes = yaml.safe_load((REPOSITORY / "meta/runtime.yml").read_text())["plugin_routing"]["modules"]
    expected = {
        name
        for name, path in MODULE_FILES.items()
        if not (REPOSITORY / "plugins/action" / f"{name.replace('.', '/')}.py").exists()
    }
    assert routes == {key: {"action_plugin": "accelfleet.core.internal.launch"} for key in expected}


@pytest.mark.parametrize("packed", [False, True], ids=["our python", "another python"])
def test_a_module_gets_its_environment_and_hides_its_secrets_however_it_starts(fleet, packed):
    another = fleet.folder / "python"
    another.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    another.chmod(0o755)
    if not packed:
        (fleet.folder / "sqlite3.py").write_text("raise SystemExit('A file beside the playbook was imported.')")
    store = fleet.folder / "chosen.db"
    tasks = [
        task("fleet_store"),
        task("fleet_secret", "checked", name="a", data={"key": SECRET}) | {"check_mode": True},
        task("fleet_secret", "stored", name="a", data={"key": SECRET}) | {"delegate_to": "localhost"},
        task("autoscale_step", "internal", step="hosts", cluster="a"),
        task("cluster_info", "refused", fails=True, nmae="a"),
    ]
    results, output = fleet.play(
        tasks,
        "-vvv",
        env={"ANSIBLE_PIPELINING": "false"},
        environment={"ACCELFLEET_STORE": str(store)},
        vars={"ansible_python_interpreter": str(another) if packed else "{{ ansible_playbook_python }}"},
    )
    assert set(re.findall(r"AnsiballZ_\S*(fleet_secret|autoscale_step)", output)) == (
        {"fleet_secret", "autoscale_step"} if packed else set()
    )
    assert results["checked"]["changed"] and results["stored"]["changed"]
    assert (results["internal"]["outcome"]["hosts"], results["refused"]["code"]) == ([], "invalid_input")
    assert "5ecret" not in output
    fleet.options["store"] = str(store)
    assert not fleet.fleet_secret(name="a", data={"key": SECRET})["changed"]


def test_a_module_still_runs_in_the_background(fleet):
    results, _ = fleet.play(
        [task("fleet_store", "made") | {"async": 60, "poll": 1}], vars={"ansible_async_dir": str(fleet.folder / "jobs")}
    )
    assert results["made"]["changed"] and results["made"]["finished"]
