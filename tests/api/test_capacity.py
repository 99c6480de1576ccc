"""Pools, envelopes and quotas, against the real API server with its quota admission and RBAC."""

from contextlib import suppress
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError, InUse, Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.identity import MARK
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client

from tests.fleet import Fleet, result_of
from tests.lab.control_plane import free_ports
from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node, mig_single_node, node
from tests.unit.store.backends import Killed, interrupting

from .logins import eventually, login
from .test_clusters import alter

SLICE, SLICE_RESOURCE, FPGA = f"{A100}/1g.10gb", "nvidia.com/mig-1g.10gb", "xilinx.com/fpga-u250"
PROD = {"cluster": "prod"}
VISION = PROD | {"tenant": "vision"}
PROJECTS = count()


@pytest.fixture
def fleet(fleet, plane):
    """A pool of 5 whole cards, 7 slices and 2 FPGAs, of which vision holds some."""
    plane.add_nodes(node("fpga-1", resources={FPGA: 2}), gpu_node("gpu-1", cards=4), mig_mixed_node("mig-1"))
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    fleet.serving_pool(**PROD, nodes=["fpga-1"], selector="nvidia.com/gpu.count")
    fleet.tenant_envelope(**VISION, cpu=16, memory="64GB", gpus={A100: 2, "a100/1g.10gb": 4}, resources={FPGA: 1})
    return fleet


@pytest.fixture
def project():
    return VISION | {"project": f"project-{next(PROJECTS)}"}


def inside(project, what):
    group = {"rolebindings": "apis/rbac.authorization.k8s.io", "networkpolicies": "apis/networking.k8s.io"}
    return f"/{group.get(what.partition('/')[0], 'api')}/v1/namespaces/{project['project']}/{what}"


def hard(plane, project):
    """The limits, once the controller has taken them up."""

    def read():
        quota = plane.admin.get(inside(project, "resourcequotas/accelfleet"))
        known = quota["status"].get("hard") == quota["spec"]["hard"]
        return known and plane.admin.exists(inside(project, "serviceaccounts/default")) and quota["spec"]["hard"]

    return {name.removeprefix("requests."): value for name, value in eventually(read).items()}


def refusal_of_pod(client, project, **limits):
    container = {"name": "main", "image": "none", "resources": {"limits": limits}}
    try:
        client.create(
            inside(project, "pods"), {"metadata": {"generateName": "pod-"}, "spec": {"containers": [container]}}
        )
    except FleetError as error:
        return str(error)
    return None


def test_a_pod_over_its_quota_is_refused_and_so_is_any_device_that_was_not_granted(fleet, plane, project):
    options = project | {"cpu": "1500m", "memory": "8Gi", "gpus": {"A100": 1}}
    assert fleet.project_quota(**options, check_mode=True)["changed"]
    assert not plane.admin.exists(f"/api/v1/namespaces/{project['project']}")
    assert [fleet.project_quota(**options)["changed"] for _ in range(2)] == [True, False]
    assert not fleet.project_quota(**options, check_mode=True)["changed"]

    limits = hard(plane, project)
    assert {name: value for name, value in limits.items() if value != "0"} == {
        "cpu": "1500m",
        "memory": "8Gi",
        GPU: "1",
    }
    assert refusal_of_pod(plane.admin, project, **{GPU: "1"}) is None
    assert f"exceeded quota: accelfleet, requested: requests.{GPU}=1" in refusal_of_pod(
        plane.admin, project, **{GPU: "1"}
    )
    for other in (SLICE_RESOURCE, "nvidia.com/mig-3g.40gb", f"{GPU}.shared", FPGA):
        assert limits[other] == "0" and f"no grant of {other}" in refusal_of_pod(plane.admin, project, **{other: "1"})
    assert "requests.cpu=2" in refusal_of_pod(plane.admin, project, cpu="2")


