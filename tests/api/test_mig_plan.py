"""mig_plan and mig_info, against the real API server and the stand-in GPU Operator."""

import pytest
import yaml

from tests.lab.gpu_stack import GpuStack, config_file, gpu_pod
from tests.unit.hardware.nodes import A100, GPU, gpu_node

from .logins import eventually, login
from .mig import LARGE, PROD, SEVEN, SMALL, TWO, cards, failure, info, label, plan, register, start


@pytest.fixture
def stack(fleet, plane):
    with GpuStack(plane) as stack:
        stack.add_node("gpu-1")
        stack.add_node("gpu-2", layout=[SEVEN, None])
        register(fleet, plane, stack)
        yield stack


def test_a_plan_shows_what_it_changes_and_saving_it_again_changes_nothing(fleet, plane, stack):
    start(plane, gpu_pod("trainer", "default", GPU, node="gpu-1", owner="StatefulSet"))
    wanted = {"node": "GPU-1", "cards": [{"index": "1", "slices": "3G.40gb=1, mig-1g.10gb=4"}]}
    rehearsed = fleet.mig_plan(**PROD, **wanted, check_mode=True)
    assert rehearsed["changed"] and not info(fleet, "gpu-1")["plan_saved"]

    saved, again = (fleet.mig_plan(**PROD, **wanted) for _ in range(2))
    assert (saved["changed"], again["changed"], again["diff"]) == (True, False, [])
    assert saved["plan_id"] == again["plan_id"] == rehearsed["plan_id"]
    (node,) = saved["plans"]
    (card,) = node["cards"]
    assert (card["index"], card["before"].strip("[] ")) == (1, "whole card")
    assert card["after"].replace(" ", "") == "[1g.10gb]" * 4 + "[3g.40gb]"
    assert (node["capacity_before"], node["capacity_after"]) == ({A100: 2}, {A100: 1, SMALL: 4, LARGE: 1})
    assert saved["pool"] == {"before": {A100: 3, SMALL: 7}, "after": {A100: 2, SMALL: 11, LARGE: 1}}
    trainer = {"namespace": "default", "pod": "trainer", "controller": "StatefulSet", "stateful": True}
    assert node["workloads"] == [trainer | {"gpus": {GPU: 1}}]
    assert "are linked by NVLink" in node["warnings"][0]
    assert node["entry"] in config_file.parse(saved["config"])
    assert yaml.safe_load(saved["config"])["mig-configs"][node["entry"]] == [
        {"devices": [0], "mig-enabled": False},
        {"devices": [1], "mig-enabled": True, "mig-devices": {"1g.10gb": 4, "3g.40gb": 1}},
    ]
    shown = info(fleet, "gpu-1")
    assert (shown["plan_id"], shown["planned"][1]["slices"]) == (saved["plan_id"], {"1g.10gb": 4, "3g.40gb": 1})
    assert stack.nodes["gpu-1"].runs == []

    discarded = [fleet.mig_plan(**PROD, node="gpu-1", state="absent") for _ in range(2)]
    assert [(each["changed"], each["discarded"]) for each in discarded] == [(True, ["gpu-1"]), (False, [])]


