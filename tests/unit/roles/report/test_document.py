"""The tables, and what needs attention."""

import json
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused, Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Quota
from ansible_collections.accelfleet.core.plugins.module_utils._mig.journal import JOURNAL
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.facts import Gap, Live, Providers
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.rule import SEVERITIES
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.usage import LIVE_PARTS
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.grants.comparison import Comparison
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lab.dcgm_exporter import Card, Holder, Slice
from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node, node
from tests.unit.roles.report.fleets import registry
from tests.unit.telemetry.test_gpus import ANN, BOB, bound

from .fleets import (
    INTERNET,
    WHOLE_CARDS,
    addon,
    at,
    at_work,
    busy_cluster,
    cluster,
    device,
    judged,
    just_read,
    large_cluster,
    machine,
    measured,
    plan,
    pod,
    pool,
    profile,
    report_of,
    surveyed,
    with_grants,
    workloads,
)

ONE = gpu_node("a", cards=2)
SHARED = gpu_node("a", cards=1, replicas=4)
STATE, CONFIG = "nvidia.com/mig.config.state", "nvidia.com/mig.config"
PAUSED = {f"{GPU}.deploy.device-plugin": "paused-for-mig-change"}
HELD = {JOURNAL: json.dumps({"plan": "plan-1", "product": A100, "count": 2, "was_cordoned": False})}
U250 = {"accelfleet.io/fpga": "true", "fpga.accelfleet.io/xilinx-u250.count": 2}
SHELL = "amd.com/xilinx_u250_gen3x16_xdma_shell_4_1-0"


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def live_node(manifest, **facts):
    return cluster(manifest, live=Live(mig=surveyed(manifest)), **facts)


NO_POLICIES = {"accelfleet.io/network-policy": "unenforced"}
HOURS = [{"tenant": "t", "project": name, "flavor": A100, "cost": None} for name in "pq"]
LOSSY = {"since": at(days=-28), "until": at(), "uncovered_hours": 0, "unwatched_hours": 0.5, "usage": HOURS}


def under(condition):
    manifest = node("a")
    manifest["status"]["conditions"].append({"type": condition, "status": "True"})
    return manifest


def running(version, name="a"):
    manifest = node(name)
    manifest["status"]["nodeInfo"]["kubeletVersion"] = version
    return manifest


def verified(*failed):
    outcome = {"time": at(), "version": "v1.34.3", "failed": failed, "warned": [], "untried": []}
    manifest = running("v1.34.3")
    manifest["metadata"]["annotations"] = {"accelfleet.io/verified": json.dumps(outcome)}
    return manifest


SERVER = {"node-role.kubernetes.io/control-plane": "true"}
HOLD = {"accelfleet.io/hold": json.dumps({"holder": "upgrade", "reason": "to v1.35", "was_cordoned": False})}
CRASHING = {"namespace": "kube-system", "pod": "dns", "node": "a", "problem": "it crashes"}


def held(*pods, **options):
    one = {WHOLE_CARDS: 1}
    ledger = Ledger(pool(ONE), envelopes={"t": one}, quotas={"p": Quota("t", one, enforced=True)})
    return cluster(ONE, ledger=ledger, live=with_grants(Live(), [ONE], ledger, *pods, **options))


