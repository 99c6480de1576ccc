"""internet_check against the real API server, job controller and scheduler. The test plays the kubelet."""

import subprocess
import threading
from contextlib import contextmanager
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client
from ansible_collections.accelfleet.core.plugins.module_utils._registry.internet import job as internet_job

from tests.lab.control_plane import free_ports
from tests.lab.registry import PULL, web_server
from tests.unit.hardware.nodes import node

from .logins import eventually, login

NUMBERS = count()
NO_IMAGE = {"waiting": {"reason": "ErrImagePull", "message": "failed to pull: 401 Unauthorized"}}


@pytest.fixture
def fleet(fleet, plane, curl):
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "jobs"))
    return fleet


@pytest.fixture
def check(plane):
    """The options for a namespace that admits only restricted pods, and a URL at which nothing listens."""
    name = f"probe-{next(NUMBERS)}"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    plane.admin.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    assert eventually(lambda: plane.admin.exists(f"/api/v1/namespaces/{name}/serviceaccounts/default"))
    url = f"http://127.0.0.1:{free_ports(1)[0]}/"
    yield {"cluster": "prod", "namespace": name, "url": url, "image": "registry.invalid/curl:1", "timeout": 30}
    assert left(plane, name) == []


def left(plane, namespace):
    paths = (f"/apis/batch/v1/namespaces/{namespace}/jobs", f"/api/v1/namespaces/{namespace}/pods")
    return [each["metadata"]["name"] for path in paths for each in plane.admin.items(path)]