def test_other_slots_with_equal_counts_are_no_change_and_bad_requests_name_their_cause(fleet, plane, stack, tmp_path):
    pins = [{"profile": "1g.10gb", "start": start} for start in range(7)]
    same = fleet.mig_plan(**PROD, node="gpu-2", cards=[{"index": 0, "placements": pins}])
    assert (same["changed"], same["plans"], same["plan_id"]) == (False, [], "plan-none")
    assert "applies only the counts" in same["warnings"][0]

    def refusal(code, **options):
        return fleet.refusal("mig_plan", code, **PROD, **options)

    overlap = [{"profile": "3g.40gb", "start": 0}, {"profile": "1g.10gb", "start": 2}]
    assert "gpu-2, card 1:" in refusal("invalid_layout", node="gpu-2", cards=[{"index": 1, "placements": overlap}])
    assert "a100-40gb" in refusal("invalid_layout", node="gpu-2", cards=cards({"1g.5gb": 1}))
    assert "indices 0 to 1" in refusal("invalid_input", node="gpu-2", cards=cards(None, None, None))
    assert "Did you mean gpu-2?" in refusal("not_found", node="gpu2", cards=cards(None))
    assert "or else only demand" in refusal("invalid_input", node="gpu-2", demand="A100=1")
    assert "no node of the pool" in refusal("not_found", demand="H100/1g.10gb=1")

    entry = [{"device-filter": "0x233010DE", "devices": "all", "mig-enabled": False}]
    (tmp_path / "mig.yaml").write_text(yaml.safe_dump({"version": "v1", "mig-configs": {"mine": entry}}))
    assert "names no card of gpu-2" in refusal("invalid_input", node="gpu-2", src=str(tmp_path / "mig.yaml"))
    entry.append({"device-filter": ["0x20B210DE"], "devices": "all", "mig-enabled": True, "mig-devices": TWO})
    (tmp_path / "mig.yaml").write_text(yaml.safe_dump({"version": "v1", "mig-configs": {"mine": entry}}))
    assert fleet.mig_plan(**PROD, node="gpu-2", src=str(tmp_path / "mig.yaml"))["plans"][0]["capacity_after"] == {
        LARGE: 4
    }
    assert fleet.mig_plan(**PROD, node="gpu-2", entry="all-disabled")["plans"][0]["capacity_after"] == {A100: 2}


def test_saved_plans_count_together_against_the_grants_and_an_override_is_audited(fleet, stack):
    fleet.tenant_envelope(**PROD, tenant="vision", gpus={A100: 2})
    plan(fleet, "gpu-1", SEVEN)
    message = fleet.refusal("mig_plan", "takes_granted_capacity", **PROD, node="gpu-2", cards=cards(SEVEN, TWO))
    assert "1 would be left, and 2 are granted (vision 2)" in message and "saved plans of gpu-1" in message

    assert plan(fleet, "gpu-2", SEVEN, TWO, override_reason="vision is on leave")["changed"]
    assert not plan(fleet, "gpu-2", SEVEN, TWO, override_reason="vision is on leave")["changed"]
    assert fleet.audit_info(**PROD)["events"][-1]["after"]["MIG plan gpu-2"]["override_reason"] == "vision is on leave"

    # The reason was given for one card, not for two.
    assert "saved MIG plans" in fleet.tenant_envelope(**PROD, tenant="vision", gpus={A100: 3})["warnings"][0]
    assert "3 are granted" in fleet.refusal("mig_apply", "takes_granted_capacity", **PROD)
    fleet.tenant_envelope(**PROD, tenant="vision", gpus={A100: 2})
    fleet.mig_apply(**PROD, batch_size=2)
    assert [(each["resource"], each["short"]) for each in fleet.capacity_info(**PROD)["shortfall"]] == [(A100, 1)]


def test_a_demand_spares_busy_nodes_and_granted_cards_and_says_how_far_it_is_short(fleet, plane, stack):
    stack.add_node("outside")
    stack.add_plain_node(gpu_node("l4", product="NVIDIA-L4", cards=1))
    fleet.cluster_discovery()
    fleet.serving_pool(**PROD, nodes=["l4"])
    start(plane, gpu_pod("trainer", "default", GPU, node="gpu-1"))

    def changed_cards(demand):
        result = fleet.mig_plan(**PROD, demand=demand)
        assert result["proven"]
        return {each["node"]: [card["slices"] for card in each["cards"]] for each in result["plans"]}

    assert changed_cards("a100/1g.10gb=7; L4=1") == {}
    assert changed_cards({"1g.10gb": "14"}) == {"gpu-2": [SEVEN]}
    assert not fleet.mig_plan(**PROD, demand={SMALL: 14})["changed"]
    fleet.tenant_envelope(**PROD, tenant="speech", gpus={SMALL: 7})
    assert changed_cards("A100/3g.40gb=4") == {"gpu-1": [TWO, TWO]}
    assert not info(fleet, "gpu-2")["plan_saved"]

    assert "speech 7" in fleet.refusal("mig_plan", "takes_granted_capacity", **PROD, demand={LARGE: 8})
    error = failure(fleet.mig_plan, demand={LARGE: 11, "L4": 2})
    assert (error.code, error.details["short"]) == ("exceeds_pool", {LARGE: 3, "NVIDIA-L4": 1})


