"""A step as a pod, against the real API server, job controller and scheduler. The test plays the kubelet."""

import base64
import threading
from dataclasses import replace
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    FleetError,
    InvalidInput,
    NotFound,
    Refused,
    Timeout,
    Unreachable,
)
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run import pod_watch
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.pod_run import PodPlace, run_in_pod
from ansible_collections.accelfleet.core.plugins.module_utils._roles.profile_run.step import Step, Vpn

from tests.unit.hardware.nodes import node

from .logins import eventually, login

NUMBERS = count()
RUNNING = {"running": {}}
VPN = Vpn("registry.invalid/openvpn:1", "openvpn.sh", 5)


def exited(code, **more):
    return {"terminated": {"exitCode": code, **more}}


class Cluster:
    def __init__(self, plane, folder):
        self.plane, self.admin, self.namespace = plane, plane.admin, f"step-{next(NUMBERS)}"
        self.core, self.jobs = (f"/{api}/namespaces/{self.namespace}" for api in ("api/v1", "apis/batch/v1"))
        self.jobs += "/jobs"
        self.admin.create("/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        assert eventually(lambda: self.admin.exists(f"{self.core}/serviceaccounts/default"))
        self.step = Step(["make"], {"TOKEN": "t0ken-Pa55"}, {".awscred": b"k3y", "openvpn.sh": b""}, folder, None, None)

    def run(self, tick=lambda: None, purposes=("discovery", "jobs", "secrets"), vpn=None, timeout=None, **place):
        client = self.plane.client(login(self.plane, *purposes)["token"])
        place = PodPlace(**{"namespace": self.namespace, "image": "registry.invalid/tests:1", **place})
        return run_in_pod(client, replace(self.step, vpn=vpn, timeout=timeout), place, tick)

    def report(self, step, client=None):
        """A tick that gives the pod's containers these states. Without a node, the pod is deleted at once."""

        def tick():
            for pod in self.admin.items(f"{self.core}/pods"):
                if "containerStatuses" not in pod["status"]:
                    self.pod, self.secrets = pod, eventually(lambda: list(self.admin.items(f"{self.core}/secrets")))
                    states = {"step": step, "vpn-client": client}
                    statuses = [{"name": name, "ready": False, "state": it} for name, it in states.items() if it]
                    path = f"{self.core}/pods/{pod['metadata']['name']}/status"
                    self.admin.merge_patch(path, {"status": {"containerStatuses": statuses}})

        return tick

    def enforce(self, level):
        self.admin.merge_patch(self.core, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}})

    def left(self):
        paths = (self.jobs, f"{self.core}/pods", f"{self.core}/secrets")
        return [each["metadata"]["name"] for path in paths for each in self.admin.items(path)]


@pytest.fixture
def cluster(plane, tmp_path):
    cluster = Cluster(plane, tmp_path)
    yield cluster
    assert cluster.left() == []


def test_a_restricted_pod_gets_its_files_from_a_secret_that_the_job_owns(cluster):
    cluster.enforce("restricted")
    (cluster.step.shared_dir / "a note").write_text("hello")

    ended = cluster.run(cluster.report(exited(7)), run_as_user=1000, pull_secret="pull", limits={"nvidia.com/gpu": 1})

    assert (ended.rc, ended.stopped) == (7, None)
    (secret,) = cluster.secrets
    assert sorted(map(base64.b64decode, secret["data"].values())) == [b"", b"hello", b"k3y", b"t0ken-Pa55"]
    assert secret["metadata"]["ownerReferences"][0]["uid"] == cluster.pod["metadata"]["ownerReferences"][0]["uid"]
    spec = cluster.pod["spec"]
    assert [volume["name"] for volume in spec["volumes"]] == ["profile", "shared", "logs", "seed"]
    assert spec["imagePullSecrets"] == [{"name": "pull"}] and "Pa55" not in str(spec)
    assert spec["containers"][0]["resources"]["requests"] == {"nvidia.com/gpu": "1"}


