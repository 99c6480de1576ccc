"""scale_plan_info against the real API server, with the real scheduler as its judge."""

import pytest

from tests.fleet import result_of
from tests.unit.hardware.nodes import node
from tests.unit.scaling.machines import DONGLE
from tests.unit.scaling.pods import HOSTNAME, REQUIRED, apart, pod
from tests.unit.scaling.test_plan_options import TYPES, add_machine

from .logins import eventually, login
from .scheduler_judge import PODS, Judge, daemon_set


@pytest.fixture
def prod(fleet, plane):
    fleet.fleet_store()
    fleet.provider_profile(name="cloud", platform="openstack", region="r", zones=[{"name": "a"}])
    fleet.provider_catalog(provider="cloud", instance_types=TYPES[:3])
    fleet.extended_resource_definition(name="dongles", resource=DONGLE, mapping={"m.large": 2})
    fleet.cluster(name="prod", **login(plane, "discovery", "autoscale"), extended_resources=["dongles"])
    return fleet


def test_planned_pods_bind_when_held_to_their_nodes_and_within_five_rounds_when_free(fleet, plane):
    judge = Judge(plane, fleet)
    for seed in range(100, 105):
        verdict = judge.try_workload(seed, most_pods=30)
        assert verdict.planned <= verdict.greedy_planned


def test_the_plan_and_the_scheduler_agree_on_who_may_run_on_a_node(prod, plane):
    def needs(*terms):
        return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}

    def term(key, operator, *values, part="matchExpressions"):
        return {part: [{"key": key, "operator": operator, "values": list(values)}]}

    taints = [{"key": "team", "value": "a", "effect": "NoSchedule"}, {"key": "soft", "effect": "PreferNoSchedule"}]
    tolerant = {"tolerations": [{"key": "team", "operator": "Exists"}]}
    cases = {
        "yes-selector": {"nodeSelector": {"gen": "5", HOSTNAME: "only"}},
        "no-selector": {"nodeSelector": {"gen": "5", "rack": ""}},
        "yes-gt": needs(term("gen", "Gt", "4")),
        "no-lt": needs(term("gen", "Lt", "5")),
        "yes-not-in": needs(term("rack", "NotIn", "a")),
        "no-exists": needs(term("rack", "Exists")),
        "yes-either": needs(term("gen", "DoesNotExist"), term("gen", "In", "4", "5")),
        "no-empty-term": needs({}),
        "yes-name": needs(term("metadata.name", "In", "only", part="matchFields")),
        "no-name": needs(term("metadata.name", "NotIn", "only", part="matchFields")),
        "yes-all-taints": {"tolerations": [{"operator": "Exists"}]},
        "yes-value": {"tolerations": [{"key": "team", "value": "a"}]},
        "no-value": {"tolerations": [{"key": "team", "value": "b"}]},
        "no-effect": {"tolerations": [{"key": "team", "operator": "Exists", "effect": "NoExecute"}]},
        "no-twin": apart("web"),
    }
    plane.admin.create(PODS, pod("first", on="only", owner=None, **apart("web")))
    for name, fields in cases.items():
        plane.admin.create(PODS, pod(name, owner=None, **tolerant | fields))
    # Not ready, so that the plan sees the pods pending. Only the scheduler minds that taint on a joining node.
    starting = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
    plane.add_nodes(node("only", labels={"gen": 5}, taints=[*taints, starting], ready=False))
    with prod.opened() as store:
        add_machine(store, "only", age=5)
    planned = prod.scale_plan_info(cluster="prod", max_nodes=1)["placed"]["only"]
    plane.admin.merge_patch("/api/v1/nodes/only", {"spec": {"taints": taints}})

    def bound():
        return sorted(each["metadata"]["name"] for each in plane.admin.items(PODS, fieldSelector="spec.nodeName=only"))

    expected = sorted(name for name in cases if name.startswith("yes"))
    assert eventually(lambda: bound() == ["first", *expected]), bound()
    # One that tolerates every taint may have been bound before the plan.
    assert {*planned, "default/yes-all-taints"} == {f"default/{name}" for name in expected}


