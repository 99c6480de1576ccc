"""GPU hours against a replay's true total. The API server, its watch and the scheduler are real.

The test is the kubelet and the clock, so that a day's load takes seconds.
"""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Quota
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.registered_cluster import RegisteredCluster
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.hours.reading import Reading
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.hours.records import record_hours

from tests.fleet import Fleet, result_of
from tests.lab.control_plane import ControlPlane
from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node
from tests.unit.telemetry.test_hours import VISION, pod, reading

from .hubs import empty_hub
from .logins import eventually, login
from .members import pod_spec

PROD = {"cluster": "prod"}
PROJECTS = ("hours-vision", "hours-speech")
# Each flavor's resource, its node's product, and its share of a card.
DEVICES = {
    "NVIDIA-L4": (GPU, "NVIDIA-L4", 1),
    "Tesla-T4-SHARED": (GPU, "Tesla-T4-SHARED", 1 / 4),
    f"{A100}/3g.40gb": ("nvidia.com/mig-3g.40gb", A100, 3 / 7),
}
PODS, HOURS, SAMPLES = 90, 6, 6


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@pytest.fixture
def fleet(fleet, plane):
    carved = mig_mixed_node("a100", 0, {"3g.40gb": 128}, 64)
    plane.add_nodes(gpu_node("l4", "NVIDIA-L4", 128), gpu_node("t4", "Tesla-T4", 32, replicas=4), carved)
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "telemetry"))
    with fleet.opened() as store:
        quotas = dict.fromkeys(PROJECTS, Quota("research"))
        RegisteredCluster(store, "prod").change_ledger(lambda ledger: replace(ledger, quotas=quotas))
    for name in PROJECTS:
        plane.admin.create("/api/v1/namespaces", {"metadata": {"name": name}})
        with suppress(Conflict):
            plane.admin.create(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
    yield fleet
    for name in PROJECTS:
        plane.admin.delete(f"/api/v1/namespaces/{name}")


class Job:
    def __init__(self, admin, number, dice, begin):
        self.admin, self.name = admin, f"job-{number}"
        self.project, self.flavor, self.count = dice.choice(PROJECTS), dice.choice([*DEVICES]), dice.randint(1, 3)
        self.start = begin + dice.randrange(1, HOURS * 3600)
        self.end, self.stays = self.start + int(60 + dice.expovariate(1 / 2400)), dice.random() < 0.3
        self.path = f"/api/v1/namespaces/{self.project}/pods/{self.name}"

    def create(self):
        resource, product, _ = DEVICES[self.flavor]
        container = {"name": "main", "image": "none", "resources": {"limits": {resource: self.count}}}
        spec = {"containers": [container], "nodeSelector": {f"{GPU}.product": product}}
        self.admin.create(self.path.rpartition("/")[0], {"metadata": {"name": self.name}, "spec": spec})

    def run(self):
        assert eventually(lambda: self.admin.get(self.path)["spec"].get("nodeName"))
        bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": stamp(self.start)}
        self.admin.merge_patch(f"{self.path}/status", {"status": {"phase": "Running", "conditions": [bound]}})

    def finish(self):
        state = {
            "name": "main",
            "image": "none",
            "state": {"terminated": {"exitCode": 0, "finishedAt": stamp(self.end)}},
        }
        self.admin.merge_patch(f"{self.path}/status", {"status": {"phase": "Succeeded", "containerStatuses": [state]}})
        if not self.stays:
            self.admin.delete(self.path, gracePeriodSeconds=0)


def churn(admin, count):
    for _ in range(count):
        made = admin.create("/api/v1/namespaces/default/pods", {"metadata": {"generateName": "a-"}, "spec": pod_spec()})
        admin.delete(f"/api/v1/namespaces/default/pods/{made['metadata']['name']}", gracePeriodSeconds=0)


def test_held_hours_match_a_replay_in_which_most_pods_come_and_go_between_samples(fleet, plane, monkeypatch):
    """For every second sample, the watch answers as that of a busy cluster does."""
    watch, expired = Client.bounded_text, json.dumps({"type": "ERROR", "object": {"code": 410}})
    dice, begin = random.Random(20), int(time.time()) - 86_400
    jobs, now = [Job(plane.admin, number, dice, begin) for number in range(PODS)], begin
    monkeypatch.setattr(Client, "server_time", lambda _: now)
    assert fleet.gpu_telemetry_record()["samples"]["prod"]["hours_recorded"]
    unseen = 0
    for sample in range(SAMPLES):
        monkeypatch.setattr(Client, "bounded_text", (lambda *_: expired) if sample % 2 else watch)
        last, now = now, now + HOURS * 3600 // SAMPLES
        started = [job for job in jobs if last < job.start <= now]
        for step in (Job.create, Job.run):
            for job in started:
                step(job)
            churn(plane.admin, 5)
        for job in (job for job in jobs if last < job.end <= now):
            job.finish()
            unseen += job in started and not job.stays
        assert fleet.gpu_telemetry_record()["warnings"] == []
    fleet.gpu_telemetry_record()

    true = Counter()
    for job in jobs:
        true[job.project, job.flavor] += job.count * DEVICES[job.flavor][2] * (min(job.end, now) - job.start) / 3600
    found = fleet.gpu_usage_info(**PROD, since=stamp(begin), until=stamp(now))
    held = {(row["project"], row["flavor"]): row["held_hours"] for row in found["usage"]}
    print(f"{sum(held.values()):.3f} of {true.total():.3f} hours; {unseen} of {PODS} pods were in no list")
    assert held == pytest.approx(true, rel=0.02)
    assert (found["uncovered_hours"], found["unwatched_hours"], unseen > 20) == (0, 0, True)


def test_deleted_pods_are_read_from_etcd_until_it_is_compacted_and_then_the_loss_is_told(tmp_path):
    """A restart empties the watch cache, as 75 seconds on a busy cluster do."""

    def version():
        return plane.admin.get("/api/v1/pods", limit=1)["metadata"]["resourceVersion"]

    def run(name):
        plane.admin.create(pods, {"metadata": {"name": name}, "spec": pod_spec({GPU: 1})})
        assert eventually(lambda: plane.admin.get(events, fieldSelector=f"involvedObject.name={name}")["items"])

    def read(client, since):
        reading = Reading.begin(client, [])
        reading.add_deleted(client, since)
        assert reading.watched is not bool(reading.loss)
        return sorted(each.name for each in reading.pods.values() if each.end), reading.loss

    pods, events, fleet = "/api/v1/namespaces/default/pods", "/api/v1/events", Fleet(tmp_path)
    with ControlPlane(controllers="serviceaccount") as plane:
        plane.add_nodes(gpu_node("l4", "NVIDIA-L4", 4))
        fleet.fleet_store()
        fleet.cluster(name="prod", **(access := login(plane, "discovery", "telemetry")))
        fleet.serving_pool(**PROD, nodes=["l4"])
        poor, versions = plane.client(login(plane, "discovery", "mig_read")["token"]), []
        run("seen")
        assert fleet.gpu_telemetry_record()["samples"]["prod"]["hours_complete"]
        for name in ("early", "late"):
            versions.append(version())
            run(name)
            churn(plane.admin, 3)
            plane.admin.delete(f"{pods}/{name}", gracePeriodSeconds=0)
        plane.admin.delete(f"{pods}/seen", gracePeriodSeconds=0)
        plane.kill_api_server()
        plane.restart_api_server()
        client = plane.client(access["token"])
        assert "too old" in client.text("/api/v1/pods", watch=1, timeoutSeconds=1, resourceVersion=versions[0])
        assert read(client, versions[0]) == (["early", "late", "seen"], None)
        found, loss = read(poor, versions[0])
        assert found == ["seen"] and "may not list events" in loss
        assert "restored" in read(client, "9" * 12)[1]

        plane.compact(versions[1])
        found, loss = read(client, versions[0])
        assert found == ["late", "seen"] and "every 3 minutes" in loss
        sampled = fleet.gpu_telemetry_record()
    assert not sampled["samples"]["prod"]["hours_complete"] and "the bill is too low" in sampled["warnings"][0]
    assert fleet.gpu_usage_info(**PROD, since="1d")["unwatched_hours"] > 0


def test_a_hub_keeps_the_months_and_two_runs_at_once_count_nothing_twice(plane, tmp_path):
    def record(hours):
        with hub.opened() as store:
            record_hours(store, "prod", reading(hours, pod(0)), VISION)

    with empty_hub(plane) as namespace:
        hub = Fleet(tmp_path).use_hub(namespace, plane.kubeconfig)
        with hub.opened() as store:
            store.write(CLUSTER, "prod", None, {"cluster": "prod"})
        record(30)
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(record, (50, 60, 60)))
        found = result_of(hub.spawn("gpu_usage_info", cluster="prod", since="2024-03", until="2024-04"))
    assert [row["held_hours"] for row in found["usage"]] == [60]
