"""GPU hours against a replay's true total. The API server, its watch and the scheduler are real.

The test is the kubelet and the clock, so that a day's load takes seconds.
"""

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
from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node
from tests.unit.telemetry.test_hours import VISION, pod, reading

from .hubs import empty_hub
from .logins import eventually, login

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


def test_held_hours_match_a_replay_in_which_most_pods_come_and_go_between_samples(fleet, plane, monkeypatch):
    dice, begin = random.Random(20), int(time.time()) - 86_400
    jobs, now = [Job(plane.admin, number, dice, begin) for number in range(PODS)], begin
    monkeypatch.setattr(Client, "server_time", lambda _: now)
    assert fleet.gpu_telemetry_record()["samples"]["prod"]["hours_recorded"]
    unseen = 0
    for _ in range(SAMPLES):
        last, now = now, now + HOURS * 3600 // SAMPLES
        started = [job for job in jobs if last < job.start <= now]
        for step in (Job.create, Job.run):
            for job in started:
                step(job)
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


def test_a_watch_that_is_refused_or_too_old_is_not_taken_for_complete(plane, monkeypatch):
    def watched(client, version):
        reading = Reading.begin(client, [])
        reading.add_deleted(client, version or reading.version)
        return reading.watched, reading.may_watch

    assert watched(plane.admin, "9" * 12) == (False, True)
    assert watched(plane.client(login(plane, "discovery", "mig_read")["token"]), None) == (False, False)
    # This server is too young to have forgotten anything.
    expired = '{"type": "ERROR", "object": {"kind": "Status", "metadata": {}, "reason": "Expired", "code": 410}}\n'
    monkeypatch.setattr(Client, "bounded_text", lambda *_: expired)
    assert watched(plane.admin, None) == (False, True)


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
