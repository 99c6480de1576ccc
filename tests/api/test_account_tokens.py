"""A token never gains a purpose, and the store's login outlives the account's other tokens."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.tokens import claims
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.modules import cluster_access

from tests.unit.store.backends import Killed

from .logins import eventually

ACCOUNT = accounts.Account("token-holders", "shared")
PATH = "/api/v1/namespaces/token-holders/serviceaccounts/shared"
SECRETS = "/api/v1/namespaces/kube-system/secrets"


def give(plane, check_mode=False, **options):
    options = {"kubeconfig": str(plane.kubeconfig), **vars(ACCOUNT), **options}
    return cluster_access.act(
        ArgumentSpecValidator(cluster_access.ARGUMENT_SPEC).validate(options).validated_parameters, check_mode
    )


def status_of(plane, token, path=SECRETS):
    try:
        plane.client(token).get(path)
    except FleetError as error:
        return error.details["http_status"]
    return 200


def stored_token(fleet, name="prod"):
    with fleet.opened() as store:
        return store.secrets(store.get(CLUSTER, name))["token"]


@pytest.fixture
def fleet(fleet, plane):
    """With the cluster registered under a token of the account."""
    fleet.fleet_store()
    token = give(plane, expires="30d").values["token"]
    assert eventually(lambda: status_of(plane, token, "/api/v1/nodes") == 200)
    fleet.cluster(name="prod", api_url=plane.url, ca_cert=plane.ca_cert, token=token)
    yield fleet
    accounts.revoke(plane.admin, ACCOUNT, dry=False)


def test_adding_a_purpose_ends_the_earlier_tokens_and_replaces_the_stores(fleet, plane, monkeypatch):
    # Never used, so that the server has no answer about it to remember.
    lent, before = give(plane, expires="1h").values["token"], stored_token(fleet)
    added = {"metadata": {"annotations": {"team": "vision"}}, "imagePullSecrets": [{"name": "pull"}]}
    plane.admin.merge_patch(PATH, added)
    account = plane.admin.get(PATH)

    rehearsed = give(plane, purposes=["discovery", "secrets"], check_mode=True)
    assert rehearsed.warnings == [
        "Adding secrets ends the earlier tokens of token-holders/shared. The store's, for prod, is replaced."
    ]
    assert (plane.admin.get(PATH), stored_token(fleet)) == (account, before)

    waits = []
    look = lambda _: waits.append((plane.admin.exists(PATH), accounts.held_purposes(plane.admin, ACCOUNT)))  # noqa: E731
    monkeypatch.setattr(accounts, "time", SimpleNamespace(sleep=look))
    made = give(plane, purposes=["discovery", "secrets"])
    assert (waits, made.warnings) == ([(False, {"discovery"})], rehearsed.warnings)
    for token in (made.values["token"], stored_token(fleet)):
        assert eventually(lambda token=token: status_of(plane, token) == 200)
    assert status_of(plane, lent) == 401
    assert timedelta(seconds=claims(stored_token(fleet)).lifetime) == timedelta(days=30)
    anew = plane.admin.get(PATH)
    assert (anew["metadata"]["annotations"], anew["imagePullSecrets"]) == ({"team": "vision"}, [{"name": "pull"}])

    assert (give(plane).changed, give(plane).values["purposes"]) == (False, ["discovery", "secrets"])
    assert give(plane, purposes=["discovery"]).changed and len(waits) == 1


def test_no_token_is_ended_if_the_stores_could_not_be_replaced(fleet, plane):
    account = plane.admin.get(PATH)
    with pytest.raises(FleetError, match="does not open the store"):
        give(plane, purposes=["discovery", "secrets"], master_key="A" * 43 + "=")
    assert (plane.admin.get(PATH), accounts.held_purposes(plane.admin, ACCOUNT)) == (account, {"discovery"})


def test_another_holders_account_leaves_the_stores_login_alone(fleet, plane):
    before = stored_token(fleet)
    give(plane, name="other")
    assert "The store has none of them" in give(plane, name="other", purposes=["events"]).warnings[0]
    assert stored_token(fleet) == before


def test_a_run_that_is_killed_while_the_account_is_gone_is_finished_by_the_next(fleet, plane, monkeypatch):
    def kill(_):
        raise Killed

    before = stored_token(fleet)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(accounts, "time", SimpleNamespace(sleep=kill))
        give(plane, purposes=["discovery", "secrets"])
    give(plane, purposes=["discovery", "secrets"])
    assert stored_token(fleet) != before and eventually(lambda: status_of(plane, stored_token(fleet)) == 200)


def test_onboard_brings_the_purposes_that_it_gave_up_to_date_and_ends_tokens_only_for_a_new_one(fleet, plane):
    def enrol(*purposes):
        options = {"kubeconfig": str(plane.kubeconfig), "cluster": "site", "server": "gw", "local_url": plane.url}
        return fleet.cluster_enrol(**options, ssh=[], purposes=list(purposes), take_over=False)

    fleet.cluster(name="prod", state="absent")
    account, volumes = accounts.Account(name="accelfleet-onboard"), "/api/v1/persistentvolumes"
    accounts.revoke(plane.admin, account, dry=False)
    enrol("autoscale")
    token = stored_token(fleet, "site")
    # As an earlier release made it.
    role = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/accelfleet:{account.namespace}:{account.name}:autoscale"
    rules = [rule for rule in plane.admin.get(role)["rules"] if rule["resources"] != ["persistentvolumes"]]
    plane.admin.merge_patch(role, {"rules": rules})
    assert eventually(lambda: status_of(plane, token, volumes) == 403)
    assert enrol()["changed"] and stored_token(fleet, "site") == token
    assert eventually(lambda: status_of(plane, token, volumes) == 200)

    copied = accounts.request_token(plane.admin, account, 600)
    assert enrol("secrets")["registration"]["status"] == "Connected"
    assert eventually(lambda: status_of(plane, stored_token(fleet, "site")) == 200)
    assert status_of(plane, copied) == 401 and not enrol()["changed"]
    accounts.revoke(plane.admin, account, dry=False)
    assert "name: accelfleet-onboard and state: absent" in fleet.cluster(name="site", state="absent")["warnings"][0]