def test_members_work_in_their_namespace_alone_and_cannot_lift_its_quota(fleet, plane, project):
    account = accounts.Account("members", project["project"])
    accounts.grant(plane.admin, account, (), dry=False)
    member = plane.client(accounts.request_token(plane.admin, account, 600))
    members = [f"serviceaccount:members/{account.name}", "group:vision", "oidc:alice"]
    fleet.project_quota(**project, cpu=1, memory="1Gi", members=members, isolate=True)
    hard(plane, project)
    assert eventually(lambda: refusal_of_pod(member, project) is None)
    assert "forbidden" in refusal_of_pod(member, {"project": "default"})
    with pytest.raises(FleetError, match="forbidden"):
        member.delete(inside(project, "resourcequotas/accelfleet"))
    assert plane.admin.get(inside(project, "networkpolicies/accelfleet"))["spec"]["policyTypes"] == ["Ingress"]
    assert not fleet.project_quota(**project, members=members[::-1])["changed"]

    fleet.project_quota(**project, member_role="view", isolate=False)
    assert eventually(lambda: "cannot create" in (refusal_of_pod(member, project) or ""))
    assert not plane.admin.exists(inside(project, "networkpolicies/accelfleet"))


def test_a_removed_project_keeps_its_namespace_closed_to_devices(fleet, plane, project):
    fleet.project_quota(**project, cpu=1, memory="1Gi", gpus={A100: 2}, members=["alice"])
    assert project["project"] in fleet.refusal("tenant_envelope", "in_use", **VISION, state="absent")
    assert [fleet.project_quota(**project, state="absent")["changed"] for _ in range(2)] == [True, False]
    assert set(hard(plane, project).values()) == {"0"} and "cpu" not in hard(plane, project)
    assert plane.admin.get(inside(project, "rolebindings"))["items"] == []
    assert "vision" in fleet.refusal("cluster", "in_use", name="prod", state="absent")
    fleet.tenant_envelope(**VISION, state="absent")
    assert "gpu-1" in fleet.refusal("cluster", "in_use", name="prod", state="absent")
    fleet.serving_pool(**PROD, state="absent")
    fleet.cluster(name="prod", state="absent")
    assert fleet.records() == {}


def test_a_refusal_names_the_resource_the_numbers_and_the_holders(fleet, project):
    fleet.project_quota(**project, cpu=10, gpus={SLICE: 3})
    other, name = VISION | {"project": "never-made"}, project["project"]
    for module, options, code, expected in [
        (
            "tenant_envelope",
            PROD | {"tenant": "speech", "gpus": {A100: 4}},
            "exceeds_pool",
            f"{A100}: 6 would be granted (speech 4, vision 2), out of 5",
        ),
        ("tenant_envelope", VISION | {"gpus": {"H100": 1, SLICE: 3}}, "exceeds_pool", f"flavors are: {A100}, {SLICE}"),
        ("tenant_envelope", VISION | {"resources": {FPGA: 3}}, "exceeds_pool", f"{FPGA}: 3 would be granted"),
        ("serving_pool", PROD | {"nodes": ["gpu-1"], "state": "absent"}, "exceeds_pool", "(vision 2), out of 1"),
        (
            "tenant_envelope",
            VISION | {"cpu": 9.5},
            "exceeds_envelope",
            f"cpu: 10 would be granted ({name} 10), out of 9.5",
        ),
        ("project_quota", other | {"gpus": {SLICE: 2}}, "exceeds_envelope", f"({name} 3, never-made 2), out of 4"),
        ("project_quota", other | {"storage": "1Gi"}, "exceeds_envelope", "storage: 1Gi would be granted"),
        ("project_quota", other | {"tenant": "visoin"}, "not_found", "Did you mean vision?"),
        ("project_quota", project | {"tenant": "speech"}, "conflict", "belongs to vision"),
        ("project_quota", VISION | {"project": "kube-system"}, "invalid_input", "cluster's own namespaces"),
        ("project_quota", other | {"members": ["serviceaccount:Not_A_Name/"]}, "invalid_input", "members"),
        *(
            ("tenant_envelope", VISION | bad, "invalid_input", "is negative")
            for bad in ({"cpu": -1}, {"memory": "-1Gi"}, {"gpus": {A100: -1}})
        ),
        ("tenant_envelope", VISION | {"gpus": {A100: 0.5}}, "invalid_input", "no whole number"),
        ("tenant_envelope", VISION | {"resources": {GPU: 1}}, "invalid_input", "granted by flavor"),
        ("serving_pool", PROD | {"nodes": ["gpu-11"]}, "not_found", "Did you mean gpu-1?"),
    ]:
        assert expected in fleet.refusal(module, code, **options)


