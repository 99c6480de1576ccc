import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._gpu import readiness

from tests.unit.hardware.nodes import GPU, gpu_node, mig_mixed_node, mig_single_node, node

SLICE = "nvidia.com/mig-1g.10gb"


def with_allocatable(described, counts):
    described["status"]["allocatable"] |= {name: str(count) for name, count in counts.items()}
    return described


NODES = {
    "whole": (gpu_node("n", cards=2), 2),
    "one-unhealthy": (with_allocatable(gpu_node("n", cards=2), {GPU: 1}), 1),
    "replicas": (gpu_node("n", cards=1, replicas=4), 1),
    "renamed-replicas": (gpu_node("n", cards=2, replicas=4, renamed=True), 2),
    "no-labels": (node("n", resources={GPU: 2}), 2),
    "one-slice": (node("n", resources={GPU: 0, SLICE: 1}), 1),
    "lingering-names": (node("n", resources={GPU: 0, SLICE: 0}), 0),
    "sliced": (mig_mixed_node("n", whole=1, slices={"1g.10gb": 7}, cards=2), 2),
    "slices-unhealthy": (
        with_allocatable(mig_mixed_node("n", whole=0, slices={"1g.10gb": 14}, cards=2), {SLICE: 7}),
        0,
    ),
    "single": (mig_single_node("n", "7g.80gb", cards=2), 2),
}


@pytest.mark.parametrize("name", NODES)
def test_devices_prove_no_more_cards_than_they_can_come_from(name):
    described, cards = NODES[name]
    assert readiness.most_cards(described) == cards
