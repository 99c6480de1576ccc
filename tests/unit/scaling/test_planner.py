"""The planner's rules, from pods and nodes as the API gives them."""

import time
from collections import Counter
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger
from ansible_collections.accelfleet.core.plugins.module_utils._kube.losses import LocalVolume
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.headroom_option import read_headroom
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.model import (
    Limits,
    NodeTemplate,
    Policy,
    Taint,
    Why,
)
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.node_states import CloudNode, read_node
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.planner import Cluster, Plan
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.pod_shapes import read_pods, shape_of
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.scale_down import read_budgets
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.hardware.nodes import node

from .machines import ARCH, DONGLE, GPU
from .pods import HOSTNAME, REQUIRED, apart, pod

ZONE = "topology.kubernetes.io/zone"
SAFE = {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}}
SPREAD = {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}
UPGRADING = {"accelfleet.io/upgrade": '{"was_cordoned": false}'}


def template(name, cpus, price, zone="a", **more):
    allocatable = {"cpu": cpus * 1000, "memory": cpus << 32, "pods": 110, **more.pop("devices", {})}
    return NodeTemplate(
        instance_type=name, zone=zone, price=price, vcpus=cpus, allocatable=allocatable, labels={ZONE: zone}, **more
    )


SMALL, LARGE = template("small", 2, 0.1), template("large", 8, 0.35)
CARD, PLUG = template("card", 4, 1, devices={GPU: 1}), template("plug", 2, 0.2, "b", devices={DONGLE: 2})
SHELF = [SMALL, LARGE, CARD, PLUG]


def ours(name, kind=SMALL, age=3600, **more):
    return CloudNode(name, "cloud", kind, age, **more)


def plan(pods=(), nodes=(), machines=(), capacity=SHELF, headroom=None, cluster=None, **policy):
    nodes = [node(each, "2", "8Gi") if isinstance(each, str) else each for each in nodes]
    found = Cluster(
        {each.name: each for each in map(read_node, nodes)}, read_pods(pods), machines=machines, **(cluster or {})
    )
    return Plan(found, capacity, Policy(read_headroom(headroom), **policy))


def bought(made):
    return dict(Counter(each.instance_type for each, _ in made.up.bought))


def going(made):
    return sorted(each.name for each in made.down)


def kept(made):
    return {name: why.code for name, why in made.kept.items()}


def test_room_on_nodes_is_used_first_unless_they_are_cordoned_or_not_ready():
    pods = [pod("old", "1500m", on="full"), *(pod(f"new-{index}", "1") for index in range(3))]
    made = plan(pods, ["full", "empty", node("shut", cordoned=True), node("down", ready=False)])
    assert {made.hosts[index].name: len(share.pods) for index, share in made.up.placed.items()} == {"empty": 2}
    assert bought(made) == {"small": 1}


def test_a_pod_that_has_preempted_others_or_is_a_daemon_sets_buys_nothing():
    waiting = pod("urgent", "2") | {"status": {"nominatedNodeName": "one"}}
    made = plan([waiting, pod("agent", "1", owner="DaemonSet")], ["one"], [ours("one")])
    assert not bought(made) and kept(made) == {"one": "needed"}


def test_daemon_sets_take_their_share_of_the_new_nodes_that_they_would_run_on():
    everywhere, only_b = shape_of(pod("logs", "500m")), shape_of(pod("b", "7", nodeSelector={ZONE: "b"}))
    needs_a_card = shape_of(pod("probe", "7", asks={GPU: 1}))
    daemons = {"daemons": {"1": everywhere, "2": only_b, "3": needs_a_card}}
    assert bought(plan([pod("a", "1500m")], cluster=daemons)) == {"small": 1}
    assert bought(plan([pod("a", "1501m")], cluster=daemons)) == {"large": 1}
    assert bought(plan([pod("a", "1501m")], machines=[ours("new", age=5)], cluster=daemons)) == {"large": 1}