def test_a_node_is_bought_for_a_dongle_counts_while_it_joins_and_goes_with_the_pod(prod, plane):
    logs = daemon_set("logs", pod("logs", "200m")["spec"])
    plane.admin.create("/apis/apps/v1/namespaces/default/daemonsets", logs)
    spread = [{"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "DoNotSchedule"}]
    plane.admin.create(PODS, pod("plugged", "1", {DONGLE: 1}, owner=None, topologySpreadConstraints=spread))
    plane.admin.create(PODS, pod("odd", "1", {"example.com/other": 1}, owner=None))
    before = prod.records()
    plan = result_of(prod.spawn("scale_plan_info", cluster="prod", headroom="cpu=800m", **prod.options))
    kind = {"instance_type": "m.large", "zone": "a", "price": 0.1}
    machine = {"spot": False, "vcpus": 2, "architecture": "amd64", "resources": {DONGLE: 2}}
    nodes = [{"pods": ["default/plugged"], "headroom_units": 1}]
    assert plan["scale_up"] == [{**kind, **machine, "count": 1, "nodes": nodes}] and plan["hourly_cost"] == 0.1
    assert [(each["pod"], each["code"]) for each in plan["unschedulable"]] == [("default/odd", "no_definition")]
    assert plan["not_modelled"] == [{"pod": "default/plugged", "constraints": ["topology spread"]}]
    assert "topology spread" in str(plan["warnings"]) and not plan["changed"] and prod.records() == before
    assert prod.scale_plan_info(cluster="prod", headroom="cpu=801m")["hourly_cost"] == 0.2
    assert prod.scale_plan_info(cluster="prod", headroom="cpu=801m", architectures="amd64,arm64")["hourly_cost"] == 0.18

    with prod.opened() as store:
        add_machine(store, "new", age=60)
    plan = prod.scale_plan_info(cluster="prod")
    assert (plan["scale_up"], plan["placed"], plan["joining"]) == ([], {"new": ["default/plugged"]}, ["new"])
    late = prod.scale_plan_info(cluster="prod", join_timeout="30s")
    assert [(each["name"], each["has_node"]) for each in late["overdue"]] == [("new", False)]
    assert late["totals"]["after"] == {"nodes": 2, "vcpus": 4, "hourly_cost": 0.2}

    plane.add_nodes(node("new", "2", "7Gi", resources={DONGLE: 2}))
    assert eventually(lambda: plane.admin.get(f"{PODS}/plugged")["spec"].get("nodeName"))
    assert [each["code"] for each in prod.scale_plan_info(cluster="prod", min_age=0)["kept"]] == ["no_controller"]
    plane.admin.delete(f"{PODS}/plugged", gracePeriodSeconds=0)
    assert [each["code"] for each in prod.scale_plan_info(cluster="prod")["kept"]] == ["too_young"]
    plan = prod.scale_plan_info(cluster="prod", min_age="1m")
    assert plan["scale_down"] == [{"name": "new", "provider": "cloud", **kind, "pods": [], "in_pool": False}]
    assert (plan["hourly_saving"], plan["totals"]["after"]["nodes"]) == (0.1, 0)


def test_a_real_disruption_budget_and_a_grant_keep_a_node(prod, plane):
    plane.add_nodes(node("new", "2", "7Gi", resources={DONGLE: 2}), node("edge"))
    with prod.opened() as store:
        add_machine(store, "new")
    replicas = daemon_set("web", pod("web", on="new")["spec"])
    plane.admin.create("/apis/apps/v1/namespaces/default/replicasets", replicas)
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    spec = {"minAvailable": 1, "selector": replicas["spec"]["selector"]}
    plane.admin.create(budgets, {"metadata": {"name": "web"}, "spec": spec})
    assert eventually(lambda: list(plane.admin.items(PODS)))
    assert "default/web allows 0 more" in prod.scale_plan_info(cluster="prod")["kept"][0]["reason"]
    plane.admin.delete(f"{budgets}/web")
    prod.cluster_discovery()
    prod.serving_pool(cluster="prod", nodes=["new", "edge"])
    assert [(each["in_pool"], len(each["pods"])) for each in prod.scale_plan_info(cluster="prod")["scale_down"]] == [
        (True, 1)
    ]
    prod.tenant_envelope(cluster="prod", tenant="vision", resources={DONGLE: 1})
    assert f"would lack {DONGLE}" in prod.scale_plan_info(cluster="prod")["kept"][0]["reason"]


def test_options_that_are_left_out_are_the_policys_and_an_empty_one_sets_it_aside(prod, plane):
    plane.add_nodes(node("mine", "2", "7Gi", resources={DONGLE: 2}))
    with prod.opened() as store:
        add_machine(store, "mine")
    prod.autoscale_policy(cluster="prod", max_nodes=1)
    assert [each["code"] for each in prod.scale_plan_info(cluster="prod")["kept"]] == ["not_removable"]
    assert [each["name"] for each in prod.scale_plan_info(cluster="prod", removable=[])["scale_down"]] == ["mine"]
    plane.admin.create(PODS, pod("big", "3", owner=None))
    assert [each["code"] for each in prod.scale_plan_info(cluster="prod")["unschedulable"]] == ["limit"]
    assert [len(prod.scale_plan_info(cluster="prod", max_nodes=most)["scale_up"]) for most in ("", 2)] == [1, 1]


def test_a_login_without_the_purpose_is_told_so(prod, plane):
    prod.cluster(name="prod", **login(plane, "discovery"))
    assert "needs the purpose autoscale" in prod.refusal("scale_plan_info", "refused", cluster="prod")
