"""The rules between a Node object and a plan."""

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, InvalidLayout, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.flavors import resolve
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Plan
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import card_for
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.layouts import maximal_counts
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe
from ansible_collections.accelfleet.core.plugins.module_utils._mig import grants, parted
from ansible_collections.accelfleet.core.plugins.module_utils._mig.apply import config_map, selection
from ansible_collections.accelfleet.core.plugins.module_utils._mig.journal import APPLIED, JOURNAL
from ansible_collections.accelfleet.core.plugins.module_utils._mig.layouts import (
    as_text,
    check_strategy,
    from_texts,
    layout_of,
    totals,
)
from ansible_collections.accelfleet.core.plugins.module_utils._mig.nodes import mig_node
from ansible_collections.accelfleet.core.plugins.module_utils._mig.plan import planning
from ansible_collections.accelfleet.core.plugins.module_utils._mig.survey import Operator, Survey
from ansible_collections.accelfleet.core.plugins.module_utils._mig.views import node_views
from ansible_collections.accelfleet.core.plugins.module_utils._mig.workloads import gpu_users_by_node
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.gpu_stack import config_file, gpu_pod
from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_mixed_node, mig_single_node

CARD = card_for(A100)
SEVEN, TWO = layout_of({"1g.10gb": 7}), layout_of({"3g.40gb": 2})
ONE_CARD = st.sampled_from([None, (), *map(layout_of, maximal_counts(CARD, [each.name for each in CARD.profiles]))])
LAYOUTS = st.lists(ONE_CARD, min_size=1, max_size=8).map(tuple)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["all", "whole", "a=b", "0x20B210DE"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["devices", "mig-enabled", "mig-devices", "device-filter", "plan", "cards", "count"]), inner
        )
    ),
    max_leaves=8,
)


def read(raw, entries=None, own=()):
    return mig_node(raw, describe(raw, (entries or {}).get), entries or {}, own)


def carved(layouts, name="gpu-1", **options):
    slices = totals(layouts)
    raw = mig_mixed_node(name, whole=slices.pop("whole", 0), slices=slices, cards=len(layouts), **options)
    return read(raw, {"custom": parted.entry_for(layouts)})


@given(LAYOUTS)
def test_a_layout_survives_the_store_the_config_map_and_the_nodes_labels(layouts):
    assert from_texts(map(as_text, layouts)) == layouts
    name = parted.names_for(layouts)[1]
    text = parted.as_file({name: parted.entry_for(layouts)})
    entry = yaml.safe_load(text)["mig-configs"][name]
    assert sorted(index for group in entry for index in group["devices"]) == list(range(len(layouts)))
    assert name in config_file.parse(text) and len(name) <= 63
    if totals(layouts):
        node = carved(layouts)
        assert (node.layouts, node.drift, node.rests_on(layouts), node.advertises(layouts)) == (
            layouts,
            None,
            True,
            True,
        )


@given(JSON, JSON)
def test_no_entry_or_annotation_makes_a_node_unreadable(entry, note):
    annotations = dict.fromkeys((JOURNAL, APPLIED), yaml.safe_dump(note, default_flow_style=True, default_style='"'))
    node = read(mig_mixed_node("gpu-1", annotations=annotations), {"custom": entry})
    assert node_views([node], Ledger())[0]["slices"] == {"1g.10gb": 7}


@pytest.mark.parametrize(
    ("raw", "partitioning", "known"),
    [
        (gpu_node("whole"), "All whole", True),
        (gpu_node("shared", replicas=4), "All whole", True),
        (mig_single_node("single"), "All 2 partitioned", False),
        (mig_mixed_node("one-card", whole=0, cards=1), "All 1 partitioned", True),
        (mig_mixed_node("which-card"), "1 of 2 partitioned", False),
        (mig_mixed_node("stale", resources={"nvidia.com/mig-3g.40gb": 2}), "1 of 2 partitioned", False),
    ],
)
def test_without_its_entry_a_layout_is_known_only_where_the_totals_leave_no_choice(raw, partitioning, known):
    (view,) = node_views([read(raw)], Ledger())
    assert (view["partitioning"], view["layout"] is not None, view["drifted"]) == (partitioning, known, False)


def test_a_node_with_no_mig_is_passed_over_and_one_with_two_models_is_not_planned():
    assert read(gpu_node("l4", product="NVIDIA-L4")) is None
    with pytest.raises(Refused, match="two models"):
        planning.card_of(read(gpu_node("odd", cards=2, resources={GPU: 3})))


