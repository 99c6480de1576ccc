"""Which waiting pods make a MIG demand."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.devices import Devices
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Quota
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe
from ansible_collections.accelfleet.core.plugins.module_utils._mig.plan.pending import pending_in
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.gpu_stack import gpu_pod
from tests.unit.hardware.nodes import A100, GPU, mig_mixed_node

H100 = "NVIDIA-H100-80GB-HBM3"
SMALL, SLICE = f"{A100}/1g.10gb", "nvidia.com/mig-1g.10gb"
POSSIBLE = {A100, SMALL, f"{A100}/1g.10gb+me", H100, f"{H100}/1g.10gb"}
DEVICES = Devices("prod", [describe(mig_mixed_node("mig-1"))], {"mig-1"})


def pod(resource=SLICE, count=1, node=None, reason="Unschedulable", **spec):
    made = gpu_pod("pod", "train", resource, count, node, **spec)
    made["spec"]["containers"][0]["resources"]["requests"] = {resource: str(count)}
    made["metadata"]["creationTimestamp"] = "2026-03-01T12:00:00Z"
    return made | {"status": {"conditions": [{"type": "PodScheduled", "reason": reason}]}}


def pending(pods, granted=None):
    quotas = {"train": Quota("vision", {f"gpus:{name}": n for name, n in granted.items()})} if granted else {}
    return pending_in(pods, Ledger(pool={"mig-1": {}}, quotas=quotas), DEVICES, POSSIBLE)


@pytest.mark.parametrize(
    ("waiting", "awaited"),
    [
        (pod(), {SMALL: 1}),
        (pod(f"{SLICE}.me"), {f"{SMALL}+me": 1}),
        (pod(nodeSelector={f"{GPU}.product": H100}), {f"{H100}/1g.10gb": 1}),
        (pod(GPU, 2), {A100: 2}),
        (pod(GPU, nodeSelector={f"{GPU}.product": f"{A100}-MIG-1g.10gb"}), {SMALL: 1}),
        (pod("nvidia.com/mig-9g.90gb"), {}),
        (pod(priorityClassName="accelfleet-borrowed"), {}),
        (pod(reason="SchedulingGated"), {}),
    ],
    ids=["slice", "media", "model", "whole", "single", "no such slice", "borrower", "gated"],
)
def test_with_no_projects_a_pod_awaits_the_flavor_that_it_names(waiting, awaited):
    assert pending([waiting]).awaited == awaited


def test_a_pod_that_names_no_model_awaits_the_granted_one():
    assert pending([pod()], {f"{H100}/1g.10gb": 1}).awaited == {f"{H100}/1g.10gb": 1}


@given(st.integers(0, 7), st.integers(0, 9), st.integers(0, 9))
def test_a_project_awaits_what_is_left_of_its_grant_and_no_more(running, waiting, granted):
    found = pending([pod()] * waiting + [pod(node="mig-1")] * running, {SMALL: granted})
    served = min(waiting, max(granted - running, 0))
    assert found.demand({SMALL: 7}) == ({SMALL: running + served} if served else {})
    assert sum(map(len, found.passed_over.values())) == waiting - served
