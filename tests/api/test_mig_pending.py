"""MIG demand from the pods that the real scheduler leaves waiting."""

from tests.lab.gpu_stack import GpuStack, gpu_pod

from .logins import eventually
from .mig import PROD, SEVEN, SMALL, register, start

SLICE, PROJECT = "nvidia.com/mig-1g.10gb", "waits-for-slices"


def test_a_projects_waiting_pods_get_their_slices_and_a_strangers_do_not(fleet, plane):
    def waiting(namespace):
        pods = list(plane.admin.items(f"/api/v1/namespaces/{namespace}/pods"))
        return all(pod["status"].get("conditions") for pod in pods) and [
            sum("nodeName" not in it["spec"] for it in pods)
        ]

    with GpuStack(plane) as stack:
        stack.add_node("gpu-1")
        stack.add_node("gpu-2", layout=[SEVEN, None])
        register(fleet, plane, stack)
        fleet.tenant_envelope(**PROD, tenant="vision", gpus={SMALL: 4})
        fleet.project_quota(**PROD, tenant="vision", project=PROJECT, gpus={SMALL: 4})
        start(plane, gpu_pod("squatter", "default", SLICE, 6, node="gpu-2"))
        start(plane, gpu_pod("stranger", "default", "nvidia.com/mig-3g.40gb"))
        eventually(lambda: plane.admin.exists(f"/api/v1/namespaces/{PROJECT}/serviceaccounts/default"))
        eventually(lambda: plane.admin.get(f"/api/v1/namespaces/{PROJECT}/resourcequotas/accelfleet")["status"])
        for number in range(4):
            start(plane, gpu_pod(f"serve-{number}", PROJECT, SLICE))
        assert eventually(lambda: waiting(PROJECT) == [3] and waiting("default"))

        planned = fleet.mig_plan(**PROD, demand="Pending")
        assert [each["node"] for each in planned["plans"]] == ["gpu-1"]
        assert {name: count for name, count in planned["pool"]["after"].items() if "/" in name} == {SMALL: 14}
        assert "The demand leaves out the pods that are in no project: default/stranger." in planned["warnings"]
        assert fleet.repartition_step(**PROD, step="prepare", demand="pending")["plan_id"] == planned["plan_id"]

        fleet.mig_apply(**PROD, plan_id=planned["plan_id"])
        assert eventually(lambda: waiting(PROJECT) == [0])
        again = fleet.mig_plan(**PROD, demand="pending")
        assert (again["plan_id"], again["changed"]) == ("plan-none", False)
