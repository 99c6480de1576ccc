"""The repartition playbook, against the real API server with its quotas and disruption budgets."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clouds.isolation import isolated
from tests.lab.gpu_stack import NVIDIAS_GUIDE, GpuStack, gpu_pod, installed_values
from tests.unit.hardware.nodes import A100, GPU

from .logins import eventually, login
from .mig import LARGE, PROD, PURPOSES, SEVEN, SMALL, TWO, failure, held, plan, register, start

PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture
def stack(fleet, plane):
    with GpuStack(plane) as stack:
        stack.add_node("gpu-1", cards=1)
        stack.add_node("gpu-2", cards=1, layout=[SEVEN])
        register(fleet, plane, stack)
        yield stack


def repartition(fleet, *arguments, **variables):
    """Every variable is text, as a survey gives it."""
    given = {f"repartition_{name}": value for name, value in {**PROD, **variables}.items()}
    command = [Path(sys.executable).with_name("ansible-playbook"), "accelfleet.core.repartition", *arguments]
    environment = isolated(fleet.folder) | {"ANSIBLE_PIPELINING": "true"}
    run = subprocess.run(
        [*command, "-e", json.dumps(given)], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return run.returncode, run.stdout + run.stderr


def allowed(plane, project):
    hard = plane.admin.get(f"/api/v1/namespaces/{project}/resourcequotas/accelfleet")["spec"]["hard"]
    return {name.rpartition("/")[2]: count for name, count in hard.items() if count != "0"}


def test_two_teams_move_to_a_new_carve_up_in_one_run(fleet, plane, stack):
    for team, gpus in (("vision", {A100: 1}), ("speech", {SMALL: 7})):
        fleet.tenant_envelope(**PROD, tenant=team, gpus=gpus)
        fleet.project_quota(**PROD, tenant=team, project=f"moving-{team}", gpus=gpus)
    start(plane, gpu_pod("trainer", "default", GPU, node="gpu-1", owner="StatefulSet"))
    wanted = {
        "envelopes": "- {tenant: vision, gpus: {A100/3g.40gb: 2}}\r\n- {tenant: speech, gpus: A100/2g.20gb=3}\r\n",
        "quotas": json.dumps(
            [
                {"project": "moving-vision", "gpus": {"A100/3g.40gb": 2}},
                {"project": "moving-speech", "gpus": {"A100/2g.20gb": 2}},
                {"project": "moving-new", "tenant": "speech", "gpus": {"A100/2g.20gb": 1}},
            ]
        ),
    }
    prepare = {**PROD, "step": "prepare", **wanted}
    assert "trainer" in fleet.refusal("repartition_step", "node_busy", **prepare)
    too_much = {"quotas": wanted["quotas"].replace('40gb": 2', '40gb": 3'), "drain": True}
    assert "3 would be granted" in fleet.refusal("repartition_step", "exceeds_envelope", **prepare | too_much)
    assert "would now be" in fleet.refusal("repartition_step", "conflict", **prepare, plan_id="plan-0123")

    assert "mean repartition_demand?" in fleet.refusal(
        "repartition_step", "invalid_input", **prepare, variables=["repartition_demnad"]
    )
    fleet.cluster(name="prod", **login(plane, *PURPOSES[:-1]))
    assert "needs the purpose drain" in fleet.refusal("repartition_step", "refused", **prepare, drain=True)
    fleet.cluster(name="prod", **login(plane, *PURPOSES))

    before = fleet.records()
    status, output = repartition(fleet, "--check", **wanted)
    assert (status, fleet.records(), "would be refused (node_busy)" in output) == (0, before, True), output
    assert f"envelope of vision: 1 x {A100} -> 2 x {LARGE}" in output
    plan_id = output.partition("plan_id: ")[2].split()[0]

    status, output = repartition(fleet, **wanted, drain="true", plan_id=plan_id, demand="", batch_size="1")
    assert status == 0, output
    assert output.index("Repartition gpu-2") < output.index("Repartition gpu-1")
    assert "gpu-1: the new layout is in place" in output
    capacity = fleet.capacity_info(**PROD)
    assert capacity["pool"]["granted"]["gpus"] == {LARGE: 2, f"{A100}/2g.20gb": 3}
    assert (capacity["pool"]["gpus"].keys(), capacity["shortfall"]) == ({LARGE, f"{A100}/2g.20gb"}, [])
    assert [allowed(plane, f"moving-{name}") for name in ("vision", "speech", "new")] == [
        {"mig-3g.40gb": "2"},
        {"mig-2g.20gb": "2"},
        {"mig-2g.20gb": "1"},
    ]
    assert [(node.killed_pods, held(plane, name)) for name, node in stack.nodes.items()] == [([], (False, False))] * 2

    again = fleet.repartition_step(**prepare, plan_id=plan_id)
    assert (again["changed"], again["batches"]) == (False, [])
    assert not fleet.repartition_step(**prepare | {"step": "finish"})["changed"]


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_drain_of_a_sites_only_worker_leaves_nfds_master_a_node_or_is_refused(fleet, plane, is_ours):
    with GpuStack(plane, installed_values() if is_ours else NVIDIAS_GUIDE) as stack:
        node = stack.add_node("gpu-1", cards=1)
        stack.run_nfd_master()
        stack.add_plain_node("gateway", taints=[{"key": "CriticalAddonsOnly", "value": "true", "effect": "NoSchedule"}])
        register(fleet, plane, stack)
        start(plane, gpu_pod("trainer", "default", GPU, node="gpu-1", owner="StatefulSet"))
        plan(fleet, "gpu-1", SEVEN)
        if not is_ours:
            for step in ("prepare", "drain"):
                said = fleet.refusal("repartition_step", "node_busy", **PROD, step=step, drain=True)
                assert "would evict Node Feature Discovery's master" in said
            assert plane.admin.exists(f"{PODS}/trainer") and held(plane, "gpu-1") == (False, False)
            return
        fleet.repartition_step(**PROD, step="prepare", drain=True)
        fleet.repartition_step(**PROD, step="drain")
        fleet.mig_apply(**PROD, timeout=20)
        (master,) = plane.admin.items(f"{stack.home}/pods", labelSelector="role=master")
        assert (master["spec"]["nodeName"], node.labels["nvidia.com/mig-1g.10gb.count"]) == ("gateway", "7")


def test_the_roll_stops_at_the_first_failure(fleet, plane, stack):
    first, second = stack.nodes.values()
    fleet.tenant_envelope(**PROD, tenant="speech", gpus={SMALL: 7})
    first.fail_next()
    status, output = repartition(fleet, envelopes="{tenant: speech, gpus: A100/3g.40gb=4}")
    assert status != 0 and "The previous layout is restored" in " ".join(output.split()), output
    assert f"stay lowered:\nenvelope of speech: 7 x {SMALL} -> nothing" in output
    assert (first.layout, second.runs) == ([None], [])

    back = {**PROD, "envelopes": [{"tenant": "speech", "gpus": {SMALL: 7}}]}
    assert fleet.repartition_step(**back, step="prepare")["batches"] == []
    fleet.repartition_step(**back, step="finish")
    assert fleet.capacity_info(**PROD)["pool"]["granted"]["gpus"] == {SMALL: 7}
    assert not any(node["plan_saved"] for node in fleet.mig_info(**PROD)["nodes"])


def test_a_node_gives_up_granted_slices_only_after_another_has_made_them(fleet, stack):
    fleet.tenant_envelope(**PROD, tenant="speech", gpus={SMALL: 7})
    stack.add_node("gpu-3", cards=1)
    fleet.cluster_discovery()
    fleet.serving_pool(**PROD, nodes=["gpu-3"])
    plan(fleet, "gpu-3", SEVEN)
    plan(fleet, "gpu-2", TWO)
    assert "the other saved plans" in fleet.refusal("mig_apply", "takes_granted_capacity", **PROD, nodes=["gpu-2"])
    assert fleet.mig_apply(**PROD, nodes=["gpu-2"], followed_by=["gpu-3"], check_mode=True)["changed"]
    assert fleet.repartition_step(**PROD, step="prepare")["batches"] == [["gpu-3"], ["gpu-2"]]
    assert fleet.repartition_step(**PROD, step="prepare", nodes=[])["batches"] == []
    assert "saved for gpu-2, gpu-3" in fleet.refusal(
        "repartition_step", "conflict", **PROD, step="prepare", demand={LARGE: 2}
    )


def test_a_drain_honours_disruption_budgets_and_spares_what_would_be_lost(fleet, plane, stack):
    plan(fleet, "gpu-1", TWO)
    start(plane, gpu_pod("notebook", "default", GPU, node="gpu-1", labels={"app": "kept"}))
    budget = {"metadata": {"name": "kept"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "kept"}}}}
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    plane.admin.create(budgets, budget)
    assert eventually(lambda: plane.admin.get(f"{budgets}/kept")["status"]["currentHealthy"])
    drain = {"step": "drain", "nodes": ["gpu-1"]}
    assert "notebook has no controller" in fleet.refusal("repartition_step", "node_busy", **PROD, **drain)

    error = failure(fleet.repartition_step, **drain, drain_force=True, drain_timeout=1)
    assert (error.code, "disruption budget" in str(error)) == ("node_busy", True)
    assert (plane.admin.exists(f"{PODS}/notebook"), held(plane, "gpu-1")) == (True, (False, False))

    plane.admin.delete(f"{budgets}/kept")
    assert fleet.repartition_step(**PROD, **drain, drain_force=True)["evicted"] == ["default/notebook"]
    assert held(plane, "gpu-1") == (True, True)
    fleet.mig_apply(**PROD)
    assert (stack.nodes["gpu-1"].layout, held(plane, "gpu-1")) == ([TWO], (False, False))
