"""What a restore of the store brings back does not reach a cluster until it is accepted."""

from tests.unit.hardware.nodes import A100, GPU, gpu_node

from .logins import login

PROD = {"cluster": "prod"}


def test_revoked_access_stays_revoked_until_the_restore_is_accepted(fleet, plane):
    team, closed = (PROD | {"tenant": "vision", "project": f"restored-{name}"} for name in "ab")
    plane.add_nodes(gpu_node("gpu-1", cards=4))
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    fleet.serving_pool(**PROD, nodes=["gpu-1"])
    fleet.tenant_envelope(**PROD, tenant="vision", gpus={A100: 4})
    fleet.project_quota(**team, gpus={A100: 1}, members=["alice", "bob"], isolate=False, pod_security="privileged")
    fleet.project_quota(**closed, gpus={A100: 2})
    fleet.fleet_store(copy_to=(backup := str(fleet.folder / "backup.db")))
    fleet.project_quota(**team, members=["alice"], isolate=True, pod_security="baseline")
    fleet.project_quota(**closed, state="absent")
    fleet.project_quota(**(later := team | {"project": "restored-c", "gpus": {A100: 1}}))

    def live():
        rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{team['project']}/rolebindings/accelfleet-edit"
        quota = plane.admin.get(f"/api/v1/namespaces/{closed['project']}/resourcequotas/accelfleet")
        return [each["name"] for each in plane.admin.get(rbac)["subjects"]], quota["spec"]["hard"][f"requests.{GPU}"]

    assert "is a copy" in fleet.project_sync(store=backup)["failures"]["prod"]
    restore = {"store": backup, "copy_to": str(fleet.path), "overwrite": True}
    (ledger,) = (each for each in fleet.fleet_store(**restore)["undone"] if each["kind"] == "ledger")
    assert "bob" in str(ledger["after"]) and "bob" not in str(ledger["before"])
    assert ledger["before"][f"project {closed['project']}"] is None
    assert "bob" in fleet.project_sync()["failures"]["prod"]

    # The same where nothing is left that knows of the revocations.
    fleet.path.unlink()
    assert "not all that it undoes is known" in fleet.fleet_store(**restore)["warnings"][0]
    for check_mode in (True, False):
        stopped = fleet.project_sync(check_mode=check_mode)
        assert not stopped["changed"]
        for part in (
            "bob gets the role edit",
            f"{GPU} rises from 0 to 2",
            "its isolation ends",
            "level falls from baseline to privileged",
            "accept_restore: true",
        ):
            assert part in stopped["failures"]["prod"]
    assert "bob" in fleet.refusal("project_quota", "conflict", **team, gpus={A100: 2})
    assert live() == (["alice"], "0")

    # The store has a card to spare only because it has forgotten who got them.
    new = team | {"project": "restored-d", "gpus": {A100: 1}}
    assert f"{GPU} rises from 0 to 1" in fleet.refusal("project_quota", "conflict", **new)
    assert not plane.admin.exists("/api/v1/namespaces/restored-d")
    fleet.project_quota(**later)
    fleet.project_quota(**team, members=["alice"], isolate=True, pod_security="baseline")
    fleet.fleet_store(accept_restore=True)
    fleet.refusal("project_quota", "exceeds_envelope", **new)
    fleet.project_quota(**team, members=["alice", "carol"])
    assert fleet.project_sync()["failures"] == {}
    assert live() == (["alice", "carol"], "2")
