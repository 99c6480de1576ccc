"""The stand-ins have the quirks that make NVIDIA's MIG manager hard to drive."""

import time

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll

from tests.lab.gpu_stack import NVIDIAS_GUIDE, GpuStack, gpu_pod, installed_values
from tests.lab.gpu_stack.labels import CONFIG, DEPLOY, PAUSED, STATE

HOME = "/api/v1/namespaces/gpu-operator"
MAP = f"{HOME}/configmaps/accelfleet-mig-config"
STATIC = f"{HOME}/configmaps/default-mig-parted-config"
POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
PODS = "/api/v1/namespaces/default/pods"
GPU, SLICE = "nvidia.com/gpu", "nvidia.com/mig-1g.10gb"
PLUGIN = f"{DEPLOY}device-plugin"
SEVEN = {"1g.10gb": 7}
WHOLE = {"devices": [1], "mig-enabled": False}


def carved(counts, devices=(0,)):
    return {"devices": list(devices), "mig-enabled": True, "mig-devices": counts}


def quick(plane, **options):
    stack = GpuStack(plane, **options)
    stack.mount_delay = stack.reaction_delay = stack.run_seconds = stack.advertise_delay = stack.reboot_seconds = 0
    return stack


@pytest.fixture
def stack(plane):
    with quick(plane, chart_values=installed_values(mig_reboot=True)) as stack:
        add(stack, sliced=[carved(SEVEN), WHOLE], impossible=[carved({"4g.40gb": 2}), WHOLE])
        yield stack


def add(stack, **entries):
    text = yaml.safe_dump({"version": "v1", "mig-configs": stack.entries() | entries})
    stack.client.merge_patch(MAP, {"data": {"config.yaml": text}})


def becomes(read, expected):
    assert poll(read, lambda value: value == expected, 20, 0.01) == expected


def relabel(stack, node, config, **labels):
    stack.client.merge_patch(f"/api/v1/nodes/{node.name}", {"metadata": {"labels": {CONFIG: config, **labels}}})


def outcome(stack, node, config):
    before = len(node.runs)
    relabel(stack, node, config)
    becomes(lambda: len(node.runs) > before, True)
    return node.runs[before][1]


def devices(stack, node):
    allocatable = stack.client.get(f"/api/v1/nodes/{node.name}")["status"]["allocatable"]
    return {name: int(count) for name, count in allocatable.items() if name.startswith("nvidia.com/")}


def managers(stack):
    return list(stack.client.items(f"{HOME}/pods", labelSelector="app=nvidia-mig-manager"))


def restart(stack, node):
    before = len(node.runs)
    stack.client.delete(f"{HOME}/pods", fieldSelector=f"spec.nodeName={node.name}")
    becomes(lambda: len(node.runs) > before, True)
    return node.runs[before][1]


def test_a_change_pauses_the_operands_and_then_the_scheduler_binds_a_pod_to_a_slice(stack):
    node, client = stack.add_node("stack-1"), stack.client
    client.create(PODS, gpu_pod("busy", "default", GPU, node=node.name, owner="StatefulSet"))
    client.create(PODS, gpu_pod("waiting", "default", SLICE))
    stack.reaction_delay, stack.run_seconds = 0.5, 1
    relabel(stack, node, "sliced")
    assert node.labels[STATE] == "success"
    becomes(lambda: devices(stack, node), {GPU: 0})
    assert (node.labels[STATE], node.labels[PLUGIN]) == ("pending", PAUSED)
    # Lost, as the label ends where it was when the run began.
    relabel(stack, node, "all-enabled")
    relabel(stack, node, "sliced")

    becomes(lambda: client.get(f"{PODS}/waiting")["status"]["phase"], "Running")
    assert devices(stack, node) == {GPU: 1, SLICE: 7}
    assert (node.layout, node.runs, node.changes) == ([SEVEN, None], [("sliced", "success")], 1)
    assert (node.killed_pods, node.labels[f"{SLICE}.count"]) == (["default/busy"], "7")

    node.carve_by_hand([None, None])
    assert devices(stack, node) == {GPU: 2, SLICE: 0}
    assert (node.labels[CONFIG], node.labels.get(f"{SLICE}.count")) == ("sliced", None)


def test_the_file_comes_late_nothing_is_retried_and_one_bad_entry_breaks_all(stack):
    node = stack.add_node("stack-1", layout=[SEVEN, None])
    stack.mount_delay = 60
    add(stack, late=[carved(SEVEN, (0, 9)), WHOLE])
    assert outcome(stack, node, "late") == "failed"
    relabel(stack, node, "late")
    time.sleep(0.1)
    assert len(node.runs) == 1
    assert (restart(stack, node), node.changes) == ("success", 0)

    add(stack, pinned=[carved(SEVEN) | {"placements": [0]}])
    assert restart(stack, node) == "failed"


def test_nothing_is_rolled_back_and_a_failure_after_a_change_leaves_the_operands_paused(stack):
    add(stack, first=[carved({"3g.40gb": 2})])
    node = stack.add_node("stack-1", layout=[SEVEN, SEVEN])
    assert (outcome(stack, node, "impossible"), node.layout, node.labels[PLUGIN]) == ("failed", [{}, None], "true")
    node.carve_by_hand([SEVEN, SEVEN])
    assert (outcome(stack, node, "first"), node.layout) == ("success", [{"3g.40gb": 2}, SEVEN])
    node.fail_next()
    assert (outcome(stack, node, "sliced"), node.layout, node.labels[PLUGIN]) == ("failed", [{}, None], PAUSED)

    node.stall_next()
    assert (restart(stack, node), node.labels[STATE], node.labels[PLUGIN]) == ("stalled", "pending", PAUSED)
    node.advertise_wrong = True
    assert (restart(stack, node), node.layout) == ("success", [SEVEN, None])
    becomes(lambda: any(devices(stack, node).values()), True)
    assert devices(stack, node).get(GPU, 0) == 0