def test_storage_is_bounded_once_the_pool_declares_it(fleet):
    fleet.tenant_envelope(**VISION, storage="2Ti")
    fleet.refusal("serving_pool", "exceeds_pool", **PROD, storage="1Ti")
    assert fleet.serving_pool(**PROD, storage="3Ti")["pool"]["free"]["storage"] == "1Ti"


def test_a_node_that_vanishes_stays_in_the_pool_and_shows_as_shortfall(fleet, plane, project):
    fleet.tenant_envelope(**PROD, tenant="speech", gpus={A100: 3})
    plane.admin.delete("/api/v1/nodes/gpu-1")
    plane.add_nodes(gpu_node("gpu-2", cards=1))
    fleet.cluster_discovery()
    capacity = fleet.capacity_info(**PROD)
    assert capacity["pool"]["nodes"] == ["fpga-1", "gpu-1", "mig-1"]
    assert [(each["node"], each["gone"], each["gpus"]) for each in capacity["pool"]["lost"]] == [
        ("gpu-1", True, {A100: 4})
    ]
    assert capacity["shortfall"] == [
        {"resource": A100, "capacity": 1, "granted": 5, "short": 4, "nodes": ["gpu-1"], "tenants": ["speech", "vision"]}
    ]
    assert [(each["flavor"], each["allocatable"], each["granted"]) for each in capacity["pool"]["gpu_types"]] == [
        *((A100, 1, 5), (SLICE, 7, 4))
    ]
    fleet.refusal("tenant_envelope", "exceeds_pool", **PROD, tenant="speech", gpus={A100: 4})
    fleet.tenant_envelope(**PROD, tenant="speech", gpus={A100: 2}, cpu=1)
    fleet.serving_pool(**PROD, nodes=["fpga-1", "gpu-2", "mig-1"], exclusive=True)
    assert fleet.capacity_info(**PROD)["shortfall"][0]["short"] == 2
    assert f"{A100} 4 of 2" in fleet.cluster_discovery()["warnings"][-1]
    assert "may not get all" in str(fleet.project_quota(**project, gpus={A100: 1})["warnings"])


def test_what_kubernetes_cannot_enforce_is_said(fleet, plane, project):
    plane.add_nodes(mig_single_node("mig-2", cards=3))
    fleet.cluster_discovery()
    fleet.serving_pool(**PROD, nodes=["mig-2"])
    warnings = fleet.project_quota(**project, memory="1Gi", gpus={SLICE: 4})["warnings"]
    assert f"gets 3 as {GPU} and 1 as {SLICE_RESOURCE}" in warnings[0] and "has no cpu" in warnings[1]
    assert "NVIDIA_VISIBLE_DEVICES" in warnings[2] and len(warnings) == 3
    assert [hard(plane, project)[name] for name in (GPU, SLICE_RESOURCE)] == ["3", "1"]


