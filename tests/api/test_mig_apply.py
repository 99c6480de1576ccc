"""mig_apply, against the real API server and scheduler, and a stand-in MIG manager with the real one's quirks."""

from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._kube import holds
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client
from ansible_collections.accelfleet.core.plugins.module_utils._mig.journal import JOURNAL
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Store

from tests.fleet import result_of
from tests.lab.gpu_stack import NVIDIAS_GUIDE, GpuStack, gpu_pod, installed_values
from tests.unit.hardware.nodes import A100, GPU
from tests.unit.store.backends import Killed

from .logins import eventually, login
from .members import BORROWED, Member, pod_spec
from .mig import LARGE, PROD, SEVEN, SMALL, TWO, cards, failure, held, info, label, plan, register, start

POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"


@pytest.fixture
def stack(fleet, plane, request):
    with GpuStack(plane, installed_values(**getattr(request, "param", {}))) as stack:
        stack.add_node("gpu-1", layout=[TWO, None])
        register(fleet, plane, stack)
        yield stack


@pytest.fixture
def node(stack):
    return stack.nodes["gpu-1"]


@pytest.mark.parametrize("stack", [{"mig_reboot": True}], indirect=True, ids=["may-reboot"])
def test_a_pending_pod_gets_its_slice_although_the_config_map_is_late_and_the_node_reboots(fleet, plane, stack, node):
    start(plane, gpu_pod("wants-a-slice", "default", "nvidia.com/mig-1g.10gb"))
    stack.mount_delay, node.needs_reboot = 0.8, True
    plan_id = plan(fleet, "gpu-1", TWO, SEVEN)["plan_id"]
    start(plane, gpu_pod("web", "default", None, node="gpu-1"))
    assert "1 pod(s), and this change may reboot it" in fleet.refusal("mig_apply", "node_busy", **PROD)
    plane.admin.delete("/api/v1/namespaces/default/pods/web", gracePeriodSeconds=0)
    assert fleet.mig_apply(**PROD, check_mode=True)["changed"] and node.runs == []
    assert "No saved plan has the id" in fleet.refusal("mig_apply", "conflict", **PROD, plan_id="plan-0123")
    assert not any(fleet.mig_apply(**PROD, **none)["changed"] for none in ({"plan_id": "plan-none"}, {"nodes": []}))

    (result,) = fleet.mig_apply(**PROD, plan_id=plan_id)["nodes"]
    assert (result["outcome"], node.layout, node.reboots) == ("applied", [TWO, SEVEN], 1)
    assert node.runs[0][1] == "failed"
    assert eventually(lambda: plane.admin.get("/api/v1/namespaces/default/pods/wants-a-slice")["spec"].get("nodeName"))
    pool = fleet.capacity_info(**PROD)["pool"]
    assert (pool["gpus"], pool["lost"], held(plane, "gpu-1")) == ({SMALL: 7, LARGE: 2}, [], (False, False))
    assert "gpu-1-layout" in stack.entries()
    assert not fleet.mig_apply(**PROD, plan_id=plan_id)["changed"]
    assert not plan(fleet, "gpu-1", TWO, SEVEN)["changed"]


def test_a_card_that_cannot_be_reset_is_foreseen_and_its_failure_names_the_remedy(fleet, plane, node):
    node.needs_reboot = True
    assert "reboot" not in str(plan(fleet, "gpu-1", SEVEN)["summary"])
    assert "it takes a reboot. The change then fails" in str(plan(fleet, "gpu-1", TWO, SEVEN)["summary"])
    error = failure(fleet.mig_apply)
    assert "stays pending" in str(error) and "gpu_operator_mig_reboot: true" in str(error)
    assert (node.layout, node.reboots, held(plane, "gpu-1")) == ([TWO, None], 0, (False, False))