def test_pod_slots_are_counted():
    assert bought(plan([pod(f"p{index}", "0") for index in range(221)])) == {"small": 3}


@pytest.mark.parametrize(
    ("pending", "code", "said"),
    [
        (pod("p", asks={"example.com/other": 1}), "no_definition", "example.com/other, for which the cluster has no"),
        (pod("p", asks={"example.com/unmapped": 1}), "no_type", "gives it to no type in the catalog"),
        (pod("p", asks={"nvidia.com/mig-1g.10gb": 1}), "no_type", "no type in the catalog would have"),
        (
            pod("p", "9"),
            "too_large",
            "It asks for 9 of cpu, and the most that a node it may run on would have free is 8",
        ),
        (pod("p", "1e200"), "too_large", "of cpu"),
        (pod("p", asks={GPU: 1, DONGLE: 1}), "too_large", "has all of this at once"),
        (pod("p", nodeSelector={ZONE: "z"}), "selector", f"No new node would meet {ZONE}=z"),
        (pod("p", nodeSelector={HOSTNAME: "gone"}), "selector", f"{HOSTNAME}=gone"),
        (pod("p", nodeSelector={ZONE: "c"}), "taint", "does not tolerate team=a:NoSchedule"),
        (pod("p", nodeSelector={ZONE: "d"}), "unpriced", "No price."),
        (pod("p", schedulingGates=[{"name": "a"}]), "gated", "scheduling gates"),
        (pod("p", schedulerName="volcano"), "other_scheduler", "volcano"),
        (pod("p", resourceClaims=[{"name": "a"}]), "not_modelled", "resource claims"),
        (pod("p", affinity={"podAffinity": {REQUIRED: [{"topologyKey": HOSTNAME}]}}), "not_modelled", "pod affinity"),
    ],
)
def test_a_pod_that_nothing_can_host_gets_its_reason(pending, code, said):
    tainted = template("tainted", 2, 1, "c", taints=(Taint("team", "a", "NoSchedule"),))
    capacity = [*SHELF, tainted, template("odd", 2, 0, "d", barred=Why("unpriced", "No price."))]
    made = plan([pending, pod("fine")], capacity=capacity, cluster={"defined": {"example.com/unmapped"}})
    ((which, why),) = made.up.unschedulable
    assert (which.name, why.code) == ("p", code) and said in why.reason
    assert bought(made) == {"small": 1}


def test_limits_count_the_cloud_nodes_that_there_are_and_are_named_as_the_reason():
    pods = [pod("old", "2", on="one"), pod("low", "2"), pod("high", "2", priority=5)]
    made = plan(pods, ["one"], [ours("one"), ours("never-joined")], limits=Limits(9, 6, 9), headroom="cpu=1")
    assert [each.name for _, share in made.up.bought for each in share.pods] == ["high"]
    ((low, why),) = made.up.unschedulable
    assert (low.name, why.code) == ("low", "limit") and "would pass max_vcpus." in why.reason
    assert made.up.missing == {why: 1}


def test_replicas_that_avoid_each_other_get_a_node_each():
    pods = [pod("web-0", on="one", **apart("web")), *(pod(f"web-{n}", **apart("web")) for n in (1, 2))]
    made = plan([*pods, pod("elsewhere", namespace="other", **apart("web"))], ["one"])
    assert bought(made) == {"small": 2} and not any(each.not_modelled for each in made.pending)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}, ("topology spread",)),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]}, ()),
        ({"volumes": [{"name": "a", "persistentVolumeClaim": {}}]}, ("volume topology",)),
        ({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": ZONE}]}}}, ("pod affinity",)),
        (apart("web", ZONE), ("pod anti-affinity",)),
        ({"labels": {"app": "shunned"}}, ("pod anti-affinity",)),
    ],
)
def test_what_is_not_modelled_is_named_and_bought_for_only_once(fields, named):
    pods = [pod("p", "1", **fields), pod("shy", "2", on="full", affinity=apart("shunned")["affinity"])]
    first = plan(pods, ["full"])
    assert first.pending[0].not_modelled == named and bought(first) == {"small": 1}
    again = plan(pods, ["full", "new"], [ours("new")])
    assert not bought(again) and kept(again) == {"new": "needed"}