CASES = {
    "cluster_refused": (cluster(live=Live(failure=Refused("401"))), "", "401"),
    "cluster_down": (cluster(view={"status": "Disconnected", "message": "no route"}), "", "no route"),
    "token_expired": (cluster(view={"token_expires": at(days=-1)}), "", "expired at 2026-02-28"),
    "server_not_ready": (cluster(gpu_node("a", ready=False, labels=SERVER)), "a", "not ready"),
    "node_not_ready": (cluster(node("a", ready=False)), "a", "not ready"),
    "node_pressure": (cluster(under("DiskPressure")), "a", "DiskPressure"),
    "addon_down": (cluster(live=Live(addons=[addon(ready=False, problem="0 of 1")])), "app", "0 of 1. Mend it."),
    "shortfall": (cluster(ONE, ledger=Ledger(pool(ONE), envelopes={"t": {WHOLE_CARDS: 3}})), A100, "3 granted, 2 in"),
    "mig_failed": (cluster(gpu_node("a", labels={STATE: "failed", CONFIG: "all-1g"})), "a", "not apply all-1g"),
    "node_lost": (cluster(gpu_node("a", cards=1), ledger=Ledger(pool(ONE))), "a", f"lost {A100} 1"),
    "gpu_node_not_ready": (cluster(gpu_node("a", ready=False, resources={GPU: (0, 8)})), "a", f"8 x {A100}"),
    "gpu_broken": (
        cluster(ONE, live=Live(health=judged([ONE], a=[Card(slices=[Slice(1, 9728)] * 2, xid=79), Card()]))),
        *("a", "card 0: XID 79: it fell off the bus. Reboot the node."),
    ),
    "no_master_key": (cluster(live=Live(gaps=[Gap(LIVE_PARTS, "wrong_master_key", "Not it.")])), "", "Not it."),
    "cluster_unread": (cluster(live=Live(gaps=[Gap(LIVE_PARTS, "not_found", "No SSH key.")])), "", "No SSH key."),
    "part_unread": (cluster(live=Live(gaps=[Gap("add-ons", "no_permission", "It may not.")])), "", "add-ons: It may"),
    "node_held": (cluster(node("a", annotations=HOLD, cordoned=True)), "a", "held by upgrade (to v1.35). Let upgrade"),
    "node_cordoned": (cluster(node("a", cordoned=True)), "a", "no run of ours holds it"),
    "verify_failed": (cluster(verified("dns", "cuda")), "a", "failed at dns, cuda"),
    "gpu_degraded": (
        cluster(ONE, live=Live(health=judged([ONE], a=[Card(), Card(signs={"remap_pending": 1})]))),
        *("a", "card 1: Bad memory"),
    ),
    "gpu_health_unknown": (cluster(ONE, live=Live(health=judged([ONE]))), "a", "No exporter runs on it"),
    "system_pod_failing": (cluster(live=Live(failing_pods=[CRASHING])), "kube-system/dns", "it crashes"),
    "addon_unfinished": (cluster(live=Live(addons=[addon("rolled_back", problem="taken back")])), "app", "taken back"),
    "no_backup": (just_read(live=Live(backed_up=at(days=-9)), archived="20260221T120000Z"), "", "is 8 days old"),
    "version_drift": (cluster(running("v1.34.3+k3s1"), running("v1.34.3+k3s2", "b")), "a", "and others v1.34.3+k3s2"),
    "advertises_nothing": (cluster(gpu_node("a", resources={GPU: (0, 8)})), "a", A100),
    "devices_missing": (cluster(gpu_node("a", resources={GPU: (6, 7)})), "a", "2 cannot be allocated, of 8 x"),
    "fpga_unadvertised": (cluster(node("a", labels=U250)), "a", "2 x xilinx u250"),
    "isolation_void": (
        cluster(
            gpu_node("a", labels=NO_POLICIES), gpu_node("b"), ledger=Ledger(quotas={"p": Quota("t", {}, isolate=True)})
        ),
        *("a", "NetworkPolicy has no effect"),
    ),
    "mig_unfinished": (live_node(gpu_node("a", cards=2, annotations=HELD)), "a", "cordoned"),
    "mig_changing": (
        live_node(gpu_node("a", labels={STATE: "pending", CONFIG: "x", **PAUSED})),
        "a",
        "applying, for x",
    ),
    "operands_paused": (live_node(gpu_node("a", labels=PAUSED)), "a", "device-plugin"),
    "mig_drifted": (live_node(mig_mixed_node("a", labels={CONFIG: None})), "a", "names no configuration"),
    "token_expiring": (cluster(view={"token_expires": at(days=13)}), "", "expires at 2026-03-14"),
    "pod_pending": (
        cluster(live=Live(workloads=workloads({"pod": "p", "status": "Pending", "message": "No room."}))),
        *("vision/p", "No room."),
    ),
    "quota_full": (
        at_work([], [pod("ml/a", "a", resource=None), pod("ml/b", resource=None)], limits={"ml": {"pods": 2}}),
        *("ml", "pods: 1 held and 1 waiting, of 2"),
    ),
    "pod_failing": (
        cluster(live=Live(workloads=workloads({"pod": "p", "reason": "CrashLoopBackOff"}))),
        *("vision/p", "CrashLoopBackOff"),
    ),
    "grant_broken": (held(("p", "a"), ("p", "a")), "p/p", f"makes it 2 x {A100}, of 1 that it may hold"),
    "gpu_outside_projects": (held(("other", "a")), "other/p", f"holds 1 x {A100} of the pool"),
    "project_unsynced": (
        cluster(ledger=Ledger(envelopes={"t": {}}, quotas={"p": Quota("t", {"cpu": 0, "memory": 0})}, unsynced=["p"])),
        *("p", "tenant t"),
    ),
    "enforcement_drifted": (
        held(comparison=Comparison([{"project": None, "object": "Node/a", "problem": "changed"}])),
        *("", "Node/a is changed"),
    ),
    "project_not_enforced": (
        cluster(ledger=Ledger(envelopes={"t": {}}, quotas={"p": Quota("t", enforced=False)})),
        *("p", "tenant t"),
    ),
    "hours_incomplete": (cluster(months=[LOSSY]), "2026-02", "missed in 0.5 hours"),
    "pull_secret_outdated": (
        cluster(registry=registry({"namespace": "ml", "state": "not_ours"})),
        *("ml", "not ours"),
    ),
    "pull_secret_no_namespace": (
        cluster(registry=registry({"namespace": "ml", "state": "no_namespace"})),
        *("ml", "is missing"),
    ),
    "exporter_silent": (cluster(ONE, live=Live(measured([ONE], a="timeout"))), "a", "gpu-operator/dcgm-a: No answer."),
    "gpu_unattributed": (
        cluster(ONE, live=Live(measured([ONE], [bound({GPU: 1}, node="a")], a=[Card()] * 2))),
        *("a", f"ask for 1 {GPU}"),
    ),
    "internet_disagrees": (cluster(internet=INTERNET | {"disagreement": "It got out."}), "", "It got out."),
    "gpu_idle": (cluster(ONE, live=Live(measured([ONE], a=[Card(pods=[Holder("ml", "nb")])]))), "a", "held by ml/nb"),
    "gpu_undivided": (
        cluster(live=Live(measured([SHARED], [bound({GPU: 1}, BOB, "a")], a=[Card(utilization=50, pods=[ANN])]))),
        *("a", "pods of speech share"),
    ),
    "exporters_several": (
        cluster(live=Live(measured([ONE], a=[Card()]) | {"nodes_with_several_exporters": ["a"]})),
        *("a", "More than one"),
    ),
    "enforcement_limited": (held(comparison=Comparison([], caveats=["It cannot steer."])), "", "It cannot steer."),
    "project_other_access": (held(comparison=Comparison([], other_bindings={"p": ["x (edit for y)"]})), "p", "for y"),
    "plan_stale": (live_node(ONE, ledger=Ledger(plans={"a": plan("whole", "3g.40gb=2")})), "a", "plan-1"),
    "repartitioning_on": (cluster(view={"allow_repartitioning": True}), "", "is on"),
    "internet_not_started": (
        cluster(internet=INTERNET | {"not_started": {"at": at(), "reason": "Full."}}),
        "",
        "Full.",
    ),
    "discovery_stale": (cluster(view={"last_discovered": at(minutes=-61)}), "", "2026-03-01T10:59"),
    "part_missing": (cluster(ONE, live=Live(measured([ONE]))), "", "telemetry: No DCGM exporter runs."),
}


