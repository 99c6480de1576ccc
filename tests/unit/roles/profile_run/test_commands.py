import base64
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from types import SimpleNamespace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base import run_directory
from ansible_collections.accelfleet.core.plugins.module_utils._registry.internet import check as internet
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run import run as profile_run
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.pod_job import PodPlace
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.step import Ended

from tests.fleet import result_of

from .jobs import ACCESS_KEY, EAST, WEST, add_profile, pool, processes_with, run, until

WAITING = 'touch "$HOME/started"; until [ -e "$HOME/go" ]; do sleep 0.05; done'


@pytest.fixture
def start(fleet):
    """Starts a command that waits for the file `go`."""
    with ThreadPoolExecutor() as threads:

        def started(command=WAITING, **options):
            job = threads.submit(run, fleet, command=command, **options)
            until(lambda: (fleet.folder / "started").exists() or job.done())
            return job

        yield started
        (fleet.folder / "go").touch()


def test_a_command_gets_its_files_and_variables_but_not_the_master_key(fleet):
    add_profile(fleet, names=[EAST, WEST], image_format="quay.test/${component}")
    key = fleet.key_file.read_text().strip()
    os.environ.update(ACCELFLEET_MASTER_KEY=key, COPY=key, CLUSTER_PROFILE_SET_NAME="outer")
    script = 'cd "$CLUSTER_PROFILE_DIR"; stat -c %a . .awscred "$KUBECONFIG"; env > "$SHARED_DIR/env"; sleep 99 &'
    result = run(fleet, command=script, count=2, shared_dir="kept", env={"N": 1, "MARK": str(fleet.folder)})
    assert (result["rc"], result["stdout"], result["lease"]["names"]) == (0, "700\n600\n600\n", (EAST, WEST))
    seen = (fleet.folder / "kept/env").read_text()
    assert {
        *("CLUSTER_PROFILE_NAME=aws", "CLUSTER_TYPE=aws", "LEASED_RESOURCE=us-east-1 us-west-2"),
        *("IMAGE_FORMAT=quay.test/${component}", "N=1"),
    } <= set(seen.splitlines())
    assert [text for text in (key, "CLUSTER_PROFILE_SET_NAME", "IP_POOL_AVAILABLE") if text in seen] == []
    assert len(pool(fleet).free) == 2
    until(lambda: not processes_with(f"MARK={fleet.folder}"))


def test_a_command_gets_of_the_controllers_environment_only_what_is_harmless_or_named(fleet, monkeypatch):
    add_profile(fleet, secret={"a": "b"})
    own = {"AWS_ACCESS_KEY_ID": "AKIAOFTHECALLER", "VAULT_TOKEN": "hvs.callers", "KUBECONFIG": "/the/hubs"}
    for name, value in (own | {"TZ": "Europe/Oslo", "LC_TIME": "C"}).items():
        monkeypatch.setenv(name, value)

    def seen(script="", **options):
        result = run(fleet, command=f'env > "$HOME/env"; {script}', **options)
        return dict(line.split("=", 1) for line in (fleet.folder / "env").read_text().splitlines()), result["stdout"]

    variables, output = seen('stat -c "%a %s" "$KUBECONFIG"')
    assert (own.items() & variables.items(), output) == (set(), "600 0\n")
    assert all(variables[name] == os.environ[name] for name in ("PATH", "HOME", "TZ", "LC_TIME", "https_proxy"))
    variables, output = seen("echo $VAULT_TOKEN", pass_env="VAULT_TOKEN, KUBECONFIG,UNSET")
    assert ([variables.get(name) for name in own], output) == ([None, "hvs.callers", "/the/hubs"], "********\n")


def test_a_set_with_no_owners_leaves_a_members_own_in_force(fleet):
    add_profile(fleet, owners=["acme/web"])
    add_profile(fleet, "gcp", ["g"])
    fleet.lease_pool(type="any-quota-slice", names=["aws--us-east-1--0"])
    fleet.cluster_profile(name="any", set_members=["gcp", "aws"])
    refused = run(fleet, profile="any", org="stranger", command="true")
    assert (refused["code"], "profile aws is not for 'stranger'" in refused["msg"]) == ("not_owner", True)
    assert run(fleet, profile="any", repo="web", command="true")["rc"] == 0
    fleet.cluster_profile(name="any", owners=["stranger"])
    assert run(fleet, profile="any", org="stranger", command="true")["rc"] == 0


def test_a_failure_has_masked_and_bounded_output_and_may_leave_the_resource_dirty(fleet):
    add_profile(fleet)
    assert run(fleet, command="true", release="dirty_on_failure")["rc"] == 0
    script = f'seq 400000; echo key {ACCESS_KEY}; cat "$KUBECONFIG" >&2; exit 3'
    result = run(fleet, command=script, release="dirty_on_failure")
    assert (result["code"], result["rc"], result["stderr"]) == ("refused", 3, "********\n")
    assert result["stdout"].endswith("400000\nkey ********\n")
    assert len(result["stdout"]) < 270_000
    assert result["msg"].startswith("The command ended with status 3.\nIts stdout ends:\n  399992\n")
    assert result["msg"].endswith("\n  key ********\nIts stderr ends:\n  ********")
    assert list(pool(fleet).dirty) == [EAST]


