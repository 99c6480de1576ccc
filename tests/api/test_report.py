"""The path of `make demo-fleet` and the report playbook, against the real API server."""

import calendar
import json
import subprocess

from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER as CLUSTERS

from tests.lab.demo_fleet import CLUSTER, PURPOSES, WAVES, Ansible, run_fleet, story
from tests.lab.simulated_fleet import A100, H100, SimulatedFleet
from tests.unit.roles.report.fleets import ASSETS

from .logins import eventually, login


class InProcess:
    """The same calls as the demo makes, without the seconds that Ansible takes for each."""

    def __init__(self, fleet):
        self._fleet = fleet

    def modules(self, *calls):
        for name, options in calls:
            self._fleet.run(name, **options)

    def playbook(self, _name, repartition_cluster, repartition_node, repartition_cards):
        self._fleet.mig_plan(cluster=repartition_cluster, node=repartition_node, cards=repartition_cards)
        self._fleet.mig_apply(cluster=repartition_cluster)


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_the_demo_fleet_is_reported_with_every_right_and_with_few(fleet, plane, request):
    dest = fleet.folder / "out"

    def read():
        return json.loads((dest / "report.json").read_text())

    def report(**options):
        fleet.fleet_report(dest=str(dest), assets=str(ASSETS), **options)
        return read()

    def is_unschedulable():
        return plane.admin.get("/api/v1/namespaces/llm-training/pods/pretrain-1")["status"].get("conditions")

    with SimulatedFleet(plane) as simulated:
        fleet.fleet_store()
        fleet.cluster(name=CLUSTER, allow_repartitioning=True, **(access := login(plane, *PURPOSES)))
        run_fleet(InProcess(fleet), simulated)
        for project in {pod[0] for wave in WAVES for pod in wave}:
            request.addfinalizer(lambda name=project: plane.admin.delete(f"/api/v1/namespaces/{name}"))
        assert eventually(is_unschedulable)
        # Any text may be in a pod's status.
        condition = {"type": "PodScheduled", "status": "False", "message": "{{ 7 * 7 }} </script>"}
        simulated.start_pod("notebooks", "odd", "a30-1", "1g.6gb", 1, 50)
        odd = "/api/v1/namespaces/notebooks/pods/odd"
        assert eventually(lambda: plane.admin.get(odd)["status"]["phase"] == "Running")
        plane.admin.merge_patch(f"{odd}/status", {"status": {"conditions": [condition]}})

        [board] = [each for each in fleet.cluster_node_info(cluster=CLUSTER)["nodes"] if each["fpgas"]]
        [fpga] = board["fpga_boards"][0]["resources"]
        container = {"name": "main", "image": "none", "resources": {"limits": {fpga: 1}}}
        pod = {"metadata": {"name": "synth"}, "spec": {"nodeName": board["name"], "containers": [container]}}
        plane.admin.create("/api/v1/namespaces/default/pods", pod)
        plane.admin.merge_patch("/api/v1/namespaces/default/pods/synth/status", {"status": {"phase": "Running"}})

        before = fleet.records()
        output = Ansible(fleet.folder, subprocess.PIPE).playbook(
            "accelfleet.core.report", report_dest="out", report_clusters=CLUSTER.upper(), report_live="yes"
        )
        assert "critical GPU nodes that are not ready (1): research l4-2" in output
        assert (f"{dest}/report.html" in output, fleet.records()) == (True, before)
        full = read()
        written = "".join(path.read_text() for path in dest.rglob("*.*"))
        for secret in (access["token"], access["ca_cert"].splitlines()[1], "only-for-the-demo"):
            assert secret not in written

        fleet.cluster(name=CLUSTER, **login(plane, "discovery"))
        partial = report()
        with fleet.opened() as store:
            record = store.get(CLUSTERS, CLUSTER)
            store.write(CLUSTERS, CLUSTER, record, {**record.body, "uid": "that-of-another"})
        rebuilt = report()

    kinds = ["gpu_node_not_ready", "gpu_health_unknown", "pod_pending", "quota_full", "grant_broken"]
    kinds += ["gpu_idle", "enforcement_limited"]
    assert columns(full["attention"], "kind", "count") == [(kind, 1) for kind in kinds]
    assert columns([full["summary"]], "nodes", "gpu_cards", "fpgas", "gpus", "allocated") == [(12, 26, 2, 44, 28)]
    assert [each["allocated"] for each in full["timeline"]] == [9] * 3 + [19] * 3 + [27] * 3
    cards = {(each["node"], each["card"]): (each["now"], each["planned"]) for each in full["cards"]}
    assert [cards["a100-1", 0], cards["a100-3", 0]] == [("7 x 1g.10gb", None), ("whole", "2 x 3g.40gb")]
    assert (H100, 8, 8, 8) in columns(full["capacity"], "resource", "pool", "envelopes", "quotas")
    assert ("odd", "{{ 7 * 7 }} </script>") in columns(full["workloads"], "pod", "message")
    assert [each["fpga_boards"] for each in full["nodes"] if each["fpgas"]] == [["2 x xilinx u250"]]
    assert ("synth", [f"1 x {fpga}"], "not_nvidia") in columns(full["workloads"], "pod", "requests", "live_reason")
    assert ("llm-training", "language", 8) in columns(full["namespaces"], "namespace", "tenant", "gpus_requested")
    assert ("llm-training", H100, 100, 5, 3) in columns(
        full["quotas"], "namespace", "resource", "percent", "held", "waiting"
    )
    assert ("pretrain-1", [f"3 x {H100}"]) in columns(full["workloads"], "pod", "requests")
    reasons = {row["pod"]: row["no_room"] for row in full["workloads"]}
    assert reasons["pretrain-1"] == f"It needs 3 on one node, and the most free is 2 x {H100}, on h100-2"
    free = columns(full["flavors"], "flavor", "free", "most_free_on_a_node", "waiting", "hourly_price")
    assert {(H100, 3, 2, 3, 3.2), (fpga, 1, 1, 0, None)} <= {*free}
    assert columns(full["pull_secrets"], "state", "live") == [("up_to_date", True)] * 4

    loan, violation, month, *costs = story(full)
    assert loan == f"A loan: llm-serving is granted 2 x {A100}, and borrows 1."
    assert violation.startswith("A violation: notebooks/old-experiment holds Tesla-T4 on t4-1")
    # 12 of an A100's 7 compute slices have been held all last month, at 1.75 for a whole card.
    hours = 24 * calendar.monthrange(*map(int, (name := month[-8:-1]).split("-")))[1]
    assert (len(costs), full["summary"]["gpu_cost"][name]) == (3, {"EUR": hours * 3})
    assert f"GPU hours of {name}: at least {hours * 3:,.2f} EUR, as samples" in output
    assert name in full["summary"]["gpu_cost_incomplete"]
    billed = [row for row in full["usage"] if row["month"] == name]
    assert [row["cost"] for row in billed] == [round(row["device_hours"] * row["hourly_price"], 2) for row in billed]
    assert f"{name},vision,detection,{A100}/1g.10gb," in written

    assert (partial["clusters"][0]["status"], partial["summary"]["gpus"], partial["gpus"]) == ("Connected", None, [])
    assert (partial["summary"]["cards_available"], partial["summary"]["gpu_hourly_cost"]) == (None, None)
    lacking = {gap["part"] for gap in partial["gaps"] if gap["reason"] == "no_permission"}
    assert lacking == {"telemetry", "workloads", "live CPU and memory", "pull secrets", "projects' objects"}
    assert columns(partial["pull_secrets"], "state", "live") == [("up_to_date", False)] * 4

    assert (rebuilt["attention"][0]["kind"], rebuilt["namespaces"], len(rebuilt["nodes"])) == (
        "cluster_refused",
        [],
        12,
    )
