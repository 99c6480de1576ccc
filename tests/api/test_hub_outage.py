"""The hub's API server is killed and restarted under 20 writers."""

import json
import subprocess
import sys
from collections import Counter

from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll

from tests.fleet import REPOSITORY
from tests.lab.control_plane import ControlPlane
from tests.unit.hardware.nodes import A100, gpu_node

from .hub_writers import TALLY
from .logins import login


def write_through_outages(fleet, plane, outages, calls_between, resources):
    """`plane` is the cluster whose GPUs are granted. Returns how the calls ended."""
    (log := fleet.folder / "log").touch()

    def notes():
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]]

    def await_calls():
        def served():
            return sum(note.get("code") != "unreachable" for note in notes())

        wanted = served() + calls_between
        assert poll(served, wanted.__le__, 300, 0.05) >= wanted

    with ControlPlane(controllers="") as hub:
        fleet.use_hub("fleet", hub.kubeconfig).fleet_store()
        plane.add_nodes(*(gpu_node(f"gpu-{number}") for number in range(resources // 8)))
        fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
        fleet.serving_pool(cluster="prod", selector="nvidia.com/gpu.count")
        fleet.lease_pool(type="boards", names=[f"board-{number}" for number in range(resources)])
        command = [sys.executable, "-m", "tests.api.hub_writers", fleet.folder, "fleet", hub.kubeconfig]
        with subprocess.Popen(command, cwd=REPOSITORY) as writers:
            try:
                for _ in range(outages):
                    await_calls()
                    hub.kill_api_server()
                    hub.restart_api_server(wait=False)
                await_calls()
            finally:
                (fleet.folder / "stop").touch()
        assert writers.returncode == 0
        with fleet.opened() as store:
            tally = store.get(TALLY, "all").body["names"]
        leased = fleet.lease_info(type="boards")["leases"]
        tenants = fleet.capacity_info(cluster="prod")["tenants"]
        events = Counter(event["kind"] for event in fleet.audit_info()["events"])

    calls = notes()
    assert {note.get("code") for note in calls} <= {None, "unreachable", "exceeds_pool", "lease_unavailable"}, calls
    stored = {
        "add_to_tally": tally,
        "take_lease": [each["owner"] for each in leased],
        "grant": [tenant["name"] for tenant in tenants],
    }
    # Only where a restart outlasts the writers' patience.
    unknown = {note["name"] for note in calls if note.get("outcome") == "unknown"}
    for job, names in stored.items():
        acknowledged = {note["name"] for note in calls if note["job"] == job and "got" in note}
        assert acknowledged and len(set(names)) == len(names)
        assert set(names) - unknown == acknowledged, [note for note in calls if "code" in note]
    handed_out = {note["name"]: note["got"] for note in calls if note.get("got")}
    assert handed_out == {each["owner"]: [each["name"]] for each in leased if each["owner"] not in unknown}
    assert len(tenants) <= resources and all(tenant["held"]["gpus"] == {A100: 1} for tenant in tenants)
    # One event for each write, and one for making each pool.
    assert [events[kind] for kind in ("tally", "lease-pool", "ledger")] == [
        *(len(tally), len(leased) + 1, len(tenants) + 1)
    ]
    return Counter((note["job"], note.get("outcome") or note.get("code", "done")) for note in calls)


def test_no_acknowledged_write_is_lost_and_none_is_doubled(fleet, plane):
    write_through_outages(fleet, plane, outages=1, calls_between=15, resources=16)