def test_a_command_that_cannot_start_or_takes_too_long_gives_its_lease_back(fleet):
    add_profile(fleet)
    assert "'no such' cannot be started" in run(fleet, command=["no such"])["msg"]
    late = run(fleet, command="trap 'echo tidy; exit 1' TERM; sleep 99 & wait", timeout=1)
    assert (late["code"], late["stdout"]) == ("timeout", "tidy\n")
    assert list(pool(fleet).free) == [EAST]


def test_what_is_wrong_is_refused_before_a_lease_is_taken(fleet):
    add_profile(fleet, owners=[{"org": "acme"}])
    vpn = {"vpn.yaml": "{image: a, commands: b}", "b": "false"}
    add_profile(fleet, "vpn", ["v"], vpn)
    add_profile(fleet, "bad", ["b"], {"vpn.yaml": "image: a"})
    fleet.cluster_profile(name="bare", cluster_type="aws")
    (fleet.folder / "tasks.yml").touch()
    (fleet.folder / "play.yml").write_text("- hosts: all\n  vars: {a: !unsafe b}\n")
    (fleet.folder / "one.yml").write_text("name: no dash\n")
    pod = {"image": "a", "cluster": "prod", "namespace": "ci"}
    before = fleet.records()
    cases = [
        ({"org": "other"}, "not_owner", "other"),
        ({"profile": "awz"}, "not_found", "aws"),
        ({"profile": "bare"}, "not_found", "no pool bare-quota-slice"),
        ({"profile": "bad"}, "invalid_input", "commands is missing"),
        ({"profile": "vpn", "command": None, "tasks": "tasks.yml"}, "refused", "cannot be moved into the VPN"),
        ({"tasks": "tasks.yml"}, "invalid_input", "not both"),
        ({"command": None, "tasks": "none.yml"}, "invalid_input", "which is no file"),
        ({"command": {"echo a": "b"}}, "invalid_input", "Quote one"),
        ({"env": {"SHARED_DIR": "/"}}, "invalid_input", "sets itself"),
        ({"pass_env": ["SHARED_DIR"]}, "invalid_input", "sets itself"),
        ({"pass_env": ["AWS_*"]}, "invalid_input", "no pattern"),
        ({"ttl": 1}, "invalid_input", "Give 4 or more"),
        ({"image": "a"}, "invalid_input", "Set all three"),
        (pod, "not_found", "prod"),
        ({"run_as_user": 0}, "invalid_input", "leave out profile_run_run_as_user"),
        (pod | {"run_as_user": -1}, "invalid_input", "Give a user id"),
        (pod | {"limits": {"memory": "8 GB"}}, "invalid_input", "profile_run_limits[memory] '8 GB' is not a quantity"),
        (pod | {"node_selector": {"a": ["b"]}}, "invalid_input", "one value"),
        ({"wait": "soon"}, "invalid_input", "profile_run_wait 'soon' is not a length of time"),
        ({"command": None, "tasks": "play.yml"}, "invalid_input", "is a playbook"),
        ({"command": None, "tasks": "one.yml"}, "invalid_input", "no list of tasks"),
    ]
    for options, code, words in cases:
        for check_mode in (False, True):
            result = run(fleet, check_mode, **{"command": 'touch "$HOME/ran"', **options})
            assert (result["code"], words in result["msg"]) == (code, True), result
    assert run(fleet, True, command='touch "$HOME/ran"')["lease"] is None
    assert fleet.records() == before
    assert not (fleet.folder / "ran").exists()


@pytest.mark.parametrize(
    ("ttl", "unattended", "limit", "timeout"), [("1m", 30, {"timeout": "10m"}, 600), ("1h30m", 60, {}, 14_400)]
)
def test_a_pod_gets_its_settings_and_an_eviction_is_no_timeout(fleet, monkeypatch, ttl, unattended, limit, timeout):
    add_profile(fleet)
    seen = []

    def evicted(client, step, place, tick):
        seen.extend((step.timeout, place, step.environment["HOME"], "PATH" in step.environment))
        return Ended(None, "", "", "the pod of ci/a was deleted or evicted")

    secrets = {"pull_secrets": [{"namespace": "ci", "state": internet.UP_TO_DATE}]}
    monkeypatch.setattr(internet, "registry_view", lambda store, cluster: secrets)
    monkeypatch.setattr(profile_run, "registered", lambda store, name: SimpleNamespace(name=name))
    monkeypatch.setattr(profile_run, "reach", lambda store, cluster: nullcontext())
    monkeypatch.setattr(profile_run, "run_in_pod", evicted)
    pod = {"cluster": "prod", "namespace": "ci", "image": "a", "run_as_user": "1000"}
    pod |= {"node_selector": {"gpu": True}, "limits": {"cpu": 0.5}}
    result = run(fleet, command="true", ttl=ttl, wait="1m", pass_env=["HOME"], **pod, **limit)
    place = PodPlace("ci", "a", internet.SECRET_NAME, {"gpu": "true"}, {"cpu": "0.5"}, 1000, unattended=unattended)
    assert seen == [timeout, place, str(fleet.folder), False]
    assert result["code"] == "refused"
    assert result["msg"] == "The command was stopped: the pod of ci/a was deleted or evicted."