@pytest.mark.parametrize(
    ("found", "age", "state", "buys"),
    [
        (None, 60, "joining", False),
        (
            node("new", ready=False, taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]),
            60,
            "joining",
            False,
        ),
        (node("new"), 60, "joining", False),
        (node("new", resources={GPU: 1}), 60, "joined", False),
        (node("new", resources={"nvidia.com/mig-1g.10gb": 7}), 60, "joined", True),
        (None, 3600, "failed", True),
        (node("new"), 3600, "failed", True),
        (node("new", resources={GPU: 0}), 3600, "joined", True),
        (node("new", resources={GPU: 1}, ready=False), 3600, "lost", True),
    ],
)
def test_a_machine_is_room_while_it_joins_but_not_for_ever(found, age, state, buys):
    made = plan([pod("p", asks={GPU: 1})], [found] if found else [], [ours("new", CARD, age)])
    assert (made.states["new"].state, bool(bought(made))) == (state, buys)


def test_a_node_that_runs_pods_has_not_failed_whatever_it_lacks():
    assert plan([pod("p", on="new")], ["new"], [ours("new", CARD)]).states["new"].state == "joined"


def test_manual_headroom_is_bought_once_and_then_keeps_its_node():
    units = f"units=3, {DONGLE}=1"
    assert bought(plan(headroom=units)) == {"plug": 2}
    names = ("a", "b", "c")
    made = plan([], [node(n, resources={DONGLE: 2}) for n in names], [ours(n, PLUG) for n in names], headroom=units)
    assert not bought(made) and len(going(made)) == 1 and list(kept(made).values()) == ["headroom"] * 2


def test_automatic_headroom_is_shaped_like_the_workload_whether_that_runs_or_waits():
    def units(on):
        pods = [pod(f"web-{index}", "500m", on=on) for index in range(20)]
        pods += [pod("plugged", "1", asks={DONGLE: 2}, on=on), pod("agent", "5", on=on, owner="DaemonSet")]
        made = plan([*pods, pod("hopeless", "99")], [node("big")], headroom="10%")
        return {shape.requests: count for shape, count in made.headroom.items()}

    expected = {(("cpu", 500), ("pods", 1)): 2, (("cpu", 100), (DONGLE, 1), ("pods", 1)): 1}
    assert units("big") == units(None) == expected


def budget(allowed, name="web", selector=None, observed=1):
    status = {"disruptionsAllowed": allowed, "observedGeneration": observed}
    spec = {"selector": {"matchLabels": {"app": "web"}} if selector is None else selector}
    return {"metadata": {"namespace": "default", "name": name, "generation": 1}, "spec": spec, "status": status}