def test_the_table_shows_drift_and_a_plan_from_before_it_is_refused(fleet, plane, stack):
    columns = "name", "gpu", "cards", "partitioning", "configuration", "state", "drifted", "plan_saved"
    assert [[node[column] for column in columns] for node in fleet.mig_info(**PROD)["nodes"]] == [
        ["gpu-1", A100, 2, "All whole", "all-disabled", "Applied", False, False],
        ["gpu-2", A100, 2, "1 of 2 partitioned", "gpu-2-layout", "Applied", False, False],
    ]
    plan(fleet, "gpu-1", SEVEN)
    stack.nodes["gpu-1"].carve_by_hand([None, TWO])
    shown = eventually(lambda: (node := info(fleet, "gpu-1"))["drifted"] and node)
    assert shown["drift"] == "It has 2 x 3g.40gb, 1 x whole, but its configuration all-disabled says 2 x whole."
    assert (shown["plan_stale"], shown["layout"]) == (True, None)
    assert "gpu-1 has changed since" in fleet.refusal("mig_apply", "conflict", **PROD)
    assert "Add the index 1" in fleet.refusal("mig_plan", "invalid_input", **PROD, node="gpu-1", cards=cards(SEVEN))
    assert "gpu-1 stays as it is" in fleet.mig_plan(**PROD, demand={SMALL: 7})["warnings"][0]

    plan(fleet, "gpu-1", SEVEN, None)
    fleet.mig_apply(**PROD)
    assert not info(fleet, "gpu-1")["drifted"]
    label(plane, "gpu-1", "mig.config", "all-disabled")
    assert eventually(lambda: "It has 2 x whole, and not the layout that plan-" in str(info(fleet, "gpu-1")["drift"]))


def test_a_login_that_cannot_read_layouts_or_pods_is_told_so(fleet, plane, stack):
    fleet.cluster(name="prod", **login(plane, "discovery"))
    table = fleet.mig_info(**PROD)
    assert [bool(node["layout"]) for node in table["nodes"]] == [True, False]
    assert "purpose mig_read" in table["warnings"][0]
    assert plan(fleet, "gpu-1", SEVEN)["plans"][0]["workloads"] is None
    assert "purpose" in fleet.refusal("mig_apply", "refused", **PROD)
    fleet.cluster(name="prod", **login(plane, "discovery", "mig_read"))
    said = fleet.refusal("mig_apply", "refused", **PROD)
    assert said.startswith("The login of prod needs the purpose mig_write. Add that to the purposes")


def test_a_card_that_we_lack_can_be_planned_once_the_cluster_describes_it(fleet, stack):
    stack.add_plain_node(gpu_node("new", product="NVIDIA-X9", cards=1))
    assert "mig_geometry" in fleet.refusal("mig_plan", "not_found", **PROD, node="new", cards=cards({"1g.36gb": 2}))
    profiles = [
        {"name": "1g.36gb", "compute_slices": 1, "memory_slices": 1, "start_slots": [0, 1], "max_instances": 2},
        {"name": "2g.72gb", "compute_slices": 2, "memory_slices": 2, "start_slots": [0], "max_instances": 1},
    ]
    fleet.cluster(name="prod", mig_geometry=[{"id": "x9", "product_names": ["NVIDIA X9"], "profiles": profiles}])
    plan(fleet, "new", {"1g.36gb": 2})
    assert info(fleet, "new")["planned"][0]["slices"] == {"1g.36gb": 2}


def test_a_dra_cluster_is_refused_with_the_reason(fleet, stack):
    plan(fleet, "gpu-1", SEVEN)
    stack.use_dra()
    assert "DRA driver, which has no MIG manager" in fleet.refusal("mig_apply", "refused", **PROD)
    assert "DRA driver" in fleet.refusal("mig_plan", "refused", **PROD, demand={SMALL: 7})
    assert "DRA driver" in fleet.mig_info(**PROD)["warnings"][0]