def test_a_step_is_stopped_by_its_timeout_and_by_its_client(cluster, monkeypatch):
    monkeypatch.setattr(pod_watch, "_REPORT_LAG", 0)
    assert cluster.run(cluster.report(RUNNING), timeout=0.1).stopped == "it ran past its timeout of 0.1 s"
    with pytest.raises(FleetError, match="The VPN client ended with status 3") as died:
        cluster.run(cluster.report(RUNNING, exited(3)), vpn=VPN)
    assert died.value.code == "unreachable"
    with pytest.raises(Timeout, match="did not create /tmp/vpn/up within its wait_timeout of 5 s"):
        cluster.run(cluster.report(exited(1, message="accelfleet: no tunnel\n"), RUNNING), vpn=VPN)


def test_the_deadline_is_pushed_on_only_while_the_caller_ticks(cluster):
    deadlines = set()

    def tick():
        deadlines.update(job["spec"]["activeDeadlineSeconds"] for job in cluster.admin.items(cluster.jobs))
        if max(deadlines, default=0) > 1:
            # As a controller that is frozen or dead.
            assert eventually(lambda: not list(cluster.admin.items(f"{cluster.core}/pods")))

    assert cluster.run(tick, unattended=1).stopped == "the cluster heard nothing from this controller for 1 s"


def test_a_lost_lease_and_an_interruption_leave_nothing(cluster):
    def has_started():
        # A pod that the controller makes after its Job has gone is left to the garbage collector.
        return len(cluster.left()) == 3

    def interrupt():
        if has_started():
            raise KeyboardInterrupt

    assert cluster.run(lambda: "the lease was lost" if has_started() else None).stopped == "the lease was lost"
    with pytest.raises(KeyboardInterrupt):
        cluster.run(interrupt)


def test_ticks_go_on_while_the_api_is_slow_and_a_lost_answer_leaves_nothing(cluster, monkeypatch):
    ticks, create = threading.Semaphore(0), Client.create
    login(cluster.plane, "discovery", "jobs", "secrets")

    def slow_and_lost(client, path, body):
        create(client, path, body)
        if body["kind"] == "Job":
            assert all(ticks.acquire(timeout=30) for _ in range(4))
            raise Unreachable("The connection was reset.")

    monkeypatch.setattr(Client, "create", slow_and_lost)
    with pytest.raises(Unreachable, match="was reset"):
        cluster.run(ticks.release)


def test_a_pod_that_cannot_start_says_why(cluster):
    no_image = {"waiting": {"reason": "ErrImagePull", "message": "401 Unauthorized"}}
    with pytest.raises(Refused, match=r"did not start: ErrImagePull: 401 Unauthorized\. Name an image"):
        cluster.run(cluster.report(RUNNING, no_image), vpn=VPN)
    cluster.plane.add_nodes(node("edge-1"))
    with pytest.raises(Refused, match=r"cannot be scheduled: .*node affinity/selector"):
        cluster.run(schedule_timeout=0.5, node_selector={"board": "orin"})
    cluster.enforce("baseline")
    with pytest.raises(Refused, match=r"Pod Security is baseline in step-\d+, which refuses .* NET_ADMIN"):
        cluster.run(vpn=VPN)


def test_what_is_wrong_from_the_start_makes_nothing(cluster):
    with pytest.raises(Refused, match="needs the purpose jobs"):
        cluster.run(purposes=["discovery"])
    with pytest.raises(Refused, match="needs the purpose secrets"):
        cluster.run(purposes=["discovery", "jobs"])
    with pytest.raises(NotFound, match="no namespace nowhere"):
        cluster.run(namespace="nowhere")
    with pytest.raises(InvalidInput, match=r"does not accept the step's pod.*must be an integer"):
        cluster.run(limits={"nvidia.com/gpu": "0.5"})