@pytest.mark.parametrize("kind", CASES)
def test_each_trouble_is_one_item_that_leads_to_its_rows(kind):
    facts, subject, detail = CASES[kind]
    report = report_of(facts)
    [item] = report["attention"]
    [example] = item["examples"]
    assert (item["kind"], item["count"], example["subject"]) == (kind, 1, subject)
    assert detail in example["detail"]
    [case] = report["cases"]
    assert case.items() >= {"kind": kind, **example}.items()
    assert {report[item["table"]][place]["attention"][0] for place in case["rows"]} == {kind}


def test_machines_are_summed_by_currency_and_flagged_if_nothing_looks_after_them():
    machines = [
        machine("fine"),
        machine("new", launched=at(minutes=1), hourly_cost=None),
        machine("down", currency="EUR"),
        machine("absent"),
        machine("stale", cluster="edge", as_of=at(days=-1)),
        machine("stray", cluster=None, code="unclaimed", launched=None, as_of=None),
    ]
    report = report_of(cluster(node("fine"), node("down", ready=False)), machines=machines)
    assert columns(report["machines"], "status", "attention") == [
        ("Ready", []),
        (None, []),
        ("Not ready", ["machine_not_working"]),
        ("No Node", ["machine_not_working"]),
        (None, ["machine_unattended"]),
        (None, ["machine_unclaimed"]),
    ]
    expected = {"machines": 6, "machines_unpriced": 1, "hourly_cost": {"USD": 3.2192, "EUR": 0.8048}}
    assert report["summary"].items() >= expected.items()