def test_it_is_off_by_default_and_refuses_a_busy_node_even_if_the_pod_slips_in(fleet, plane, node, monkeypatch):
    plan(fleet, "gpu-1", SEVEN)
    fleet.cluster(name="prod", allow_repartitioning=False)
    assert "allow_repartitioning: true" in fleet.refusal("mig_apply", "repartitioning_off", **PROD)
    fleet.cluster(name="prod", allow_repartitioning=True)
    start(plane, gpu_pod("database", "default", None, node="gpu-1", owner="StatefulSet"))
    patch = Client.merge_patch

    def with_a_pod_first(client, path, body, **query):
        if body.get("spec") == {"unschedulable": True} and not plane.admin.exists(
            "/api/v1/namespaces/default/pods/late"
        ):
            start(plane, gpu_pod("late", "default", GPU, node="gpu-1"))
        return patch(client, path, body, **query)

    monkeypatch.setattr(Client, "merge_patch", with_a_pod_first)
    for _ in ("after the cordon", "before it"):
        assert fleet.refusal("mig_apply", "node_busy", **PROD).splitlines() == [
            "gpu-1 runs 1 GPU pod(s), which repartitioning would kill. Drain it first, or run the repartition playbook "
            "with repartition_drain: kubectl drain gpu-1 --ignore-daemonsets --delete-emptydir-data --force",
            "A drain evicts:",
            "- default/late (GPU, no controller)",
            "- default/database (stateful)",
        ]
        assert (held(plane, "gpu-1"), node.runs) == ((False, False), [])
    assert len(list(plane.admin.items("/api/v1/namespaces/default/pods"))) == 2


def test_a_borrower_is_ended_for_a_new_layout_whose_slices_reach_their_holder(fleet, plane, stack, node):
    fleet.cluster(name="prod", **login(plane, "discovery", "projects", "mig_read", "mig_write"))
    member, team = Member(plane, "carving"), PROD | {"tenant": "vision"}
    fleet.tenant_envelope(**team, gpus={LARGE: 1})
    fleet.project_quota(**team, project="carving", gpus={LARGE: 1}, members=[member.subject], borrow=1)
    lent = pod_spec({"nvidia.com/mig-3g.40gb": 1}, priorityClassName=BORROWED, terminationGracePeriodSeconds=0)
    assert member.settled().run(lent, "lent") == "gpu-1"
    plan(fleet, "gpu-1", TWO, SEVEN)
    assert "were ended: carving/lent" in str(fleet.mig_apply(**PROD)["warnings"]) and node.layout == [TWO, SEVEN]
    fleet.tenant_envelope(**team, gpus={LARGE: 1, SMALL: 1})
    fleet.project_quota(**team, project="carving", gpus={LARGE: 1, SMALL: 1})
    assert member.settled().run(pod_spec({"nvidia.com/mig-1g.10gb": 1})) == "gpu-1"


def test_a_failure_is_rolled_back_unless_told_not_to_and_applying_again_retries(fleet, plane, node):
    plane.admin.merge_patch("/api/v1/nodes/gpu-1", {"spec": {"unschedulable": True}})
    plan(fleet, "gpu-1", SEVEN)
    node.fail_next()
    error = failure(fleet.mig_apply)
    assert (error.code, error.details["restored"], error.details["nodes"][0]["outcome"]) == ("refused", True, "failed")
    assert (node.layout, info(fleet, "gpu-1")["configuration"]) == ([TWO, None], "gpu-1-layout")
    assert held(plane, "gpu-1") == (True, False)

    # The manager has had a success by now, so this failure leaves the operands paused.
    node.fail_next()
    error = failure(fleet.mig_apply, rollback=False)
    assert (error.details["restored"], node.layout) == (False, [{}, None])
    assert "nvidia.com/gpu.deploy.device-plugin" in error.details["paused_operands"]
    assert "kubectl label node gpu-1 --overwrite" in str(error)
    shown = info(fleet, "gpu-1")
    assert (shown["state"], shown["plan_stale"], shown["drifted"]) == ("Failed", False, False)
    assert not plan(fleet, "gpu-1", SEVEN)["changed"]
    assert "as its failed change left it" in fleet.mig_plan(**PROD, state="absent", check_mode=True)["warnings"][0]

    assert fleet.mig_apply(**PROD)["changed"]
    assert (node.layout, held(plane, "gpu-1")) == ([SEVEN, None], (True, False))


def test_neither_an_old_success_nor_one_without_the_devices_counts(fleet, plane, node):
    plan(fleet, "gpu-1", SEVEN)
    node.freeze_manager()
    error = failure(fleet.mig_apply, timeout=1)
    assert (error.code, "has not taken up the layout" in str(error)) == ("timeout", True)
    shown = info(fleet, "gpu-1")
    assert (shown["configuration"], shown["state"], held(plane, "gpu-1")) == ("gpu-1-layout", "Applied", (False, False))

    node.stop_manager()
    assert "No MIG manager runs on gpu-1" in fleet.refusal("mig_apply", "refused", **PROD)
    node.start_manager()
    node.advertise_wrong = True
    eventually(lambda: node.runs)
    error = failure(fleet.mig_apply, timeout=3)
    assert "reports success, but the node advertises" in str(error)
    assert (node.layout, held(plane, "gpu-1")[0]) == ([TWO, None], False)


