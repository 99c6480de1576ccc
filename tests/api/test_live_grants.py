"""capacity_info with live, and the report, against a real API server and scheduler."""

import json
from contextlib import suppress

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, Refused

from tests.lab.dcgm_exporter import Card, DcgmExporter, Holder, Slice
from tests.lab.gpu_stack import gpu_pod
from tests.lab.pod_network import PodNetwork
from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node
from tests.unit.roles.report.fleets import ASSETS

from .logins import eventually, login

PROD = {"cluster": "prod"}
L4, SMALL, SLICE = "NVIDIA-L4", f"{A100}/1g.10gb", "nvidia.com/mig-1g.10gb"
FIGURES = ("granted", "used", "idle", "free", "borrowed", "waiting")


@pytest.fixture
def fleet(fleet, plane):
    carved = mig_mixed_node("mig-1", whole=1, slices={"1g.10gb": 7})
    plane.add_nodes(gpu_node("l4-1", L4, 6), gpu_node("l4-out", L4, 4), carved)
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "projects", "telemetry"))
    fleet.serving_pool(**PROD, nodes=["l4-1", "mig-1"])
    fleet.tenant_envelope(**PROD, tenant="speech", gpus={L4: 5, SMALL: 4})
    yield fleet
    for each in plane.admin.items("/api/v1/namespaces"):
        if (name := each["metadata"]["name"]).startswith("live-"):
            plane.admin.delete(f"/api/v1/namespaces/{name}")


def add_pod(plane, namespace, name, resource=GPU, count=1, node=None, **spec):
    for path, its_name in (("", namespace), (f"/{namespace}/serviceaccounts", "default")):
        with suppress(Conflict):
            plane.admin.create(f"/api/v1/namespaces{path}", {"metadata": {"name": its_name}})

    def created():
        # A new quota admits nothing until its controller has counted.
        with suppress(Refused):
            return plane.admin.create(pods, gpu_pod(name, namespace, resource, count, node, **spec))

    pods = f"/api/v1/namespaces/{namespace}/pods"
    assert eventually(created)
    assert node or eventually(lambda: plane.admin.get(f"{pods}/{name}")["status"].get("conditions"))


def report(fleet, **options):
    fleet.fleet_report(dest=str(fleet.folder / "out"), assets=str(ASSETS), formats="json", **options)
    return json.loads((fleet.folder / "out/report.json").read_text())


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def figures(use, flavor):
    return [use[name][flavor] for name in FIGURES]


def test_granted_used_idle_free_borrowed_and_waiting(fleet, plane):
    fleet.project_quota(**PROD, tenant="speech", project="live-lent", gpus={L4: 1, SMALL: 4}, borrow=2)
    fleet.project_quota(**PROD, tenant="speech", project="live-late", gpus={L4: 4})
    add_pod(plane, "live-lent", "own")
    add_pod(plane, "live-lent", "loan", count=2, priorityClassName="accelfleet-borrowed")
    add_pod(plane, "live-lent", "slices", SLICE, 2)
    add_pod(plane, "live-late", "waits", nodeSelector={"kubernetes.io/arch": "arm64"})
    own, loan, slices = (Holder("live-lent", name) for name in ("own", "loan", "slices"))
    whole = [Card("NVIDIA L4", pods=[own]), *[Card("NVIDIA L4", utilization=80, pods=[loan])] * 2]
    whole += [Card("NVIDIA L4", xid=79), *[Card("NVIDIA L4")] * 2]
    assert figures(fleet.capacity_info(**PROD, live=True)["live"], L4) == [5, 3, None, 3, 2, 1]
    with PodNetwork(plane) as network:
        DcgmExporter(network, "l4-1", lambda: whole).start()
        DcgmExporter(network, "mig-1", lambda: [Card(slices=[Slice(1, 9728, pods=[slices])] * 2)]).start()
        plane.admin.merge_patch("/api/v1/nodes/mig-1", {"spec": {"unschedulable": True}})
        result, shown = fleet.capacity_info(**PROD, live=True), report(fleet)
    live = result["live"]
    assert columns([live], "status", "violations", "outside_projects", "drift", "shortfall") == [("ok", [], [], [], [])]
    assert "NVIDIA_VISIBLE_DEVICES" in live["caveats"][0] and "enforcement_limited" in str(shown["attention"])
    assert (figures(live, L4), figures(live, SMALL)) == ([5, 3, 1, 2, 2, 1], [4, 2, 2, 0, 0, 0])
    late, lent = live["projects"]
    assert (figures(late, L4), figures(lent, L4)) == ([4, 0, 0, 4, 0, 1], [1, 3, 1, 0, 2, 0])
    assert figures(live["tenants"][0], L4) == [5, 3, 1, 4, 2, 1]
    assert [live["cards"][name] for name in FIGURES] == [5.571, 3.286, 1.286, 2, 2, 1]
    assert columns(live["projects"], "synced", "enforced") == [(True, True)] * 2
    assert columns(shown["pool_use"][:1], "level", *FIGURES) == [("pool", *live["cards"].values())]
    assert (result["changed"], "live" in fleet.capacity_info(**PROD)) == (False, False)


