import json
import subprocess
import sys
from pathlib import Path

import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.leasing import acquire

from tests.clouds.isolation import isolated
from tests.fleet import task

from .jobs import ACCESS_KEY, EAST, WEST, add_profile, pool, processes_with, role, until


def note(name, value):
    return {"ansible.builtin.debug": {"msg": f"{{{{ {value} }}}}"}, "register": name}


def rescued(attempt, name):
    return {"block": [attempt], "rescue": [note(name, "[ansible_failed_result.msg, profile_run_result]")]}


def test_the_role_several_times_in_a_play_shows_no_secret(fleet):
    add_profile(fleet)
    add_profile(fleet, "gcp", ["europe"])
    fleet.lease_pool(type="boards", names=["a", "b"])
    fleet.lease(type="boards", owner="nightly")
    key = fleet.key_file.read_text().strip()
    fleet.path = fleet.path.rename(fleet.folder / "elsewhere.db")
    fleet.options |= {"store": str(fleet.path), "master_key": key}
    fleet.key_file.unlink()
    (fleet.folder / "inner.yml").write_text(yaml.safe_dump([{"ansible.builtin.fail": {"msg": "on purpose"}}]))
    own = "{{ profile_run_result.lease.%s }}"
    files = {
        "outer.yml": [
            rescued(role(profile="gcp", tasks="inner.yml", release="dirty_on_failure"), "inner"),
            {"ansible.builtin.shell": 'echo $LEASED_RESOURCE; ls -A "$CLUSTER_PROFILE_DIR"', "register": "shell"},
            {"ansible.builtin.shell": 'echo "$K,$ACCELFLEET_MASTER_KEY,$VAULT_TOKEN,$WANTED"', "register": "seen"},
            note("given", "profile_run_environment"),
        ],
        "hang.yml": [{"ansible.builtin.command": "sleep 999"}],
        "lose.yml": [
            task("lease", type=own % "type", owner=own % "owner", request=own % "request", state="released"),
            {"ansible.builtin.command": "sleep 999"},
        ],
    }
    for name, tasks in files.items():
        (fleet.folder / name).write_text(yaml.safe_dump(tasks))
    script = 'cd "$CLUSTER_PROFILE_DIR"; cat .awscred; cut -sd= -f2 .awscred >&2; printf "\\173\\173 7 }}"'
    results, output = fleet.play(
        [
            role(command=script),
            note("command", "profile_run_result"),
            {"block": [role(tasks="inner.yml", release="dirty")], "check_mode": True},
            role(tasks="outer.yml", ttl="10m", pass_env=["WANTED"]),
            note("outer", "profile_run_result"),
            rescued(role(tasks="lose.yml", ttl=8), "lost"),
            rescued(role(tasks="hang.yml", timeout=1), "hung"),
            task("lease", "own", type="boards", owner="nightly"),
            task("lease", "freed", type="boards", owner="nightly", state="released"),
            rescued(role(command="true", timeuot=1), "misspelt"),
            rescued(role(command="true", release="drity"), "wrong"),
            note(
                "all",
                "[seen.stdout, hung.msg, shell.stdout_lines, given.msg, inner.msg, lost.msg, misspelt.msg, wrong.msg]",
            ),
        ],
        "-vvv",
        module_defaults={
            "group/accelfleet.core.fleet": {"store": str(fleet.path), "master_key": "{{ lookup('env', 'K') }}"}
        },
        env={"K": key, "ACCELFLEET_MASTER_KEY": key, "VAULT_TOKEN": "hvs.callers", "WANTED": "yes", "UID": "0"},
    )
    assert results["command"]["msg"]["stdout"] == "********\n{{ 7 }}"
    assert results["command"]["msg"]["stderr"] == "********\n ********\n"
    seen, (_, hung), lines, given, *failures = results["all"]["msg"]
    assert (lines, failures[0][0]) == (["us-east-1", ".awscred", "kubeconfig"], "on purpose")
    inner, lost, misspelt, wrong = (result for _, result in failures)
    codes = [each.get("code") for each in (results["outer"]["msg"], inner, lost, misspelt, wrong)]
    assert codes == [None, "refused", "lease_lost", "invalid_input", "invalid_input"]
    assert (inner["lease"]["names"], inner["failed"], "lease" in misspelt) == (["europe"], True, False)
    assert "Did you mean profile_run_timeout?" in misspelt["msg"]
    assert (seen, hung["code"]) == (",,,yes", "timeout")
    assert (results["own"]["leases"][0]["name"], results["freed"]["released"]) == ("b", ["b"])
    assert list(pool(fleet, "boards").held) == ["a"]
    assert "drity" in wrong["msg"]
    assert given["KUBECONFIG"] == f"{given['CLUSTER_PROFILE_DIR']}/kubeconfig"
    assert not Path(given["CLUSTER_PROFILE_DIR"]).parent.exists()
    assert (list(pool(fleet).free), list(pool(fleet, "gcp-quota-slice").dirty)) == ([EAST], ["europe"])
    assert [secret for secret in (ACCESS_KEY, "AKIAIOSFODNN7", "sha256~0123456789", key) if secret in output] == []
    until(lambda: not processes_with(f"K={key}"))


