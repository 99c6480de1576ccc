"""Requests, workloads and namespaces, from pods as the API gives them."""

import gc
import weakref
from collections import Counter

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.nodes import describe
from ansible_collections.accelfleet.core.plugins.module_utils._kube.pod_requests import is_finished, requests_of
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.exporters import Answer, Exporter
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.live_use import LiveUse
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.namespace_usage import Account, usage_row
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.pod_summary import summarize_pods
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.workloads import with_live_use
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.hardware.nodes import A100, GPU, gpu_node, mig_single_node

from .test_gpus import SHARED, answer, columns, view

NODES = [describe(each) for each in (gpu_node("gpu-1", replicas=4), mig_single_node("mig-1"))]


def container(requests, **more):
    return {"name": "main", "resources": {"requests": requests}, **more}


def pod(requests, name="ann", node="gpu-1", status=None, **spec):
    return {
        "metadata": {"namespace": "vision", "name": name},
        "spec": {"nodeName": node, "containers": [container(requests)], **spec},
        "status": {"phase": "Running" if node else "Pending", **(status or {})},
    }


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), max_size=5), st.integers(1, 9))
def test_a_pod_asks_for_the_most_that_it_holds_at_any_time(inits, main):
    held, moments = 0, []
    for is_sidecar, count in inits:
        moments.append(held + count)
        held += count * is_sidecar
    containers = [container({GPU: count}, restartPolicy="Always" if stays else None) for stays, count in inits]
    assert requests_of(pod({GPU: main}, initContainers=containers)) == {GPU: max([*moments, held + main])}


def test_a_resize_counts_the_larger_size_unless_it_was_refused():
    status = {"containerStatuses": [container({"cpu": "1", "memory": "2Ki"})]}
    refused = status | {"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]}
    assert requests_of(pod({"cpu": "64", "memory": "1Ki"}, status=status)) == {"cpu": 64_000, "memory": 2048}
    assert requests_of(pod({"cpu": "64", "memory": "1Ki"}, status=refused)) == {"cpu": 1000, "memory": 2048}


def test_a_namespaces_requests_are_in_cards_unless_a_name_could_mean_several_sizes():
    pods = [pod({GPU: "2"}), pod({GPU: "7"}, node="mig-1"), pod({"nvidia.com/mig-3g.40gb": "7"}, node=None)]
    assert [summarize_pods(each, NODES).cards_of("vision") for each in (pods, [pod({GPU: "1"}, node=None)])] == [
        4.5,
        None,
    ]


def test_odd_amounts_and_phases():
    assert requests_of(pod({"memory": "1500m", GPU: "0", "a.io/b": "1e200"})) == {"memory": 2, "a.io/b": 2**63 - 1}
    phases = ("Pending", "Running", "Unknown", "Succeeded", "Failed")
    assert [is_finished({"status": {"phase": phase}}) for phase in phases] == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("resource", "node", "meaning"),
    [
        (GPU, "gpu-1", [("card", True, f"{A100}-SHARED")]),
        (GPU, "mig-1", [("slice", False, f"{A100}/1g.10gb")]),
        (GPU, None, [("card", False, None)]),
        (f"{GPU}.shared", None, [("card", True, None)]),
        ("nvidia.com/mig-1g.10gb.me.shared", None, [("slice", True, None)]),
        ("amd.com/gpu", None, [("card", False, None)]),
        ("amd.com/cpx_nps4", None, [("slice", False, None)]),
        ("gpu.intel.com/xe", None, [("card", False, None)]),
        ("xilinx.com/fpga-u250", None, [("fpga", False, None)]),
        ("habana.ai/gaudi", None, [("accelerator", False, None)]),
        ("gpu.intel.com/xe_monitoring", None, []),
        ("example.com/dongle", None, []),
    ],
)
def test_what_a_resource_stands_for(resource, node, meaning):
    workloads = summarize_pods([pod({resource: "1", "cpu": "1"}, node=node)], NODES).workloads
    assert [each for found in workloads for each in columns(found["requests"], "kind", "shared", "flavor")] == meaning


@pytest.mark.parametrize(
    ("answers", "live"),
    [
        ([answer([SHARED], per_process=True)], (50, 3000, False, None)),
        ([answer([SHARED], virtual_gpus=True)], (80, 4100, True, None)),
        ([answer([SHARED])], (None, None, None, "not_attributed")),
        ([answer([SHARED], "gpu-2", per_process=True)], (None, None, None, "no_exporter")),
        ([Answer(Exporter("a", "b", "gpu-1"), reason="timeout")], (None, None, None, "no_answer")),
    ],
)
def test_live_use_on_a_shared_card(answers, live):
    rows = with_live_use(summarize_pods([pod({GPU: "1"})], NODES).workloads, view(*answers))
    assert columns(rows, "utilization_percent", "vram_used_mib", "includes_others", "live_reason") == [live]


def test_a_workload_says_why_its_container_waits_and_whose_it_is():
    waiting = {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}
    stuck = pod({GPU: "1"}, status=waiting)
    stuck["metadata"] |= {"ownerReferences": [{"kind": "Job", "name": "fit", "controller": True}]}
    assert columns(summarize_pods([stuck], NODES).workloads, "reason", "owner") == [("CrashLoopBackOff", "Job/fit")]
    states = {"waiting": {"reason": "ContainerCreating"}}, {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
    stuck["status"]["containerStatuses"] = [{"name": "other", "state": state} for state in states]
    assert summarize_pods([stuck], NODES).workloads[0]["reason"] == "OOMKilled"


def test_a_summary_keeps_no_pod():
    class Pod(dict):
        pass

    pods = [Pod(pod({"cpu": "100m", GPU: str(number % 2)}, f"pod-{number}")) for number in range(10)]
    seen = [weakref.ref(each) for each in pods]
    summary = summarize_pods(pods, NODES)
    pods.clear()
    gc.collect(0)
    assert [each for each in seen if each()] == []
    assert (summary.requests, len(summary.workloads)) == ({"vision": {"cpu": 1000, GPU: 5, "pods": 10}}, 5)


def test_the_tightest_quota_counts_and_a_scoped_one_does_not():
    account = Account()
    for name, spec in {
        "wide": {"hard": {"requests.cpu": "8", "limits.cpu": "1", "pods": "20", f"requests.{GPU}": "4"}},
        "tight": {"hard": {"cpu": "2500m"}},
        "scoped": {"hard": {"cpu": "1", "pods": "1"}, "scopes": ["Terminating"]},
    }.items():
        account.add_quota({"metadata": {"name": name}, "spec": spec})
    sizes = {
        "spec": {"resources": {"requests": {"storage": "1Ki"}}},
        "status": {"allocatedResources": {"storage": "2Ki"}},
    }
    account.add_claim(sizes)
    names = "cpu_quota_millis", "pods_quota", "gpus_requested", "gpus_quota", "storage_claimed_bytes", "cpu_live_millis"
    requests = Counter(), Counter({"pods": 1, GPU: 1, "amd.com/gpu": 2})
    assert columns([usage_row("vision", account, each, LiveUse("ok")) for each in requests], *names) == [
        (2500, 20, 0, 4, 2048, 0),
        (2500, 20, 3, None, 2048, None),
    ]
