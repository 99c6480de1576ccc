"""What a person sees of a run with the callback `progress`, and of an installation by `make`."""

import re
import subprocess
from types import SimpleNamespace

from ansible_collections.accelfleet.core.plugins.plugin_utils import _timed

from tests.fleet import REPOSITORY, task

PROGRESS = {"ANSIBLE_STDOUT_CALLBACK": "accelfleet.core.progress"}


def tasks(folder):
    (folder / "more.yml").write_text("- {name: Quiet, ansible.builtin.set_fact: {a: 1}}")
    flag = {"ansible.builtin.set_fact": {"a": 2}}
    return [
        {"name": "Include", "ansible.builtin.include_tasks": "more.yml"},
        {"name": "Skipped", **flag, "when": False},
        {"name": "Change", **flag, "changed_when": True},
        {"name": "Change some", **flag, "loop": [1, 2, 3], "when": "item > 1", "changed_when": "item == 2"},
        {"name": "Tell", "ansible.builtin.debug": {"msg": "told"}},
        task("show_lines", lines=["a line"]),
        *[task("cluster_info") | {"name": "Warn"}] * 2,
        {"name": "Fail", "ansible.builtin.fail": {"msg": "on purpose"}, "ignore_errors": True},
        task("report_findings", findings=[{"check": "disk", "problem": "full", "remedy": "Free some."}])
        | {"name": "Refuse", "ignore_errors": True},
    ]


def test_it_shows_changes_warnings_failures_and_summaries_and_nothing_else(fleet):
    _, output = fleet.play(tasks(fleet.folder), env=PROGRESS)
    assert re.findall(r"(?m)^ *changed: .*Change.*", output) == [
        "    changed: [localhost] Change",
        "    changed: [localhost] Change some (2)",
    ]
    assert re.findall(r"(?m)^(?:PLAY|TASK) [^*]*\S(?= \*)", output) == ["TASK [Tell]", "TASK [Fail]", "PLAY RECAP"]
    assert "told" in output and "on purpose" in output and "\na line\n" in output
    assert re.search(r"\n    failed: \[localhost\] Refuse: .*disk: full. Free some.\n", output)
    # From tasks that change nothing, whose warnings display_ok_hosts=false would lose.
    assert output.count("There is no store") == 1
    assert [word for word in ("included:", "skipping:", "Quiet", "Skipped") if word in output] == []


def test_with_verbosity_it_is_the_default_output(fleet):
    _, output = fleet.play(tasks(fleet.folder)[:3], "-v", env=PROGRESS)
    assert [word for word in ("PLAY [", "included:", "skipping:", "TASK [Quiet]") if word not in output] == []


def test_it_names_a_task_that_takes_long(fleet):
    _, output = fleet.play([{"name": "Dawdle", "ansible.builtin.command": "sleep 17"}], env=PROGRESS)
    assert "still at it: Dawdle" in output


def test_a_long_task_without_a_name_is_called_by_its_module(monkeypatch):
    shown, ended = [], iter([False, True])
    monkeypatch.setattr(_timed._progress, "show", shown.extend)
    action = SimpleNamespace(_task=SimpleNamespace(name="", action="accelfleet.core.cluster_access"))
    _timed.Timed._beat(action, "localhost", SimpleNamespace(wait=lambda _: next(ended)))
    assert shown == ["    localhost: still at it after 15 s (accelfleet.core.cluster_access)"]


def test_an_installer_is_heard_only_if_it_fails():
    def quietly(script):
        command = [REPOSITORY / "tools/quietly.sh", "Installing", "sh", "-c", script]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert quietly("echo WARNING >&2") == (0, "==> Installing\n")
    assert quietly("echo ERROR >&2; exit 3") == (3, "==> Installing\nERROR\n")
