"""Clusters for the report, made by the product's own readers from what the stand-ins give."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ansible_collections.accelfleet.core.plugins.module_utils._capacity.amounts import of_node, total
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.devices import Devices
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Plan, Quota
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.named_flavors import Price
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Place
from ansible_collections.accelfleet.core.plugins.module_utils._kube.addons import State
from ansible_collections.accelfleet.core.plugins.module_utils._kube.gpu_marks import marks_of
from ansible_collections.accelfleet.core.plugins.module_utils._kube.pod_requests import requests_of
from ansible_collections.accelfleet.core.plugins.module_utils._kube.tenancy import OURS
from ansible_collections.accelfleet.core.plugins.module_utils._mig.nodes import mig_node
from ansible_collections.accelfleet.core.plugins.module_utils._mig.survey import Operator, Survey
from ansible_collections.accelfleet.core.plugins.module_utils._node.gpu_faults.model import fault
from ansible_collections.accelfleet.core.plugins.module_utils._providers.devices.model import Device
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.asks import Asks
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.document import Report, build
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.facts import (
    Facts,
    Live,
    Machines,
    Providers,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.files import write_report
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.allocation import demand_of
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.dcgm import devices_in
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.exporters import Answer, Exporter
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.gpu_view import gpu_view
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.grants.comparison import not_compared
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.grants.live import live_grants
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.grants.tally import Tally
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.health.view import health_view
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.live_use import LiveUse
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.namespace_usage import Account, usage_row
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.pod_summary import summarize_pods
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.workloads import with_live_use

from tests.lab.dcgm_exporter import Card, Holder, Slice, render
from tests.lab.gpu_stack import gpu_pod
from tests.typed import checked
from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node, node

H100, L4 = "NVIDIA-H100-80GB-HBM3", "NVIDIA-L4"
NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
ASSETS = Path(__file__).parents[4] / "roles/report/files"
WHOLE_CARDS = f"gpus:{A100}"
INTERNET = {
    "declared": "connected",
    "measured": "never_checked",
    **dict.fromkeys(("checked_at", "saw", "not_started", "disagreement")),
}


def at(**offset):
    return (NOW + timedelta(**offset)).isoformat()


def cluster(*manifests, name="prod", view=None, **facts):
    nodes = [describe(each) for each in manifests]
    found = {"name": name, "status": "Connected", "last_discovered": at(), "nodes": len(nodes), **(view or {})}
    return Facts(found, **{"internet": INTERNET, "nodes": nodes, **facts})


def registry(*secrets):
    found = {"up_to_date": False, "live": True, "pull_secrets": [{"project": True, **each} for each in secrets]}
    return {"address": "registry.example.com/ml", "last_test": None, **found}


def pool(*manifests):
    return {each["name"]: of_node(each) for each in map(describe, manifests)}


def surveyed(*manifests):
    nodes = (mig_node(each, describe(each), {}, ()) for each in manifests)
    return Survey(Operator("policy", "gpu-operator", "layouts"), {each.name: each for each in nodes if each}, {})


def _answers(cards):
    """By node, its cards, or the reason why its exporter is silent."""
    return [
        Answer(exporter, (), found, "No answer.")
        if isinstance(found, str)
        else Answer(exporter, devices_in(render(name, found)))
        for name, found in cards.items()
        for exporter in [Exporter("gpu-operator", f"dcgm-{name}", name)]
    ]


def measured(manifests, pods=(), **cards):
    return gpu_view(_answers(cards), [describe(each) for each in manifests], 5, demand_of(pods))


def judged(manifests, **cards):
    return health_view(_answers(cards), [describe(each) | {"gpu_marks": marks_of(each)} for each in manifests])


def just_read(*manifests, live=None, **facts):
    return cluster(*manifests, live=replace(live or Live(), nodes=[*map(describe, manifests)]), **facts)


def addon(change="done", ready=True, problem=None):
    return State("app", "chart", "app", "1.0.0", change, ready, problem, problem and "Mend it.")


def profile(name, **fields):
    counts = {"devices": 0, "images": 0, "instance_types": 0, "discovered": None}
    counts |= {"images_ready": None, "instance_types_ready": None}
    place = {"platform": "baremetal", "region": "north", "zones": [{"name": "a"}], "enabled": True}
    return {"name": name, "ready": True, "reason": ""} | place | counts | fields


def device(name, site, **fields):
    return Device(Place("store"), name, site, **{"type": "worker"} | fields)


def with_grants(live, manifests, ledger, *pods, comparison=None):
    """Each pod is a namespace, and the node on which it holds a card."""
    tally = Tally(ledger, Devices("prod", [describe(each) for each in manifests], ledger.pool))
    for namespace, name in pods:
        raw = gpu_pod("p", namespace, GPU, 1, name)
        tally.note(raw | {"metadata": raw["metadata"] | {"uid": "1"}}, {GPU: 1})
    comparison = comparison or not_compared(ledger)
    telemetry = live.telemetry or measured(manifests)
    return replace(live, comparison=comparison, grants=live_grants(comparison, tally, telemetry))


def plan(*cards, basis="other"):
    return Plan("plan-1", 1, basis, A100, list(cards), {})


def workloads(*rows):
    usual = {"namespace": "vision", "node": None, "status": "Running", "claims": []}
    requests = [{"count": 1, "flavor": A100, "resource": "nvidia.com/gpu"}]
    return {"status": "ok", "workloads": [{**usual, "requests": requests, **row} for row in rows]}


def pod(name, node=None, count=1, resource=GPU, requests=None, **spec):
    """`name` is NAMESPACE/POD. Without a node it waits."""
    raw = gpu_pod(*reversed(name.split("/")), resource, count, node, **spec)
    raw["spec"]["containers"][0]["resources"]["requests"] = {
        **({resource: count} if resource else {}),
        **(requests or {}),
    }
    return raw | {"metadata": raw["metadata"] | {"uid": name}, "status": {"phase": "Running" if node else "Pending"}}


def at_work(manifests, pods, ledger=None, limits=None, cards=None, **facts):
    """A cluster that was just read. `limits` has each namespace's ResourceQuota, and `cards` each exporter's answer."""
    nodes, ledger, limits = [*map(describe, manifests)], ledger or Ledger(), limits or {}
    devices = Devices("prod", nodes, ledger.pool)
    tally, asks = Tally(ledger, devices), Asks(ledger, devices)
    summary = summarize_pods(pods, nodes, lambda *each: (tally.note(*each), asks.note(*each)))
    telemetry = measured(manifests, summary.workloads, **cards or {})

    def usage(name):
        quotas = [OURS] if name in ledger.quotas else ["limits"] if name in limits else []
        return usage_row(name, Account(quotas, limits.get(name, {})), summary.requests[name], LiveUse("ok"))

    names = sorted({*summary.requests, *limits, *ledger.quotas})
    live = Live(
        telemetry,
        {"status": "ok", "workloads": with_live_use(summary.workloads, telemetry)},
        {"status": "ok", "live_status": "ok", "namespaces": [*map(usage, names)]},
        surveyed(*manifests),
        nodes=nodes,
        asks=asks,
        grants=live_grants(not_compared(ledger), tally, telemetry),
    )
    return cluster(*manifests, ledger=ledger, live=live, **facts)


def campus():
    """The cluster `research`, with names that are parts of each other, and six nodes that are down."""
    manifests = [
        gpu_node("a100-1", cards=2),
        mig_mixed_node("a100-10", whole=0, slices={"1g.10gb": 14}, cards=2),
        *(gpu_node(f"h100-{n}", H100, 4) for n in (1, 2)),
        gpu_node("l4-1", L4, 2),
        *(gpu_node(f"broken-down-{n}", L4, 2, ready=False) for n in range(1, 7)),
        node("jetson-1", kernel="5.15-tegra", resources={GPU: 1}),
    ]
    slices, memory = f"{WHOLE_CARDS}/1g.10gb", 384 << 30
    quotas = {
        "training": Quota("language", {f"gpus:{H100}": 8, "cpu": 48_000, "memory": memory}, enforced=True),
        "detection": Quota("vision", {slices: 10, f"gpus:{L4}": 2, "cpu": 9000, "memory": 1 << 30}, enforced=True),
        "detection-dev": Quota("vision", {slices: 4}, enforced=True),
    }
    envelopes = {
        name: total(each.amounts for each in quotas.values() if each.tenant == name) for name in ("language", "vision")
    }
    plans = {"a100-1": plan("whole", "3g.40gb=2", basis=surveyed(manifests[0]).nodes["a100-1"].basis)}
    pods = [
        pod("training/pretrain-0", "h100-1", 3, requests={"memory": "64Gi"}),
        pod("training/finetune", "h100-2", 2),
        pod("training/pretrain-1", None, 3),
        pod("detection/feeds", "a100-10", 7, "nvidia.com/mig-1g.10gb"),
        pod("detection/transcode", "l4-1", 2),
        pod("detection-dev/try", "a100-10", 1, "nvidia.com/mig-1g.10gb"),
        pod("research/notebook", "a100-1"),
        pod("kube-system/coredns", "l4-1", resource=None),
    ]

    def held(model, name, count, of):
        return [Card(model, utilization=80, pods=[Holder(*name.split("/"))])] * count + [Card(model)] * (of - count)

    def carved(name, count):
        return Card(
            slices=[Slice(1, 9728, 100, 9, [Holder(*name.split("/"))])] * count + [Slice(1, 9728)] * (7 - count)
        )

    cards = {
        "a100-1": held(A100, "research/notebook", 1, 2),
        "a100-10": [carved("detection/feeds", 7), carved("detection-dev/try", 1)],
        "h100-1": held(H100, "training/pretrain-0", 3, 4),
        "h100-2": held(H100, "training/finetune", 2, 4),
        "l4-1": held(L4, "detection/transcode", 2, 2),
    }
    hours = [
        {"tenant": "language", "project": "training", "flavor": H100, "cost": 1200.5, "currency": "EUR"},
        {"tenant": "vision", "project": "detection", "flavor": L4, "cost": None, "currency": None, "device_hours": 9},
    ]
    return at_work(
        manifests,
        pods,
        Ledger(pool(*manifests), envelopes=envelopes, quotas=quotas, plans=plans),
        {"training": {"cpu": 48_000, "memory": memory}, "research": {GPU: 4}},
        cards,
        name="research",
        prices={H100: Price(3, "EUR"), A100: Price(1.75, "EUR")},
        months=[{"since": at(days=-28), "until": at(), "uncovered_hours": 0, "unwatched_hours": 0, "usage": hours}],
    )


def busy_cluster(name="prod"):
    """It has a row in every table."""
    manifests = [
        gpu_node("whole", cards=2),
        mig_mixed_node("carved", whole=0, slices={"3g.40gb": 1, "1g.10gb": 2}, cards=1),
        gpu_node("silent", cards=1, ready=False),
        node("fpga", resources={"xilinx.com/fpga-u250": 2}),
    ]
    survey = surveyed(*manifests)
    telemetry = measured(
        manifests,
        whole=[Card(utilization=90, pods=[Holder("vision", "train")]), Card(pods=[Holder("vision", "notebook")])],
        carved=[Card(slices=[Slice(3, 40_192, 40, 9, [Holder("vision", "serve")]), Slice(1, 9728), Slice(1, 9728)])],
        silent="timeout",
    )
    pods = workloads({"pod": "train", "node": "whole"}, {"pod": "next", "status": "Pending", "message": "No room."})
    namespaces = {
        "status": "ok",
        "live_status": "ok",
        "namespaces": [usage_row("vision", Account([OURS], {"cpu": 500}), Counter(cpu=250), LiveUse("ok"))],
    }
    ledger = Ledger(
        pool(*manifests),
        envelopes={"research": {WHOLE_CARDS: 3, "cpu": 8500, "storage": 1 << 40}},
        quotas={"vision": Quota("research", {WHOLE_CARDS: 2, "cpu": 500})},
        plans={"whole": plan("whole", "3g.40gb=2", basis=survey.nodes["whole"].basis)},
    )
    history = [
        {"time": at(minutes=minutes), "gpus": 4, "allocated": 2, "utilization_percent": busy, "partial": busy == 60}
        for minutes, busy in ((-20, 10), (-15, 20), (-10, None), (-5, 60), (0, 70))
    ]
    secrets = [{"namespace": "vision", "state": "outdated", "last_written": at(days=-1)}]
    live = with_grants(Live(telemetry, pods, namespaces, survey), manifests, ledger, ("stray", "whole"))
    cards = {"name": "whole", "healthy": True, "why_unknown": None, "cards": 2, "cards_expected": 2}
    health = {"nodes": [cards | {"faults": [fault("xid_13", "restart_pod", "XID 13.", serious=False)]}]}
    failing = [{"namespace": "kube-system", "pod": "coredns-1", "node": "fpga", "problem": "it crashes"}]
    asks = Asks(ledger, Devices(name, [*map(describe, manifests)], ledger.pool))
    for each in (pod("vision/train", "whole"), pod("vision/notebook", "whole")):
        asks.note(each, requests_of(each))
    live = replace(live, asks=asks, health=health, addons=[addon()], failing_pods=failing)
    hours = {"tenant": "research", "project": "vision", "flavor": A100, "held_hours": 9, "cost": 18, "currency": "EUR"}
    months = [{"since": at(days=-28), "until": at(), "uncovered_hours": 2, "unwatched_hours": 0, "usage": [hours]}]
    stored = {"ledger": ledger, "history": history, "months": months, "registry": registry(*secrets)}
    about = {"model": "acme/tiny", "revision": "a" * 40, "size": 90_868_376, "license": "mit", "imported_at": at()}
    stored["models"] = [{**about, "image": "accelfleet.invalid/models/acme/tiny", "where": "nodes", "nodes": ["a"]}]
    return cluster(*manifests, name=name, live=live, **stored)


def large_cluster(count, cards=8):
    """Every second node is not ready."""
    pair = [gpu_node("n", cards=cards, ready=ready) for ready in (True, False)]
    facts, telemetry = cluster(*pair), measured(pair, n=[Card(utilization=50, pods=[Holder("ml", "job")])] * cards)
    nodes = [facts.nodes[n % 2] | {"name": f"node-{n}", "vcpus": n} for n in range(count)]
    gpus = [
        gpu | {"node": f"node-{n}", "uuid": f"GPU-{n:032}-{gpu['card']:03}", "vram_used_mib": n * cards + gpu["card"]}
        for n in range(count)
        for gpu in telemetry["gpus"]
    ]
    return replace(facts, nodes=nodes, live=Live(telemetry | {"gpus": gpus}))


def machine(name, **fields):
    kind = {"instance_type": "g6.xlarge", "zone": "a", "spot": False, "hourly_cost": 0.8048, "currency": "USD"}
    stay = {"code": "no_room", "reason": "No other node has room.", "as_of": at(minutes=-5)}
    return (
        {"name": name, "cluster": "prod", "provider": "east", "id": "i-1", "launched": at(days=-2)}
        | kind
        | stay
        | fields
    )


def report_of(*fleet, machines=None, providers=None):
    """By default, a node called whole is a cloud's, and its site's only one."""
    rented = [facts for facts in fleet if any(each["name"] == "whole" for each in facts.nodes)]
    usual = [machine("whole", cluster=facts.cluster["name"]) for facts in rented]
    sites = [device("whole", "east", cluster=facts.cluster["name"]) for facts in rented]
    providers = providers or Providers([profile("east")] if rented else [], sites)
    return checked(build(fleet, NOW, Machines(machines or usual), providers), Report)


def page_of(report, folder):
    write_report(report, folder, ["html"], ASSETS, dry=False)
    return folder / "report.html"