def test_drift_and_pods_that_break_a_grant_need_attention(fleet, plane):
    before = {"model": ("mig-1", 1), "place": ("l4-out", 1), "count": ("l4-1", 2), "none": ("l4-1", 1)}
    for name, (node, count) in before.items():
        add_pod(plane, f"live-{name}", "old", GPU, count, node)
    for name in ("model", "place", "count", "deleted", "raised"):
        fleet.project_quota(**PROD, tenant="speech", project=f"live-{name}", gpus={L4: 1})
    quota = "/api/v1/namespaces/live-{}/resourcequotas/accelfleet".format
    plane.admin.delete(quota("deleted"))
    plane.admin.merge_patch(quota("raised"), {"spec": {"hard": {f"requests.{GPU}": 8}}})
    plane.admin.merge_patch("/api/v1/nodes/l4-out", {"metadata": {"labels": {"accelfleet.io/pool": "true"}}})

    result = fleet.capacity_info(**PROD, live=True)
    live, drifted = result["live"], ["live-deleted", "live-raised"]
    assert columns(live["violations"], "project", "kind") == [
        *(("live-count", "over_quota"), ("live-model", "not_granted"), ("live-place", "outside_pool"))
    ]
    assert columns(live["outside_projects"], "project", "reason") == [("live-none", f"holds 1 x {L4} of the pool")]
    assert columns(live["drift"], "project", "problem") == [
        (drifted[0], "missing"),
        (drifted[1], "changed"),
        (None, "changed"),
    ]
    for projects in (live["projects"], result["tenants"][0]["projects"], report(fleet)["grants"][2:]):
        assert sorted({each["project"] for each in projects if not each["synced"]}) == drifted
    expected = {"grant_broken": 3, "gpu_outside_projects": 1, "project_unsynced": 2, "enforcement_drifted": 1}
    assert dict(columns(report(fleet)["attention"], "kind", "count")).items() >= expected.items()
    assert {each["synced"] for each in report(fleet, live=False)["grants"]} == {None}

    fleet.project_sync()
    assert fleet.capacity_info(**PROD, live=True)["live"]["drift"] == []

    fleet.cluster(name="prod", **login(plane, "discovery"))
    result = fleet.capacity_info(**PROD, live=True)
    live = result["live"]
    assert columns([live], "status", "violations", "drift") == [("partial", None, None)]
    assert (figures(live, L4), live["projects"][0]["synced"]) == ([5, *[None] * 5], None)
    assert "the purpose projects" in result["warnings"][0] and "the purpose telemetry" in result["warnings"][0]


def test_what_no_pod_could_get_is_not_free_and_a_lost_node_and_others_access_are_named(fleet, plane):
    def live():
        return fleet.capacity_info(**PROD, live=True)["live"]

    def taint(key):
        plane.admin.merge_patch("/api/v1/nodes/l4-1", {"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}})

    add_pod(plane, "live-full", "old", node="mig-1")
    fleet.project_quota(**PROD, tenant="speech", project="live-full", gpus={L4: 2}, members=["alice"])
    rbac = "rbac.authorization.k8s.io"
    for kind, name in (("User", "mallory"), ("User", "alice"), ("ServiceAccount", "chart")):
        body = {"metadata": {"name": name}, "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "edit"}}
        path = f"/apis/{rbac}/v1/namespaces/live-full/rolebindings"
        plane.admin.create(path, body | {"subjects": [{"kind": kind, "name": name}]})
    taint(GPU)
    (project,) = live()["projects"]
    assert (project["free"][L4], project["other_bindings"]) == (1, ["mallory (edit for mallory)"])
    taint("example.com/repair")
    assert live()["free"][L4] == 0

    plane.admin.delete("/api/v1/nodes/l4-1")
    found = live()
    assert columns(found["drift"], "object", "problem") == [("Node/l4-1", "missing")]
    assert columns(found["shortfall"], "resource", "short", "nodes") == [(L4, 5, ["l4-1"])]
    assert "by hand" not in str(fleet.project_sync()["warnings"])