def test_a_sets_lease_picks_the_member(fleet):
    add_profile(fleet)
    add_profile(fleet, "gcp", ["g"], {"who": "the second"})
    fleet.lease_pool(type="any-quota-slice", names=["gcp--europe-west4--0"])
    fleet.cluster_profile(name="any", set_members=["aws", "gcp"])
    script = "echo $CLUSTER_PROFILE_SET_NAME $CLUSTER_PROFILE_NAME $CLUSTER_TYPE $LEASED_RESOURCE"
    script += '; base32 "$CLUSTER_PROFILE_DIR"/*'
    words = run(fleet, profile="any", command=script)["stdout"].split()
    assert words == ["any", "gcp", "gcp", "europe-west4", base64.b32encode(b"the second").decode()]
    assert run(fleet, True, profile="any", command="true")["code"] is None


def test_ip_pools(fleet, start):
    add_profile(fleet, ip_pool_lease_type="aws-ip-pools")

    def available(branch="main"):
        return run(fleet, command="echo $IP_POOL_AVAILABLE", branch=branch)["stdout"].strip()

    assert available() == "0"
    for size, expected in ((12, "0"), (20, "13")):
        fleet.lease_pool(type="aws-ip-pools-us-east-1", names=[f"ip-{number}" for number in range(size)])
        assert available() == expected
    assert available("release-4.15") == "0"
    fleet.cluster_profile(name="aws", ip_pool_lease_type="aws-ip-pools-us-east-1")
    assert available() == "13"
    fleet.lease(type="aws-ip-pools-us-east-1", owner="other", count=8)
    assert available() == "0"
    fleet.lease(type="aws-ip-pools-us-east-1", owner="other", state="released")
    job = start(f'echo 10 > "$SHARED_DIR/UNUSED_IP_COUNT"; {WAITING}', branch="main")
    until(lambda: len(pool(fleet, "aws-ip-pools-us-east-1").free) == 17)
    (fleet.folder / "go").touch()
    assert job.result()["code"] is None
    assert len(pool(fleet, "aws-ip-pools-us-east-1").free) == 20


def test_a_lease_is_renewed_through_an_outage_and_is_never_shared(fleet, start):
    add_profile(fleet)
    job = start(ttl=8)
    assert run(fleet, command="true", wait=0)["code"] == "lease_unavailable"
    first = pool(fleet).claims[0].expires
    away = fleet.path.rename(fleet.folder / "away")
    until(lambda: time.time() > first - 5.3)  # The first renewal was due at 6 s before the end.
    away.rename(fleet.path)
    until(lambda: pool(fleet).claims[0].expires > first)
    (fleet.folder / "go").touch()
    assert job.result()["code"] is None


def test_a_cancelled_job_is_stopped_and_gives_its_lease_back(fleet):
    add_profile(fleet)
    folder = run_directory.create(os.getpid())
    where = {"folder": str(folder), "playbook": os.getpid()}
    module = fleet.spawn(
        "profile_step", profile="aws", org="acme", command=WAITING, release="dirty_on_failure", **where
    )
    try:
        until((fleet.folder / "started").exists)
    finally:
        module.terminate()
    assert (result_of(module)["rc"], list(pool(fleet).dirty), folder.exists()) == (143, [EAST], False)


def test_a_command_whose_lease_is_taken_is_stopped_with_its_children(fleet, start):
    add_profile(fleet)
    job = start(f"trap '' TERM; sleep 99 & {WAITING}", ttl=4, env={"MARK": str(fleet.folder)})
    [claim] = pool(fleet).claims
    fleet.lease(type="aws-quota-slice", owner=claim.owner, request=claim.request, state="released")
    fleet.lease(type="aws-quota-slice", owner="next")
    assert (job.result()["code"], job.result()["rc"]) == ("lease_lost", 137)
    assert [claim.owner for claim in pool(fleet).claims] == ["next"]
    until(lambda: not processes_with(f"MARK={fleet.folder}"))


def test_a_command_is_stopped_while_the_store_hangs(fleet, start):
    add_profile(fleet)
    job = start(f"trap 'touch \"$HOME/stopped\"; exit 1' TERM; {WAITING}", ttl=4)
    with closing(sqlite3.connect(fleet.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        until((fleet.folder / "stopped").exists)
    assert job.result()["code"] == "lease_lost"
    assert "could not be renewed in time" in job.result()["msg"]