def test_a_reboot_is_guarded_by_its_label(stack):
    node = stack.add_node("stack-1")
    node.needs_reboot, stack.reboot_seconds = True, 1
    assert outcome(stack, node, "sliced") == "rebooting"
    becomes(lambda: stack.client.get("/api/v1/nodes/stack-1")["status"]["conditions"][-1]["status"], "Unknown")
    relabel(stack, node, "sliced", **{STATE: None})
    stack.reboot_seconds = 0
    becomes(lambda: [state for _, state in node.runs], ["rebooting", "rebooting", "success"])
    assert (node.layout, node.reboots, node.changes) == ([SEVEN, None], 2, 1)

    node.reboot_helps = False
    relabel(stack, node, "all-disabled")
    becomes(lambda: [state for _, state in node.runs[3:]], ["rebooting", "failed"])


def test_a_manager_that_is_frozen_or_gone_does_nothing_and_single_refuses_a_mixture(stack):
    node = stack.add_node("stack-1", layout=[SEVEN, SEVEN], strategy="single")
    assert devices(stack, node) == {GPU: 14}
    with pytest.raises(Refused, match="Unsupported value"):
        stack.client.merge_patch(POLICY, {"spec": {"mig": {"strategy": "both"}}})
    node.freeze_manager()
    relabel(stack, node, "sliced")
    assert [pod["status"]["phase"] for pod in managers(stack)] == ["Running"]
    node.stop_manager()
    assert (managers(stack), node.runs) == ([], [])
    node.start_manager()
    becomes(lambda: node.labels[f"{GPU}.product"], "NVIDIA-A100-SXM4-80GB-MIG-INVALID")
    assert (node.runs, devices(stack, node)) == ([("sliced", "success")], {GPU: 0})


def test_the_operators_maps_cannot_be_edited_and_naming_another_rolls_every_manager(plane):
    client = plane.admin
    with quick(plane, chart_values=NVIDIAS_GUIDE, generated=True) as stack:
        balanced = stack.add_node("stack-1", product="NVIDIA-A30", cards=1, config="all-balanced")
        by_hand = stack.add_node("stack-2", config=None)
        assert (balanced.layout, by_hand.labels[CONFIG]) == ([{"1g.6gb": 2, "2g.12gb": 1}], "all-disabled")
        static = client.get(STATIC)["data"]
        for path in (STATIC, f"{HOME}/configmaps/stack-1-mig-config"):
            client.merge_patch(path, {"data": {"config.yaml": "{}"}})
        becomes(lambda: client.get(STATIC)["data"], static)
        assert outcome(stack, balanced, "all-1g.6gb") == "success"

        by_hand.carve_by_hand([SEVEN, None])
        client.merge_patch(POLICY, {"spec": {"migManager": {"config": {"name": "own"}}}})
        becomes(lambda: [pod["status"]["phase"] for pod in managers(stack)], ["Pending", "Pending"])
        text = yaml.safe_dump({"version": "v1", "mig-configs": {"all-disabled": [WHOLE | {"devices": "all"}]}})
        client.create(f"{HOME}/configmaps", {"metadata": {"name": "own"}, "data": {"config.yaml": text}})
        becomes(lambda: (balanced.labels[STATE], by_hand.layout), ("failed", [None, None]))

        stack.use_dra()
        later = stack.add_node("stack-3")
        assert not client.exists(POLICY) and not managers(stack)
        assert not {f"{GPU}.product", PLUGIN, CONFIG} & later.labels.keys()
        assert by_hand.labels[f"{DEPLOY}dra-driver"] == "true"
    left = ("/api/v1/nodes", f"{HOME}/pods", f"{HOME}/configmaps", "/apis/resource.k8s.io/v1/resourceslices")
    assert [each for path in left for each in client.items(path)] == []


def test_evictions_end_and_a_disruption_budget_counts_the_pods(stack):
    client, labels = stack.client, {"app": "stack-web"}
    stack.add_plain_node("stack-1")
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    client.create(
        budgets, {"metadata": {"name": "web"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": labels}}}
    )
    template = {"metadata": {"labels": labels}, "spec": gpu_pod("web", "default", None)["spec"]}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    client.create("/apis/apps/v1/namespaces/default/replicasets", {"metadata": {"name": "web"}, "spec": spec})
    becomes(lambda: client.get(f"{budgets}/web")["status"]["disruptionsAllowed"], 1)
    name = next(client.items(PODS))["metadata"]["name"]
    client.create(
        f"{PODS}/{name}/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    )
    becomes(lambda: client.exists(f"{PODS}/{name}"), False)
    becomes(lambda: [pod["status"]["phase"] for pod in client.items(PODS)], ["Running", "Running"])


def test_an_error_in_a_thread_fails_the_test(plane):
    with pytest.raises(AssertionError, match="raised") as caught, quick(plane) as stack:
        stack.run_seconds = "soon"
        stack.add_node("stack-1", layout=[None], config="all-enabled")
    assert isinstance(caught.value.__cause__, TypeError)
