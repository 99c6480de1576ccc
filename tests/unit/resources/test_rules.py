"""What a machine of a type gets, and what a Node's patch does."""

import json

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._resources.definitions import (
    Definition,
    resources_for,
    whole_count,
)
from ansible_collections.accelfleet.core.plugins.module_utils._resources.names import resource_name
from ansible_collections.accelfleet.core.plugins.module_utils._resources.node_plan import MARK, plan_for
from hypothesis import given
from hypothesis import strategies as st

A, B = "example.com/a", "example.com/b"
DEFINITIONS = [
    Definition("erd-1", "a", A, {"C5.large": "2Ki", "t3.nano": "0", "*": "1"}),
    Definition("erd-2", "b", B, {"Jetson AGX Orin": "3000m", "Standard_E4-2s_v3": "1e1"}),
]


@pytest.mark.parametrize(
    ("instance_type", "gets"),
    [
        ("c5.LARGE", {A: 2048}),
        ("t3.nano", {}),
        (None, {A: 1}),
        ("JetsonAGXOrin", {A: 1, B: 3}),
        ("jetson-agx_orin", {A: 1, B: 3}),
        ("standard_e4-2s_v3", {A: 1, B: 10}),
        ("Standard_E42s_v3", {A: 1}),
    ],
)
def test_a_type_gets_its_own_count_or_else_the_default(instance_type, gets):
    assert resources_for(DEFINITIONS, instance_type) == gets


@pytest.mark.parametrize("text", ["0.5", "1500m", "-1", "", "two", "2KB", "1,000", "9Pi", "1e99", "true"])
def test_a_count_is_whole_and_within_bounds(text):
    with pytest.raises(InvalidInput, match="not a whole quantity"):
        whole_count(text)


@given(st.integers(0, 10**6), st.sampled_from([("", 1), ("000m", 1), (".0", 1), ("k", 1000), ("Ki", 1024)]))
def test_a_count_is_read_by_its_value(number, suffix):
    assert whole_count(f"{number}{suffix[0]}") == number * suffix[1]


@pytest.mark.parametrize(
    "name", ["nvidia.com/gpu", "amd.com/ama_u30", "fpga.intel.com/af-1", "xilinx/u250", "google.com/tpu", "rdma/hca"]
)
def test_a_device_plugins_name_is_refused(name):
    with pytest.raises(InvalidInput, match="device plugin"):
        resource_name(name)


def test_a_domain_that_only_ends_like_a_plugins_is_allowed():
    assert resource_name("myintel.com/dongle") == "myintel.com/dongle"


def node_with(capacity, mark):
    annotations = {} if mark is None else {MARK: mark}
    status = {"capacity": {name: str(count) for name, count in capacity.items() if count is not None}}
    return {"metadata": {"resourceVersion": "1", "annotations": annotations}, "status": status}


def some(least):
    return st.dictionaries(st.sampled_from([A, B, "example.com/c"]), st.integers(least, 2))


@given(some(0), some(1), some(1))
def test_one_patch_settles_a_node_and_keeps_what_is_not_ours(capacity, marked, wanted):
    node = node_with(capacity, json.dumps(marked))
    if patch := plan_for(node, wanted).patch:
        node = node_with(capacity | patch["status"]["capacity"], patch["metadata"]["annotations"][MARK])
    theirs = {name: count for name, count in capacity.items() if name not in marked}
    assert node["status"]["capacity"] == {name: str(count) for name, count in (wanted | theirs).items()}
    assert plan_for(node, wanted).patch is None


@pytest.mark.parametrize("mark", ["", "{", "[1]", "null", "[" * 5000, '{"cpu": 4, "nvidia.com/gpu": 2}'], ids=len)
def test_an_odd_mark_takes_nothing_from_a_node(mark):
    assert plan_for(node_with({"cpu": 4, "nvidia.com/gpu": 2, A: 1}, mark), {}).patch is None