@pytest.mark.parametrize(
    "facts",
    [
        cluster(gpu_node("a", labels=NO_POLICIES), ledger=Ledger(quotas={"p": Quota("t", {}, isolate=False)})),
        live_node(ONE, ledger=Ledger(pool(ONE), envelopes={"t": {WHOLE_CARDS: 2, "storage": 5}})),
        cluster(view={"token_expires": at(days=15), "last_discovered": at(minutes=-59)}),
        cluster(verified()),
        just_read(node("a"), is_onboarded=True, live=Live(backed_up=at(days=-6), addons=[addon(ready=None)])),
        just_read(node("a"), live=Live(backed_up="not a time"), view={"status": "Disconnected"}),
        cluster(ONE, live=Live(health=judged([ONE], a=[Card(xid=13), Card()]))),
        cluster(node("own", labels={"accelfleet.io/fpga": "true", "fpga.accelfleet.io/xilinx-custom-7021.count": 1})),
        cluster(live=Live(workloads=workloads({"pod": "p", "reason": "ContainerCreating"}))),
        cluster(gpu_node("a", resources={GPU: 0}, labels={f"{GPU}.deploy.dra-driver": "true"})),
        cluster(live=Live(gaps=[Gap("telemetry", "not_asked", "")])),
    ],
)
def test_what_is_as_it_should_be_needs_no_attention(facts):
    assert report_of(facts)["attention"] == []


@settings(max_examples=25)
@given(st.lists(st.sampled_from(list(CASES)), max_size=12))
def test_items_are_ranked_and_count_every_cluster(kinds):
    fleet = [replace(it := CASES[kind][0], cluster=it.cluster | {"name": f"c{n}"}) for n, kind in enumerate(kinds)]
    items = report_of(*fleet)["attention"]
    assert columns(items, "kind", "count") == [(kind, kinds.count(kind)) for kind in CASES if kind in kinds]
    assert items == sorted(items, key=lambda item: SEVERITIES.index(item["severity"]))


def test_thousands_of_one_kind_are_one_item_and_hide_no_other_cluster():
    [item] = report_of(large_cluster(2000, cards=1), cluster(gpu_node("z", ready=False), name="edge"))["attention"]
    assert (item["count"], item["clusters"]) == (1001, {"prod": 1000, "edge": 1})
    assert [each["subject"] for each in item["examples"]] == ["node-1", "node-3", "node-5", "z"]


def test_a_k3s_cluster_is_behind_only_another_k3s_cluster():
    versions = {"old": "v1.33.7+k3s3", "new": "v1.34.3+k3s1", "eks": "v1.35.0-eks-1"}
    [item] = report_of(*(just_read(running(version), name=name) for name, version in versions.items()))["attention"]
    assert (item["kind"], item["clusters"]) == ("version_behind", {"old": 1})


def test_a_cluster_and_its_nodes_open_with_what_discovery_found():
    view = {"kubernetes_version": "v1.33.1", "infrastructure": "AWS", "apps_domain": "apps.example"}
    report = report_of(cluster(ONE, view=view))
    assert columns(report["clusters"], *view) == [tuple(view.values())]
    hardware = ("allocatable_cpu_millis", "allocatable_memory_bytes", "pod_capacity", "pci_device_id")
    assert columns(report["nodes"], *hardware) == [(64_000, 512 << 30, 110, "20b2")]


def test_sites_and_profiles_have_their_readiness():
    in_files = node("x", labels={"accelfleet.io/site": "mill", "topology.kubernetes.io/region": "south"})
    fleet = [just_read(node("gw"), node("w", ready=False), in_files), cluster(node("far"), name="dock")]
    devices = [device("gw", "prod", type="gateway"), device("w", "prod"), device("new", "prod")]
    devices += [device("far", "dock"), device("box", "shed")]
    halves = {"images_ready": False, "instance_types_ready": True}
    profiles = [profile("prod"), profile("aws", ready=False, reason="It has no image.", **halves)]
    profiles += [profile("off", ready=False, enabled=False, reason="It is disabled.")]
    report = report_of(*fleet, providers=Providers(profiles, devices))
    assert columns(report["sites"], "site", "region", "gateways", "devices", "nodes_ready", "ready", "reason") == [
        ("dock", None, [], 1, None, None, "Its cluster was not read."),
        ("mill", "south", [], None, 1, True, ""),
        ("prod", "north", ["gw"], 3, 1, False, "Not ready: w. Not onboarded: new."),
        ("shed", None, [], 1, None, None, "Its cluster is not registered. Run the onboard playbook."),
    ]
    assert columns(report["providers"], "ready", *halves, "attention") == [
        (True, None, None, []),
        (False, False, True, ["provider_not_ready"]),
        (False, None, None, []),
    ]