def test_a_manager_that_is_stuck_pending_is_reported_and_then_made_to_retry(fleet, plane, node):
    plan(fleet, "gpu-1", SEVEN)
    node.stall_next()
    error = failure(fleet.mig_apply, timeout=1)
    assert (error.code, held(plane, "gpu-1")[0], info(fleet, "gpu-1")["state"]) == ("timeout", True, "Applying")
    assert "is still pending" in str(error) and error.details["paused_operands"]
    # As a killed run of 0.4.0 left it, whose journal was the hold.
    journal = plane.admin.get("/api/v1/nodes/gpu-1")["metadata"]["annotations"][JOURNAL]
    marks = {JOURNAL: journal.replace(',"phase"', ',"was_cordoned":false,"phase"'), holds.ANNOTATION: None}
    plane.admin.merge_patch("/api/v1/nodes/gpu-1", {"metadata": {"annotations": marks}})
    assert info(fleet, "gpu-1")["unfinished"]
    fleet.mig_apply(**PROD)
    assert (node.layout, held(plane, "gpu-1")) == ([SEVEN, None], (False, False))


def test_a_node_that_was_not_restored_stays_cordoned_until_its_plan_is_applied_or_discarded(fleet, plane, node):
    plan(fleet, "gpu-1", SEVEN)
    holds.take(plane.admin, "gpu-1", holds.UPGRADE, "a test")
    assert "gpu-1 is held by upgrade since" in fleet.refusal("mig_apply", "node_busy", **PROD)
    assert (held(plane, "gpu-1"), node.runs) == ((True, False), [])
    fleet.mig_plan(**PROD, state="absent")
    assert "held by upgrade" in str(fleet.mig_plan(**PROD, demand={LARGE: 2})["warnings"])
    holds.release(plane.admin, "gpu-1", holds.UPGRADE)
    plan(fleet, "gpu-1", SEVEN)

    node.fail_next()
    assert "gpu-1 stays cordoned" in str(failure(fleet.mig_apply, rollback=False))
    # Neither a retry that is refused nor another plan lets it go.
    start(plane, gpu_pod("tolerant", "default", GPU, node="gpu-1"))
    fleet.refusal("mig_apply", "node_busy", **PROD)
    plan(fleet, "gpu-1", TWO, TWO)
    assert (held(plane, "gpu-1"), info(fleet, "gpu-1")["unfinished"]) == ((True, True), True)

    assert "as its failed change left it" in fleet.mig_plan(**PROD, state="absent")["warnings"][-1]
    assert (held(plane, "gpu-1")[0], holds.hold_of(plane.admin.get("/api/v1/nodes/gpu-1"))) == (False, None)


def killing(monkeypatch, at):
    """The run dies before its write number `at`, to the cluster or to the store. The lab's own client goes on."""
    writes, request, put = count(), Client._request, Store._put

    def step():
        if next(writes) >= at:
            raise Killed

    def send(client, method, path, *content):
        if method != "GET" and "dryRun" not in path and "Authorization" in client._headers():
            step()
        return request(client, method, path, *content)

    monkeypatch.setattr(Client, "_request", send)
    monkeypatch.setattr(Store, "_put", lambda *arguments, **fields: step() or put(*arguments, **fields))


def test_an_apply_that_is_killed_at_any_step_is_finished_by_the_next(fleet, plane, stack, node, monkeypatch):
    stack.run_seconds = 0.05
    for at in count():
        layout = {"1g.10gb": at % 7 + 1, **({"1g.20gb": 1} if at >= 7 else {})}
        plan_id = plan(fleet, "gpu-1", layout)["plan_id"]
        try:
            with monkeypatch.context() as patches:
                killing(patches, at)
                fleet.mig_apply(**PROD, plan_id=plan_id)
            break
        except Killed:
            fleet.mig_apply(**PROD, plan_id=plan_id)
        assert (node.layout, node.changes, held(plane, "gpu-1")) == ([layout, None], at + 1, (False, False))
        assert fleet.capacity_info(**PROD)["pool"]["gpus"][SMALL] == layout["1g.10gb"]
        assert not info(fleet, "gpu-1")["plan_saved"]
    assert at >= 7