def test_what_daemon_sets_request_is_not_granted_again(fleet, plane, project):
    def daemon(namespace, name, cpu, **spec):
        containers = [{"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}]
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **spec}}
        body = {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}
        plane.admin.create(f"/apis/apps/v1/namespaces/{namespace}/daemonsets", body)

    fleet.project_quota(**project, cpu=1)
    fleet.tenant_envelope(**VISION, cpu=192)
    plane.admin.merge_patch("/api/v1/nodes/fpga-1", {"spec": {"taints": [{"key": "own", "effect": "NoSchedule"}]}})
    daemon("kube-system", "on-two", "500m")
    daemon("kube-system", "on-three", "1", tolerations=[{"operator": "Exists"}])
    daemon("kube-system", "on-one", "4", nodeSelector={"kubernetes.io/hostname": "gpu-1"})
    daemon(project["project"], "of-a-member", "60")
    fleet.cluster_discovery()
    capacity = fleet.capacity_info(**PROD)
    assert (capacity["pool"]["cpu"], capacity["pool"]["memory"], capacity["pool"]["lost"]) == (184, "1530Gi", [])
    assert [(each["resource"], each["short"]) for each in capacity["shortfall"]] == [("cpu", 8)]


def test_twenty_processes_race_for_the_last_gpus(fleet):
    racers = [fleet.spawn("tenant_envelope", **PROD, tenant=f"t{n}", gpus={A100: 1}) for n in range(20)]
    results = [result_of(process) for process in racers]
    winners = {result["envelope"]["tenant"] for result in results if result.get("changed")}
    assert len(winners) == 3 and [result["code"] for result in results if result.get("failed")] == ["exceeds_pool"] * 17
    assert {tenant["name"] for tenant in fleet.capacity_info(**PROD)["tenants"]} == {*winners, "vision"}
    events = fleet.audit_info(**PROD, kind="ledger")["events"][2:]
    assert len(events) == 3
    for name in (f"tenant {winner}" for winner in winners):
        assert ({name: None}, {name: {A100: 1}}) in [(event["before"], event["after"]) for event in events]


@pytest.mark.parametrize("at", range(2))
def test_a_pool_that_is_filled_while_its_cluster_is_being_removed_keeps_it(fleet, monkeypatch, at):
    fleet.tenant_envelope(**VISION, state="absent")
    fleet.serving_pool(**PROD, state="absent")
    interrupting(monkeypatch, at, lambda: fleet.serving_pool(**PROD, nodes=["gpu-1"]))
    with pytest.raises(InUse):
        fleet.cluster(name="prod", state="absent")


def test_of_two_edits_of_one_quota_the_namespace_ends_with_the_stores(fleet, plane, project, monkeypatch):
    fleet.project_quota(**project, cpu=1)
    apply, rivals = Client.apply, [lambda: fleet.project_quota(**project, cpu=3)]

    def late(self, path, body, **query):
        if rivals and not query:
            rivals.pop()()
        return apply(self, path, body, **query)

    monkeypatch.setattr(Client, "apply", late)
    assert fleet.project_quota(**project, cpu=2)["quota"]["cpu"] == 3 and hard(plane, project)["cpu"] == "3"


def test_a_failure_between_store_and_cluster_is_mended_by_the_next_run(fleet, plane, project, monkeypatch):
    fleet.project_quota(**project, cpu=1, gpus={A100: 2})
    apply = Client.apply

    def lost(self, path, body, **query):
        if not query:
            raise Unreachable("The link went down.")
        return apply(self, path, body, **query)

    with monkeypatch.context() as patch, pytest.raises(Unreachable, match="the cluster does not yet"):
        patch.setattr(Client, "apply", lost)
        fleet.project_quota(**project, gpus={A100: 1})
    assert fleet.capacity_info(**PROD)["unsynced"] == [project["project"]] and hard(plane, project)[GPU] == "2"
    assert [fleet.project_sync()["changed"] for _ in range(2)] == [True, False]
    assert fleet.capacity_info(**PROD)["unsynced"] == [] and hard(plane, project)[GPU] == "1"

    interrupting(monkeypatch, 1)
    with suppress(Killed):
        fleet.project_quota(**project, state="absent")
    fleet.project_quota(**project, state="absent")
    assert fleet.capacity_info(**PROD)["unsynced"] == [] and hard(plane, project)[GPU] == "0"


