"""The playbook access's steps, with the holder's own kubeconfig against the real authorizer."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.tokens import claims
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig.client import client_for
from ansible_collections.accelfleet.core.plugins.module_utils._roles.access import rights

from tests.unit.hardware.nodes import gpu_node

from .generated_pods import L4, PROD
from .logins import eventually, login

NODES, SECRETS = "/api/v1/nodes", "/api/v1/namespaces/kube-system/secrets"


class Alice:
    def __init__(self, fleet, plane):
        self.fleet, self.plane, self.file = fleet, plane, fleet.folder / "papers/alice.yaml"
        (fleet.folder / "run").mkdir()
        self.admin = shutil.copy(plane.kubeconfig, fleet.folder / "run/cluster-prod.kubeconfig")

    def give(self, check_mode=False, sealed=False, **request):
        """The grant's result, and whether any step changed something."""
        options = {"request": {"name": "alice", "present": True, **request}, "cluster": "prod"}
        options |= {"kubeconfig": str(self.admin), **({} if sealed else {"dest": str(self.file)})}
        steps = [self.fleet.run("internal.access_step", check_mode, step=it, **options) for it in ("check", "grant")]
        if steps[1]["role"] or not options["request"]["present"]:
            options["api_url"] = self.plane.url
            steps.append(self.fleet.run("internal.access_step", check_mode, step="deliver", **options))
        return steps[1] | {"changed": any(step["changed"] for step in steps)}

    @property
    def token(self):
        return yaml.safe_load(self.file.read_text())["users"][0]["user"]["token"]

    def status(self, path, token=None, body=None):
        client = self.plane.client(token) if token else client_for(self.file)
        try:
            client.create(path, body, dryRun="All") if body else client.get(path)
        except FleetError as error:
            return error.details["http_status"]
        return 200


@pytest.fixture
def alice(fleet, plane):
    fleet.fleet_store()
    yield (holder := Alice(fleet, plane))
    holder.file.unlink(missing_ok=True)
    holder.give(present=False)


def test_view_reads_all_but_secrets_and_a_second_run_changes_nothing(alice, fleet, plane):
    assert alice.give(role="view", check_mode=True)["changed"]
    assert (alice.file.exists(), rights.on_cluster(plane.admin, "alice")) == (False, [])
    granted = alice.give(role="view", expires="2h")
    assert abs(claims(alice.token).expires - datetime.fromisoformat(granted["expires"])) < timedelta(seconds=5)
    assert (claims(alice.token).lifetime, alice.file.stat().st_mode & 0o777) == (7200, 0o600)
    assert eventually(lambda: alice.status("/api/v1/pods") == 200)
    assert [alice.status(NODES), alice.status(SECRETS)] == [200, 403]
    assert alice.status("/api/v1/namespaces", body={"metadata": {"name": "mine"}}) == 403
    assert not alice.give(role="view")["changed"]
    assert alice.token not in str([granted, fleet.audit_info()])


def test_an_earlier_token_gains_nothing_and_revoking_ends_all(alice, fleet, plane):
    alice.give(role="view")
    viewer = alice.token
    alice.give(role="admin")
    admin = alice.token
    assert [alice.status(SECRETS), alice.status(SECRETS, viewer) in (401, 403)] == [200, True]
    assert rights.holders(plane.admin) == ["alice"]
    assert alice.give(present=False).items() >= {"changed": True, "holders": None}.items()
    assert eventually(lambda: alice.status(SECRETS, admin) in (401, 403))
    assert (alice.file.exists(), rights.on_cluster(plane.admin, "alice")) == (False, [])
    assert alice.give(present=False).items() >= {"changed": False, "holders": []}.items()
    events = fleet.audit_info(kind="access", cluster="prod")["events"]
    assert [(it["action"], (it["after"] or {}).get("role")) for it in events] == [
        ("created", "view"),
        ("updated", "admin"),
        ("deleted", None),
    ]


def test_a_later_end_keeps_the_account_and_an_earlier_one_ends_it(alice, plane):
    def uid_after(expires):
        alice.give(role="view", expires=expires)
        return rights.on_cluster(plane.admin, "alice")[-1]["metadata"]["uid"]

    day = f"{datetime.now(UTC) + timedelta(days=20):%Y-%m-%d}"
    first, later = uid_after("7d"), uid_after(day)
    assert abs(claims(alice.token).expires - datetime.fromisoformat(f"{day}T00:00Z")) < timedelta(seconds=5)
    assert not alice.give(role="view", expires=day)["changed"]
    assert first == later != uid_after("1h")


def test_a_project_gives_its_members_role_until_it_is_removed(alice, fleet, plane):
    plane.add_nodes(gpu_node("l4-1", L4, 4))
    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    fleet.serving_pool(**PROD, nodes=["l4-1"])
    fleet.tenant_envelope(**PROD, tenant="people", gpus={L4: 1})
    project, own = PROD | {"tenant": "people", "project": "alices"}, "/api/v1/namespaces/alices/configmaps"
    alice.give(role="admin")
    assert alice.give(project="kube-system").items() >= {"role": None, "stays": "admin", "changed": False}.items()
    fleet.project_quota(**project, gpus={L4: 1})
    assert alice.give(project="alices")["role"] == "edit"
    assert [alice.status(own, body={"metadata": {"name": "a"}}), alice.status(NODES)] == [200, 403]
    assert not fleet.project_sync()["changed"]
    fleet.project_quota(**project, member_role="view")
    assert eventually(lambda: alice.status(own) == 403)
    assert alice.give(project="alices")["role"] == "view"
    assert "role bindings" not in str(fleet.project_quota(**project, state="absent")["warnings"])
    assert eventually(lambda: alice.status(own) == 403)


def test_without_a_file_it_is_sealed_in_the_store(alice, fleet):
    alice.give(role="view", sealed=True)
    assert not alice.give(role="view", sealed=True)["changed"]
    fleet.fleet_secret_files(name="access-alice", dest=str(fleet.folder / "out"))
    assert "items" in client_for(fleet.folder / "out/kubeconfig").get(NODES)
    alice.give(present=False, sealed=True)
    assert fleet.fleet_secret_info()["secrets"] == []


def test_another_kubeconfig_is_never_written_over(alice, plane):
    alice.file.parent.mkdir()
    shutil.copy(plane.kubeconfig, alice.file)
    with pytest.raises(FleetError, match="holds something other than the access of alice"):
        alice.give(role="view")
    assert rights.on_cluster(plane.admin, "alice") == []