def test_after_kill_9_nothing_is_granted_that_may_go_and_the_cordon_is_still_put_back(fleet, plane, stack, node):
    stack.run_seconds = 2
    plan(fleet, "gpu-1", TWO, SEVEN)
    with fleet.spawn("mig_apply", **PROD) as process:
        assert eventually(lambda: node.labels.get("nvidia.com/mig.config.state") == "pending")
        process.kill()
    assert (held(plane, "gpu-1"), info(fleet, "gpu-1")["unfinished"]) == ((True, True), True)
    fleet.refusal("tenant_envelope", "exceeds_pool", **PROD, tenant="vision", gpus={A100: 1})
    fleet.refusal("mig_plan", "in_use", **PROD, node="gpu-1", cards=cards(None, None))

    # Two at once, as when the first has outlived its playbook.
    results = [result_of(each) for each in [fleet.spawn("mig_apply", **PROD) for _ in range(2)]]
    assert {each.get("code") for each in results} <= {None, "conflict"} and not all("code" in it for it in results)
    assert (node.layout, node.changes, held(plane, "gpu-1")) == ([TWO, SEVEN], 1, (False, False))


def test_discarding_a_plan_frees_the_node_that_a_killed_run_held(fleet, plane, node, monkeypatch):
    plan(fleet, "gpu-1", SEVEN)
    with monkeypatch.context() as patches, pytest.raises(Killed):
        killing(patches, 2)
        fleet.mig_apply(**PROD)
    assert held(plane, "gpu-1") == (True, True)
    fleet.mig_plan(**PROD, state="absent")
    assert (held(plane, "gpu-1"), node.runs) == ((False, False), [])


@pytest.mark.parametrize("generated", [False, True])
def test_an_operator_that_we_did_not_install_is_switched_without_touching_other_nodes(
    fleet, plane, generated, monkeypatch
):
    with GpuStack(plane, NVIDIAS_GUIDE, generated) as stack:
        node, balanced = stack.add_node("gpu-1"), stack.add_node("balanced", config="all-balanced")
        by_hand = stack.add_node("by-hand")
        register(fleet, plane, stack)
        start(plane, gpu_pod("trainer", "default", "nvidia.com/mig-3g.40gb", node="balanced"))
        plan(fleet, "gpu-1", SEVEN)
        by_hand.carve_by_hand([TWO, None])
        eventually(lambda: info(fleet, "by-hand")["drifted"])
        assert "by-hand has 2 x 3g.40gb" in fleet.refusal("mig_apply", "conflict", **PROD)
        label(plane, "by-hand", "gpu.deploy.mig-manager", "false")
        assert eventually(lambda: not by_hand.pod)

        # Killed once the map is made, and then once it is filled but the operator does not read it yet.
        for at in (3, 1):
            with monkeypatch.context() as patches, pytest.raises(Killed):
                killing(patches, at)
                fleet.mig_apply(**PROD)
        assert "Helm values" in fleet.mig_apply(**PROD)["warnings"][0]
        assert plane.admin.get(POLICY)["spec"]["migManager"]["config"]["name"] == "accelfleet-mig-config"
        assert eventually(lambda: balanced.runs) == [("all-balanced", "success")]
        assert (node.layout, balanced.changes, by_hand.changes, balanced.killed_pods) == ([SEVEN, None], 0, 0, [])


def test_under_the_single_strategy_a_node_gets_one_profile_or_none(fleet, plane):
    with GpuStack(plane, installed_values({"mig": {"strategy": "single"}})) as stack:
        node = stack.add_node("gpu-1")
        register(fleet, plane, stack)
        error = failure(fleet.mig_plan, node="gpu-1", cards=cards(SEVEN))
        assert (error.code, error.details) == ("invalid_layout", {"cause": "strategy"})
        for demand, layout in (({SMALL: 1}, SEVEN), ({A100: 1}, None)):
            fleet.mig_plan(**PROD, demand=demand)
            fleet.mig_apply(**PROD)
            assert (node.layout, info(fleet, "gpu-1")["cards"]) == ([layout, layout], 2)
        by_hand = stack.add_node("by-hand")
        by_hand.carve_by_hand([TWO, TWO])
        assert "which its configuration all-disabled does not give" in eventually(
            lambda: info(fleet, "by-hand")["drift"]
        )