def test_what_the_cluster_refuses_never_reaches_the_store(fleet, plane, project):
    fleet.cluster(name="prod", **login(plane, "discovery"))
    assert "needs the purpose projects" in fleet.refusal("project_quota", "refused", **project, cpu=1)
    alter(fleet, "prod", api_url=f"https://127.0.0.1:{free_ports(1)[0]}")
    fleet.refusal("project_quota", "unreachable", **project, cpu=1)
    assert "goes by its last discovery" in fleet.tenant_envelope(**VISION, cpu=17)["warnings"][0]


def test_only_the_store_that_marked_the_cluster_grants_it(fleet, plane, project):
    fleet.project_quota(**project, cpu=1)
    assert not fleet.cluster(name="prod", take_over=True)["changed"]
    laptop = Fleet(fleet.folder / "laptop")
    laptop.fleet_store()
    assert not laptop.cluster(name="prod", **login(plane, "discovery", "projects"))["cluster"]["grantable"]
    laptop.serving_pool(**PROD, nodes=["gpu-1"])
    assert "take_over" in laptop.refusal("tenant_envelope", "not_owner", **VISION, gpus={A100: 4})

    assert "does not count: " in laptop.cluster(name="prod", take_over=True)["warnings"][0]
    laptop.tenant_envelope(**PROD, tenant="speech", gpus={A100: 4})
    assert "a project of vision" in laptop.refusal("project_quota", "conflict", **project | {"tenant": "speech"})
    fleet.refusal("tenant_envelope", "not_owner", **VISION, cpu=17)
    fleet.refusal("project_quota", "not_owner", **project, cpu=2)
    assert "force" in fleet.refusal("project_quota", "not_owner", **project, state="absent")
    fleet.project_quota(**project, state="absent", force=True)
    assert hard(plane, project)["cpu"] == "1"
    assert laptop.project_quota(**project, state="absent")["changed"] and "cpu" not in hard(plane, project)
    fleet.cluster_discovery()
    alter(fleet, "prod", api_url=f"https://127.0.0.1:{free_ports(1)[0]}")
    fleet.refusal("tenant_envelope", "not_owner", **VISION, cpu=17)


def test_taking_a_cluster_back_is_in_the_trail_and_needs_the_right(fleet, plane):
    ours = fleet.fleet_store()["store"]["id"]
    plane.admin.merge_patch("/api/v1/namespaces/kube-system", {"metadata": {"annotations": {MARK: "theirs"}}})
    weak = login(plane, "discovery")
    assert "purposes discovery and projects" in fleet.refusal("cluster", "refused", name="prod", take_over=True, **weak)
    fleet.cluster(name="prod", take_over=True)
    last = fleet.audit_info(kind="cluster-status", limit=1)["events"][0]
    assert (last["before"], last["after"]) == ({"granted_from": "theirs"}, {"granted_from": ours})


def test_a_limit_that_an_envelope_gains_never_closes_a_project_unasked(fleet, plane, project):
    speech = {"tenant": "speech"}
    fleet.tenant_envelope(**PROD | speech, gpus={A100: 1})
    assert "no limit on cpu, memory" in fleet.project_quota(**project | speech, members="")["warnings"][0]
    assert project["project"] in fleet.tenant_envelope(**PROD | speech, cpu=8)["warnings"][0]
    assert not fleet.project_sync()["changed"] and "cpu" not in hard(plane, project)
    assert "has no cpu" in fleet.project_quota(**project | speech)["warnings"][0] and hard(plane, project)["cpu"] == "0"


def test_a_rebuilt_cluster_lists_its_projects_as_unsynced(fleet, plane, project):
    fleet.project_quota(**project, cpu=1)
    alter(fleet, "prod", uid="of-the-cluster-that-was")
    assert "none of its projects yet" in fleet.cluster(name="prod", replace=True)["warnings"][0]
    assert fleet.capacity_info(**PROD)["unsynced"] == [project["project"]]