@pytest.mark.parametrize(
    ("occupant", "machine", "code"),
    [
        ({}, {}, None),
        ({"owner": "DaemonSet", "cpu": "2", "volumes": [{"name": "a", "hostPath": {}}]}, {}, None),
        ({"volumes": [{"emptyDir": {"medium": "Memory"}}]}, {}, None),
        ({}, {"age": 599}, "too_young"),
        ({}, {"is_server": True}, "server"),
        ({}, {"removable": False}, "not_removable"),
        ({"owner": None}, {}, "no_controller"),
        ({"volumes": [{"emptyDir": {}}]}, {}, "local_data"),
        ({"volumes": [{"name": "a", "hostPath": {}}]}, {}, "local_data"),
        ({"volumes": [{"persistentVolumeClaim": {}}]}, {}, "not_modelled"),
        ({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, {}, "do_not_evict"),
        ({"owner": "Job"}, {}, "running_work"),
        ({"asks": {GPU: 1}}, {}, "running_work"),
        ({"asks": {"xilinx.com/fpga-u250": 1}}, {}, "running_work"),
        ({"owner": "Job", "volumes": [{"emptyDir": {}}], **SPREAD, **SAFE}, {}, None),
        (SPREAD, {}, "not_modelled"),
        ({"namespace": "kube-system", "volumes": [{"emptyDir": {}}], **SPREAD}, {}, None),
        ({"namespace": "kube-system", "volumes": [{"persistentVolumeClaim": {}}]}, {}, "not_modelled"),
        ({"namespace": "kube-system", "cpu": "1001m"}, {}, "no_room"),
        ({"cpu": "1001m"}, {}, "no_room"),
        ({"asks": {DONGLE: 1}}, {}, "no_room"),
        ({"nodeSelector": {HOSTNAME: "ours"}}, {}, "no_room"),
    ],
)
def test_a_cloud_node_goes_or_says_why_it_stays(occupant, machine, code):
    pods = [pod("p", **occupant, on="ours"), pod("q", "1", on="theirs")]
    made = plan(pods, ["ours", "theirs"], [ours("ours", **machine)])
    assert (going(made), kept(made)) == (([], {"ours": code}) if code else (["ours"], {}))


@pytest.mark.parametrize(
    ("budgets", "gone"),
    [
        ([budget(2)], 2),
        ([budget(1)], 1),
        ([budget(2, observed=0)], 0),
        ([budget(2), budget(2, "all", {})], 0),
        ([budget(0, selector={"matchLabels": {"app": "db"}}), budget(0) | {"spec": {}}], 2),
    ],
)
def test_all_the_removals_together_keep_within_the_disruption_budgets(budgets, gone):
    pods = [pod(f"web-{name}", on=name, labels={"app": "web"}) for name in "ab"]
    made = plan(pods, ["a", "b", "theirs"], [ours("a"), ours("b")], cluster={"budgets": read_budgets(budgets)})
    assert list(kept(made).values()) == ["disruption_budget"] * (2 - gone)


@pytest.mark.parametrize(("granted", "gone"), [(0, 3), (2000, 2), (2001, 1), (9000, 1)])
def test_granted_capacity_stays_and_a_node_that_has_vanished_gives_none(granted, gone):
    offers = {name: {"cpu": 2000} for name in ("a", "b", "outside", "vanished")}
    ledger = Ledger(pool=dict.fromkeys(("a", "b", "vanished"), offers["a"]), envelopes={"vision": {"cpu": granted}})
    names = ("a", "b", "outside")
    made = plan([], names, list(map(ours, names)), cluster={"ledger": ledger, "offers": offers})
    assert "outside" in going(made) and list(kept(made).values()) == ["granted"] * (3 - gone)


def test_a_plan_that_buys_removes_nothing_and_pods_never_move_to_a_node_that_is_not_there_yet():
    assert kept(plan([pod("p", "8")], ["a"], [ours("a")])) == {"a": "scaling_up"}
    assert kept(plan([pod("p", on="a")], ["a"], [ours("a"), ours("b", age=5)])) == {"a": "no_room", "b": "joining"}


def test_a_foreign_architecture_is_bought_only_for_pods_that_select_it():
    arm = replace(template("arm", 16, 0.01), labels={ARCH: "arm64"}, foreign=True)
    either = {"matchExpressions": [{"key": ARCH, "operator": "In", "values": ["amd64", "arm64"]}]}
    anywhere = {"matchExpressions": [{"key": ARCH, "operator": "Exists"}]}

    def kinds(**fields):
        return list(bought(plan([pod("p", **fields)], capacity=[replace(SMALL, labels={ARCH: "amd64"}), arm])))

    assert kinds() == ["small"] and kinds(nodeSelector={ARCH: "arm64"}) == ["arm"]
    for terms, expected in (([either], ["arm"]), ([either, anywhere], ["small"])):
        assert kinds(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}) == expected
    ((_, why),) = plan([pod("p", "9")], capacity=[*SHELF, arm]).up.unschedulable
    assert why.code == "no_type" and f"select {ARCH}=arm64, or add that to architectures" in why.reason


