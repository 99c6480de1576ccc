"""The step's manifests and logs. The entry script runs on folders of the test's own, and no client's script runs."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput, Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run import pod_logs
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.pod_job import (
    PodPlace,
    job_for,
    secret_for,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.pod_run import run_in_pod
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.step import Step, Vpn
from hypothesis import given
from hypothesis import strategies as st

STEP = Step(["true"], {}, {}, Path("unused"), None, None)
PLACE = PodPlace("ci", "tests:1")
POD = {"metadata": {"namespace": "ci", "name": "step"}}


def pod_of(**fields):
    return job_for(replace(STEP, **fields), {}, "step", PLACE)["spec"]["template"]["spec"]


def command_of(**fields):
    """As a kubelet expands it, on which every variable is set."""
    words = pod_of(**fields)["containers"][-1]["command"]
    return [re.sub(r"\$\$|\$\([^)]*\)", lambda it: "$" if it[0] == "$$" else "expanded", word) for word in words]


def start(folder, **fields):
    command = command_of(**fields)
    command[2] = re.sub(r"/logs/|/tmp/vpn/|/dev/|/var/run/", f"{folder}/", command[2])
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


@given(st.lists(st.text("$()A '\"\n;"), min_size=1))
def test_arguments_arrive_as_they_are(argv):
    assert command_of(argv=argv)[5:] == argv


def test_the_step_keeps_its_exit_code_and_the_marker_follows(tmp_path):
    (tmp_path / "up").touch()
    with start(tmp_path, argv=["sh", "-c", 'echo "$0"; exit 7', "a b;$(x)"], vpn=Vpn("vpn", "a.sh", 0)) as step:
        assert (step.stdout.read(), step.wait()) == ("a b;$(x)\n", 7)
    assert (tmp_path / "marker-file.txt").exists()


def test_without_a_tunnel_the_step_never_starts(tmp_path):
    with start(tmp_path, argv=["echo", "ran"], vpn=Vpn("vpn", "a.sh", 0)) as step:
        assert (step.stdout.read(), step.wait()) == ("", 1)
    assert (tmp_path / "termination-log").read_text() == "accelfleet: no tunnel\n"
    assert (tmp_path / "marker-file.txt").exists()


def test_a_stop_reaches_the_step(tmp_path):
    script = "trap 'echo tidied; exit 5' TERM; sleep 0.1; echo ready; for _ in $(seq 500); do sleep 0.02; done"
    with start(tmp_path, argv=["sh", "-c", script]) as step:
        assert step.stdout.readline() == "ready\n"
        step.terminate()
        assert (step.stdout.read(), step.wait()) == ("tidied\n", 5)


def test_only_the_client_may_change_the_network_and_each_container_has_its_own_processes():
    pod = pod_of(vpn=Vpn("vpn:1", "a.sh", 5), files={"a.sh": b"", "kubeconfig": b""}, environment={"SHARED_DIR": "/x"})
    client, step = pod["containers"]
    assert client["securityContext"]["capabilities"] == {"add": ["NET_ADMIN"]}
    assert step["securityContext"] == {"allowPrivilegeEscalation": False}
    assert not {"shareProcessNamespace", "hostPID", "hostNetwork"} & pod.keys()
    assert {each["name"]: each["value"] for each in step["env"]} == {
        "CLUSTER_PROFILE_DIR": "/var/run/secrets/ci.openshift.io/cluster-profile",
        "KUBECONFIG": "/var/run/secrets/ci.openshift.io/cluster-profile/kubeconfig",
        "SHARED_DIR": "/var/run/secrets/ci.openshift.io/multi-stage",
    }


def test_what_a_pod_cannot_be_given_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="come to 1,048,577 bytes"):
        secret_for(replace(STEP, files={"a": bytes(1 << 20)}), {"b": b"1"}, "step", "ci")
    with pytest.raises(InvalidInput, match="NUL"):
        secret_for(replace(STEP, environment={"A": "\0"}), {}, "step", "ci")
    (tmp_path / "model").write_bytes(bytes(2 << 20))
    with pytest.raises(InvalidInput, match=r"SHARED_DIR .* holds more"):
        run_in_pod(None, replace(STEP, shared_dir=tmp_path), PLACE, lambda: None)


class Kubelet:
    def __init__(self, log):
        self.log = log

    def text(self, path, container, tailLines, limitBytes):
        if self.log is None:
            raise Unreachable("No route to the node.")
        return "".join(self.log.splitlines(keepends=True)[-tailLines:])[:limitBytes]


def test_a_long_log_keeps_its_end_and_a_lost_one_is_remarked_on():
    log, remark = pod_logs.step_log(Kubelet(("x" * 200 + "\n") * 20_000 + "FAILED\n"), POD)
    assert log.endswith("FAILED\n") and len(log) < 1 << 20 and "1,000 lines" in remark
    assert pod_logs.step_log(Kubelet("fine\n"), POD) == ("fine\n", "")
    assert pod_logs.step_log(Kubelet(None), POD) == ("", "The step's log could not be read. No route to the node.")


def test_the_clients_last_lines_hold_no_secret():
    files = {"auth": b"alice\r\nhunter2\r\n", "env": b"TOKEN='s3cr3t-t0ken'\n"}
    kubelet = Kubelet("as hunter2\n+ login s3cr3t-t0ken\nAUTH_FAILED\n")
    said = pod_logs.last_words(kubelet, POD, replace(STEP, files=files))
    assert said == "It printed:\nas ********\n+ login ********\nAUTH_FAILED"
