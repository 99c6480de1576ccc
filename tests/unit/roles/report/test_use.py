"""What is free, what it costs, and how full each quota is."""

from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Quota
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.named_flavors import Price
from ansible_collections.accelfleet.core.plugins.module_utils._kube.tenancy import BORROWED_CLASS

from tests.lab.dcgm_exporter import Card, Holder
from tests.unit.hardware.nodes import A100, GPU, gpu_node, node

from .fleets import H100, L4, WHOLE_CARDS, at_work, campus, cluster, pod, pool, report_of
from .test_document import columns

FIGURES = ("flavor", "devices", "held", "idle", "free", "most_free_on_a_node", "waiting")
TWO_MODELS = [gpu_node("a", cards=2), gpu_node("h", H100, 2)]


def test_each_flavor_is_counted_and_priced_by_itself():
    report = report_of(campus())
    assert columns(report["flavors"], *FIGURES, "hourly_price") == [
        (A100, 2, 1, 0, 1, 1, 0, 1.75),
        (f"{A100}/1g.10gb", 14, 8, 0, 6, 6, 0, 0.25),
        (H100, 8, 5, 0, 3, 2, 3, 3),
        ("NVIDIA-Jetson", 1, 0, 0, 1, 1, 0, None),
        (L4, 14, 2, 0, 0, 0, 0, None),
    ]
    assert columns([report["summary"]], "cards_available", "gpu_hourly_cost") == [(5.857, {"EUR": 18.75})]
    in_pool = {row["flavor"]: row["free"] for row in report["pool_use"] if row["level"] == "pool" and row["flavor"]}
    assert in_pool == {row["flavor"]: row["free"] for row in report["flavors"]}


def test_what_was_not_read_or_has_no_price_is_null():
    stored = report_of(cluster(*TWO_MODELS, prices={A100: Price(2, "EUR")}))
    assert columns(stored["flavors"], *FIGURES)[0] == (A100, 2, None, None, None, None, None)
    assert columns([stored["summary"]], "cards_available", "gpu_hourly_cost") == [(None, None)]
    for pods, cost in (([pod("ml/p", "h")], None), ([], {"EUR": 0})):
        report = report_of(at_work(TWO_MODELS, pods, prices={A100: Price(2, "EUR")}))
        assert (report["summary"]["gpu_hourly_cost"], report["flavors"][1]["idle"]) == (cost, None if pods else 0)


def test_a_pod_outside_any_project_waits_for_the_model_that_it_selects_or_for_any():
    pods = [pod("ml/picky", count=2, nodeSelector={f"{GPU}.product": H100}), pod("ml/any", count=3)]
    report = report_of(at_work(TWO_MODELS, pods))
    assert columns(report["flavors"], "flavor", "free", "waiting") == [(A100, 2, 0), (H100, 2, 2), (GPU, None, 3)]
    assert columns(report["workloads"], "requests", "flavors") == [
        ([f"3 x {GPU}"], [A100, H100]),
        ([f"2 x {H100}"], [H100]),
    ]
    assert columns(report["namespaces"], "cards_held", "cards_waiting") == [(0, 5)]


def test_a_broken_card_is_not_free_and_an_fpga_is_no_card():
    nodes = [gpu_node("a", cards=3), node("f", resources={"xilinx.com/fpga-u250": 2})]
    pods = [pod("ml/p", "a"), pod("ml/synth", "f", resource="xilinx.com/fpga-u250")]
    report = report_of(at_work(nodes, pods, cards={"a": [Card(xid=79), Card(pods=[Holder("ml", "p")]), Card()]}))
    assert columns(report["flavors"], *FIGURES) == [
        (A100, 3, 1, 1, 1, 1, 0),
        ("xilinx.com/fpga-u250", 2, 1, None, 1, 1, 0),
    ]
    assert (report["summary"]["cards_available"], report["namespaces"][0]["cards_held"]) == (1, 1)


def test_cards_that_no_flavor_offers_are_counted_by_their_exporter():
    manifest = gpu_node("a", cards=2, resources={"volcano.sh/vgpu-number": 20, GPU: 0})
    unmeasured = report_of(at_work([manifest], []))["flavors"]
    measured = report_of(at_work([manifest], [], cards={"a": [Card(pods=[Holder("ml", "p")])] * 2}))["flavors"]
    assert columns([*unmeasured, *measured], "flavor", "devices", "held", "free") == [
        (A100, 2, None, None),
        (A100, 2, 2, 0),
    ]


def test_borrowers_fill_no_quota_and_one_that_waits_at_a_full_one_needs_attention():
    grant, lent = {WHOLE_CARDS: 1, "cpu": 4000}, {"priorityClassName": BORROWED_CLASS, "requests": {"cpu": 1}}
    ledger = Ledger(pool(*TWO_MODELS), envelopes={"t": grant}, quotas={"p": Quota("t", grant, borrow=2, enforced=True)})
    pods = [pod("p/own", "a", requests={"cpu": 1}), pod("p/loan", "a", **lent), pod("p/next", **lent)]
    report = report_of(at_work(TWO_MODELS, pods, ledger, {"p": {"cpu": 4000, GPU: 1}}))
    assert columns(report["quotas"], "resource", "percent", "held", "borrowed", "waiting_to_borrow", "attention") == [
        (A100, 100, 1, 1, 1, ["quota_full"]),
        ("cpu", 25, 1, 1, 1, []),
    ]


def test_without_the_right_to_list_pods_a_quota_is_as_full_as_it_says_itself():
    facts = at_work(TWO_MODELS, [pod("ml/p", "a")], limits={"ml": {GPU: 3}})
    report = report_of(replace(facts, live=replace(facts.live, asks=None)))
    assert columns(report["quotas"], "resource", "percent", "requested", "held", "waiting") == [
        (GPU, 33.3, 1, None, None)
    ]
    assert columns(report["namespaces"], "fullest_resource", "cards_held") == [(GPU, None)]


@pytest.mark.parametrize(
    ("held", "resource", "count", "said"),
    [
        (1, GPU, 2, f"It needs 2 on one node, and the most free is 1 x {H100}, on h"),
        (2, GPU, 1, f"No {GPU} is free"),
        (1, "nvidia.com/mig-1g.10gb", 1, "No node offers nvidia.com/mig-1g.10gb"),
        (1, GPU, 1, None),
        (1, "google.com/tpu", 1, None),
    ],
)
def test_a_waiting_pod_is_held_against_the_node_with_most_room(held, resource, count, said):
    pods = [pod("ml/one", "a", 2), pod("ml/two", "h", held), pod("ml/waits", None, count, resource)]
    report = report_of(at_work(TWO_MODELS, pods))
    assert {row["pod"]: row["no_room"] for row in report["workloads"]} == {"one": None, "two": None, "waits": said}
    (case,) = (each for each in report["cases"] if each["kind"] == "pod_pending")
    assert case["detail"].startswith(said or "no reason")


def test_a_node_that_is_down_is_not_also_blamed_for_its_exporter():
    report = report_of(campus())
    assert {gap["reason"] for gap in report["gaps"] if gap["part"] == "exporter"} == {"node_not_ready"}
    assert "exporter_silent" not in {item["kind"] for item in report["attention"]}