def test_a_node_with_no_price_is_not_free():
    given = [pod("p", "8")], ["old"], [ours("old", replace(SMALL, price=0), priced=False)]
    ((_, why),) = plan(*given, limits=Limits(hourly_cost=9)).up.unschedulable
    assert why.code == "limit" and "old, a small, has no price" in why.reason
    assert bought(plan(*given, limits=Limits(nodes=2))) == {"large": 1}


def test_a_volume_keeps_the_last_node_that_can_have_it_and_a_hold_keeps_any():
    volumes = [LocalVolume("ml/own", frozenset("a")), LocalVolume("ml/mirrored", frozenset("bc"))]
    given = [], [*"abc", node("d", cordoned=True, annotations=UPGRADING)], list(map(ours, "abcd"))
    assert kept(plan(*given, cluster={"volumes": volumes})) == {"a": "local_data", "c": "local_data", "d": "held"}
    assert kept(plan(*given, cluster={"volumes": None})) == dict.fromkeys("abc", "volumes_unknown") | {"d": "held"}


@pytest.mark.parametrize(
    ("minutes", "others_down", "more", "said"),
    [
        (21, 1, {}, None),
        (19, 0, {}, "goes once it has been so for 20 minutes"),
        (21, 2, {}, "3 of 4 nodes are not Ready"),
        (21, 0, {"volumes": [LocalVolume("ml/data", frozenset(["dead"]))]}, "the volume of ml/data"),
        (21, 0, {"volumes": None}, "may not list persistentvolumes"),
        (21, 0, {"annotations": UPGRADING}, "held by upgrade"),
        (21, 0, {"scale_down": False}, "scale_down is off"),
    ],
)
def test_a_node_that_is_not_ready_for_long_goes_unless_something_keeps_it(minutes, others_down, more, said):
    dead = node("dead", ready=False, annotations=more.get("annotations", {}))
    since = time.gmtime(time.time() - minutes * 60)
    dead["status"]["conditions"][-1]["lastTransitionTime"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", since)
    others = [node(f"n{index}", ready=index >= others_down) for index in range(3)]
    options = {"cluster": {"volumes": more.get("volumes", ())}, "scale_down": more.get("scale_down", True)}
    made = plan([], [dead, *others], [ours("dead")], **options)
    assert made.broken == (set() if said else {"dead"}) and (said or "Ready is False") in made.kept["dead"].reason


def test_a_cordoned_node_goes_first_and_then_the_dearer():
    machines = [ours("cheap"), ours("dear", replace(SMALL, price=3))]
    pods = [pod(f"on-{each.name}", "1", on=each.name) for each in machines]
    assert going(plan(pods, ["cheap", "dear"], machines)) == ["dear"]
    assert going(plan(pods, [node("cheap", "2", cordoned=True), "dear"], machines)) == ["cheap"]


@settings(max_examples=50)
@given(st.lists(st.lists(st.integers(1, 6), max_size=3), min_size=1, max_size=5), st.integers(0, 6))
def test_what_stays_can_hold_all_pods_and_the_headroom(loads, spare):
    def can_hold(sizes, rooms):
        tries = ([*rooms[:at], room - sizes[0], *rooms[at + 1 :]] for at, room in enumerate(rooms) if sizes)
        return not sizes or any(can_hold(sizes[1:], each) for each in tries if min(each) >= 0)

    names = [f"n{index}" for index in range(len(loads))]
    on = dict(zip(names, loads, strict=True))
    pods = [pod(f"{name}-{at}", str(cpu), on=name) for name in names for at, cpu in enumerate(on[name])]
    made = plan(pods, [node(name, "18") for name in names], list(map(ours, names)), headroom=spare and f"cpu={spare}")
    moved = [cpu for name in going(made) for cpu in on[name]] + [spare] * bool(spare)
    assert sorted([*going(made), *kept(made)]) == names
    assert bought(made) or can_hold(sorted(moved, reverse=True), [18 - sum(on[name]) for name in kept(made)])