def test_cards_are_as_carved_now_and_as_planned():
    cards = report_of(busy_cluster())["cards"]
    assert columns(cards, "node", "card", "slots", "now", "planned") == [
        ("whole", 0, 8, "whole", None),
        ("whole", 1, 8, "whole", "2 x 3g.40gb"),
        ("carved", 0, 8, "2 x 1g.10gb, 1 x 3g.40gb", None),
        ("silent", 0, 8, "whole", None),
    ]
    assert columns(cards[1]["placements_planned"], "start", "size") == [(0, 4), (4, 4)]


def test_a_cluster_that_is_down_shows_what_is_stored_and_nothing_as_0():
    report = report_of(replace(busy_cluster(), live=Live(failure=Unreachable("No route."))))
    assert columns(report["clusters"], "status", "nodes", "gpus", "power_watts") == [("Disconnected", 4, None, None)]
    assert columns(report["cards"], "now", "planned")[1:3] == [("whole", "2 x 3g.40gb"), (None, None)]
    assert columns(report["gaps"], "part", "reason") == [("cluster", "unreachable")]
    assert (len(report["timeline"]), report["summary"]["utilization_percent"]) == (5, None)


def test_pool_against_envelopes_against_quotas():
    rows = {row["resource"]: row for row in report_of(busy_cluster())["capacity"]}
    picked = [rows[name] for name in (A100, "cpu", "storage", "xilinx.com/fpga-u250")]
    assert columns(picked, "pool", "envelopes", "quotas", "free", "short") == [
        (3, 3, 2, 0, 0),
        (256, 8.5, 0.5, 247.5, 0),
        (None, 1 << 40, 0, None, None),
        (2, 0, 0, 2, 0),
    ]


def test_a_pool_node_that_is_gone_keeps_a_row():
    [row] = report_of(cluster(ledger=Ledger(pool(ONE), plans={"a": plan("whole")})))["nodes"]
    assert (row["status"], row["gpu_cards"], row["attention"]) == ("Gone", None, ["node_lost", "plan_stale"])


def test_a_label_cannot_ask_for_a_million_cards():
    assert report_of(cluster(gpu_node("a", cards=1_000_000)))["cards"] == []


def test_fpgas_have_their_vendor_and_board():
    nodes = (node(name, labels=U250, resources={SHELL: count}) for name, count in (("all", 2), ("half", 1)))
    facts = cluster(*nodes, node("down", resources={"intel/pac_a10": (0, 1)}), node("old", resources={SHELL: 1}))
    del facts.nodes[-1]["fpga_boards"]
    assert columns(report_of(facts)["nodes"], "fpga_boards", "fpgas_unadvertised") == [
        (["2 x xilinx u250"], []),
        (["2 x xilinx u250"], ["1 x xilinx u250"]),
        (["intel pac_a10"], []),
        ([], []),
    ]


def test_a_broken_card_and_one_on_a_cordoned_node_are_not_free():
    nodes = gpu_node("a", resources={GPU: (7, 8)}), gpu_node("b", cards=1, cordoned=True)
    report = report_of(cluster(*nodes, live=Live(measured(nodes, a=[Card(xid=79), *[Card()] * 7], b=[Card()]))))
    assert [row["use"] for row in report["gpus"]] == ["broken", *["free"] * 7, "unavailable"]
    assert columns([report["summary"]], "cards", "cards_free", "cards_broken") == [(9, 7, 1)]


def test_a_jetson_is_named_as_not_measurable():
    jetson = node("orin", kernel="5.15-tegra", resources={GPU: 1})
    report = report_of(cluster(jetson, live=Live(measured([jetson]))))
    assert (columns(report["gaps"], "node", "reason"), report["attention"]) == ([("orin", "not_measurable")], [])