def with_real_curl(container):
    arguments = [argument.replace("$$", "$") for argument in container["args"]]
    ran = subprocess.run([*container["command"], *arguments], env={}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return {"terminated": {"exitCode": ran.returncode, **({"message": ran.stdout.decode()} if ran.returncode else {})}}


@contextmanager
def kubelet(plane, check, state_of=with_real_curl):
    """A node on which each pod's container gets that state. Yields the pods that it was given."""
    pods, stop, seen = f"/api/v1/namespaces/{check['namespace']}/pods", threading.Event(), {}

    def serve():
        while not stop.wait(0.03):
            for pod in plane.admin.items(pods, fieldSelector="spec.nodeName=edge-1"):
                if seen.setdefault(name := pod["metadata"]["name"], pod) is pod:
                    (container,) = pod["spec"]["containers"]
                    status = {"name": container["name"], "ready": False, "state": state_of(container)}
                    plane.admin.merge_patch(f"{pods}/{name}/status", {"status": {"containerStatuses": [status]}})

    edge = node("edge-1")
    edge["metadata"]["labels"]["kubernetes.io/os"] = "linux"
    edge["status"]["addresses"] = []
    plane.add_nodes(edge)
    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield seen.values()
    finally:
        stop.set()
        thread.join()
        plane.remove_nodes()


def add_quota(plane, check, **hard):
    quotas = f"/api/v1/namespaces/{check['namespace']}/resourcequotas"
    plane.admin.create(quotas, {"metadata": {"name": "tight"}, "spec": {"hard": hard}})
    assert eventually(lambda: plane.admin.get(f"{quotas}/tight")["status"].get("used"))


def test_both_answers_are_stored_and_compared_with_the_declaration(fleet, plane, check):
    never = fleet.internet_check(**check, check_mode=True)
    assert [never[key] for key in ("declared", "measured", "outcome", "changed")] == [
        *("connected", "never_checked", None, False)
    ]
    with kubelet(plane, check) as pods, web_server(lambda _: (403, {}, b"")) as server:
        closed = fleet.internet_check(**check)
        assert not fleet.internet_check(**check)["changed"]
        reached = fleet.internet_check(**check | {"url": f"{server.url}/a;b$(HOME)[1-9]"})
    assert (closed["measured"], closed["node"], closed["changed"]) == ("no_route_out", "edge-1", True)
    assert "curl: (7)" in closed["saw"] and "declared connected, but" in closed["warnings"][0]
    assert (reached["outcome"], reached["disagreement"], reached["warnings"]) == ("reached", None, [])
    assert [request.path for request in server.requests] == ["/a;b$(HOME)[1-9]"]
    assert [pod["spec"].get("volumes") or pod["spec"].get("imagePullSecrets") for pod in pods] == [None] * 3

    fleet.cluster(name="prod", air_gapped=True)
    stored = fleet.internet_check(**check, check_mode=True)
    assert stored["checked_at"] == reached["checked_at"] and "declared air-gapped, but" in stored["disagreement"]
    fleet.cluster(name="prod", state="absent")
    assert fleet.records() == {}


def test_no_image_is_no_measurement_and_the_pull_secret_is_offered(fleet, plane, check):
    with kubelet(plane, check):
        measured = fleet.internet_check(**check)
    fleet.cluster(name="prod", **login(plane, "discovery", "jobs", "secrets"))
    registry = {"cluster": "prod", "address": "registry.invalid", "test_connection": False, **PULL}
    fleet.image_registry(**registry, namespaces=[check["namespace"]])
    with kubelet(plane, check, lambda _: NO_IMAGE) as pods:
        result = fleet.internet_check(**check)
    fleet.image_registry(cluster="prod", state="absent")
    assert [pod["spec"]["imagePullSecrets"] for pod in pods] == [[{"name": "accelfleet-registry"}]]
    assert (result["outcome"], result["changed"]) == ("not_started", False)
    assert "ErrImagePull: failed to pull: 401 Unauthorized. Set image" in result["not_started"]["reason"]
    assert [result[key] for key in ("measured", "saw")] == [measured[key] for key in ("measured", "saw")]


@pytest.mark.parametrize("state", [{"waiting": {"reason": "ContainerCreating"}}, {"running": {}}])
def test_a_slow_pod_names_its_node_and_a_remedy(fleet, plane, check, monkeypatch, state):
    def first_sign(read, *_):
        assert eventually(lambda: any("containerStatuses" in pod["status"] for pod in read()))
        monkeypatch.undo()
        return read()

    monkeypatch.setattr(internet_job, "poll", first_sign)
    with kubelet(plane, check, lambda _: state):
        reason = fleet.internet_check(**check)["not_started"]["reason"]
    assert "edge-1" in reason and "a longer timeout" in reason


def test_no_node_and_a_full_quota_are_named(fleet, plane, check):
    def reason():
        result = fleet.internet_check(**check | {"timeout": 8})
        assert (result["outcome"], result["measured"], result["changed"]) == ("not_started", "never_checked", False)
        return result["not_started"]["reason"]

    assert "cannot be scheduled: no nodes available" in reason()
    add_quota(plane, check, **{"requests.cpu": "5m", "requests.memory": "1Gi"})
    assert "the quota tight has 0 of 5m requests.cpu in use. Choose" in reason()
    fleet.cluster(name="prod", **login(plane, "discovery", "jobs", "events"))
    assert "exceeded quota: tight" in reason()


def test_a_job_that_is_not_admitted_did_not_start_but_a_lacking_right_is_an_error(fleet, plane, check):
    add_quota(plane, check, **{"count/jobs.batch": "0"})
    assert "exceeded quota" in fleet.internet_check(**check)["not_started"]["reason"]
    assert "no namespace nowhere" in fleet.refusal("internet_check", "not_found", **check | {"namespace": "nowhere"})
    fleet.cluster(name="prod", **login(plane, "discovery"))
    assert "purposes discovery and jobs" in fleet.refusal("internet_check", "refused", **check)


def test_the_job_is_removed_when_the_answer_to_its_making_is_lost(fleet, plane, check, monkeypatch):
    def lost(client, *request):
        create(client, *request)
        # A pod that the controller makes after its Job has gone is left to the garbage collector.
        assert eventually(lambda: len(left(plane, check["namespace"])) == 2)
        raise Unreachable("The connection was reset.")

    create = Client.create
    monkeypatch.setattr(Client, "create", lost)
    said = fleet.refusal("internet_check", "unreachable", **check)
    assert "check of prod" in said and "Check api_url" in said