def test_nothing_of_three_hosts_jobs_outlives_a_killed_playbook(fleet):
    add_profile(fleet, names=[EAST, WEST])
    scratch = fleet.folder / "tmp"
    scratch.mkdir()
    pause = {"ansible.builtin.shell": 'trap "" TERM; touch "$HOME/b"; sleep 120'}
    (fleet.folder / "tasks.yml").write_text(yaml.safe_dump([pause]))
    hosts = {
        "a": {"profile_run_command": 'touch "$HOME/a"; sleep 999 & sleep 999'},
        "b": {"profile_run_tasks": "tasks.yml", "profile_run_release": "dirty_on_failure"},
        "c": {"profile_run_command": "true", "profile_run_count": 2},
    }
    last = {"ansible.builtin.shell": 'until [ -e "$HOME/a" -a -e "$HOME/b" ]; do sleep 0.1; done'}
    tasks = [{**last, "when": "inventory_hostname == 'c'", "delegate_to": "localhost"}, role(ttl=6)]
    fleet.path = fleet.path.rename(fleet.folder / "elsewhere.db")
    fleet.key_file = fleet.key_file.rename(fleet.folder / "elsewhere.key")
    fleet.options = {"store": str(fleet.path), "master_key_file": str(fleet.key_file)}
    chosen = {f"accelfleet_{name}": value for name, value in fleet.options.items()}
    (fleet.folder / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts, "vars": chosen}}))
    play = {"hosts": "all", "gather_facts": False, "strategy": "free", "tasks": tasks}
    (fleet.folder / "play.yml").write_text(yaml.safe_dump([play]))
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "hosts.json", "play.yml"]
    environment = isolated(fleet.folder) | {"TMPDIR": str(scratch), "ANSIBLE_PIPELINING": "true"}
    with subprocess.Popen(command, cwd=fleet.folder, env=environment, stdin=subprocess.DEVNULL) as playbook:
        try:
            until(lambda: len(pool(fleet).claims) == 3 or playbook.poll() is not None)
            held = {claim.request: claim.expires for claim in pool(fleet).claims if claim.names}
            assert len(held) == 2
            until(lambda: all(each.expires > held.get(each.request, 0) for each in pool(fleet).claims))
            assert len(list(scratch.glob("accelfleet-run-*/profile/.awscred"))) == 2
        finally:
            playbook.kill()
        # The playbook is not yet waited for, so it is still there as a zombie.
        until(lambda: not list(scratch.glob("accelfleet-run-*")))
        until(lambda: not processes_with(f"CLUSTER_PROFILE_DIR={scratch}"))
    assert {claim.request for claim in pool(fleet).claims} <= held.keys()
    with fleet.opened() as store:
        for request, dirty in (("job", False), ("janitor", True)):
            assert len(acquire(store, "aws-quota-slice", "next", request, dirty=dirty, wait=60).names) == 1