def test_shared_devices_stay_shared_in_the_capacity_after():
    node = carved((SEVEN, None, None), replicas={GPU: 4})
    assert node.gpus_with((SEVEN, TWO, None)) == {
        f"gpus:{A100}-SHARED": 4,
        f"gpus:{A100}/1g.10gb": 7,
        f"gpus:{A100}/3g.40gb": 2,
    }


@given(LAYOUTS)
def test_single_allows_all_whole_or_one_profile_on_every_card(layouts):
    kinds = [None if layout is None else tuple(profile for profile, _ in layout) for layout in layouts]
    is_valid = len(set(kinds)) == 1 and (kinds[0] is None or len(kinds[0]) == 1)
    for strategy, allowed in (("single", is_valid), ("mixed", True), ("none", set(layouts) == {None})):
        try:
            check_strategy("gpu-1", strategy, layouts)
        except InvalidLayout:
            assert not allowed
        else:
            assert allowed


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=6), st.data())
def test_in_the_order_of_a_roll_no_step_takes_what_is_granted_before_and_after(changes, data):
    key = f"gpus:{A100}"
    offers = {f"n{n}": {key: before} for n, (before, _) in enumerate(changes)}
    saved = {f"n{n}": Plan("id", 1, "", A100, [], {key: after}) for n, (_, after) in enumerate(changes)}
    granted = data.draw(st.integers(0, min(map(sum, zip(*changes, strict=True)))))
    ledger = Ledger(pool=offers, envelopes={"team": {key: granted}})
    order = grants.in_safe_order(ledger, offers, saved, list(saved))
    assert sorted(order) == sorted(saved)
    for done in range(len(order)):
        assert grants.shortfall_after(ledger, offers, {name: saved[name] for name in order[: done + 1]}) == {}


def test_a_plan_id_is_refused_once_a_part_of_its_plan_is_gone():
    nodes = {name: carved((None,), name) for name in ("a", "b")}
    offers = {name: node.gpus_with((None,)) for name, node in nodes.items()}
    found, ledger = Survey(Operator("policy", "ns", "map"), nodes, offers), Ledger(pool=offers)
    proposal = planning.plan_demand(ledger, found, {}, {f"{A100}/1g.10gb": 14}, 10)
    assert selection.choose(Ledger(plans=proposal.plans), found, None, proposal.id).keys() == {"a", "b"}
    half = Ledger(plans={"a": proposal.plans["a"]})
    with pytest.raises(Conflict, match="was for 2 nodes"):
        selection.choose(half, found, None, proposal.id)
    assert selection.choose(half, found, ["a"], proposal.id).keys() == {"a"}


def test_the_config_map_keeps_what_is_in_use_or_not_ours_and_refuses_an_entry_that_would_break_it():
    entry = parted.entry_for((SEVEN,))
    had = {f"accelfleet-{n}{twin}": entry for n in range(300) for twin in ("", "-b")} | {"theirs": entry}
    kept = config_map.merged(had, {"accelfleet-new": entry}, {"accelfleet-7-b"}, "ns/map")
    assert kept.keys() == {
        "all-disabled",
        "all-enabled",
        "theirs",
        "accelfleet-new",
        "accelfleet-7",
        "accelfleet-7-b",
    }
    with pytest.raises(Refused, match="cannot parse the entry typo"):
        config_map.merged({"typo": [{"devices": "all", "mig-enabled": True}]}, {}, (), "ns/map")


def test_a_pod_has_a_gpu_by_request_by_claim_or_through_the_runtime():
    def pod(name, resource=None, visible=None, **options):
        made = gpu_pod(name, "ns", resource, node="gpu-1", **options)
        made["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": visible}] * bool(visible)
        return made

    pods = [
        *(pod("card", GPU), pod("shared", f"{GPU}.shared"), pod("slice", "nvidia.com/mig-1g.10gb")),
        *(pod("claim", resourceClaims=[{"name": "gpu"}]), pod("runtime", visible="all")),
        *(
            pod("none", visible="void"),
            pod("operand", visible="all", owner="DaemonSet"),
            pod("nic", "nvidia.com/hostdev"),
        ),
    ]
    assert [each.name for each in gpu_users_by_node(pods)["gpu-1"].gpu_pods] == [
        "card",
        "shared",
        "slice",
        "claim",
        "runtime",
    ]


def test_a_profile_with_media_engines_is_not_the_one_without():
    known = ["RTX/1g.24gb+me", "RTX/1g.24gb-me"]
    assert [resolve(text, known) for text in ("rtx/1g.24gb-ME", "rtx/1g.24gb+me", "RTX/1g.24gb.me")] == [
        known[1],
        known[0],
        known[0],
    ]
