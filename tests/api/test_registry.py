"""image_registry against the real API server and the real docker-registry."""

import base64
import json
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.identity import MARK
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client

from tests.fleet import task
from tests.lab.control_plane import free_ports
from tests.lab.registry import OTHER_PULL, PULL, PUSH, Registry, basic
from tests.unit.store.backends import Killed

from .logins import eventually, login
from .test_clusters import alter

PROD = {"cluster": "prod"}
PUSHER = {f"push_{name}": value for name, value in PUSH.items()}
UNTESTED = PROD | PULL | {"address": "registry.invalid/team", "test_connection": False}
NAME = "accelfleet-registry"
NUMBERS = count()


def serving(**how):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        with Registry(tmp_path_factory.mktemp("registry"), **how) as running:
            yield running

    return fixture


with_passwords, with_tokens = serving(tls=True), serving(auth="token", tls=True)
with_plain_tokens, open_to_all = serving(auth="token", tls=True, token_tls=False), serving(auth=None)


@pytest.fixture
def fleet(fleet, plane):
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "projects", "secrets"))
    yield fleet
    for namespace in secrets(plane):
        plane.admin.delete(path(namespace))
    for namespace in plane.admin.items("/api/v1/namespaces"):
        if (name := namespace["metadata"]["name"]).startswith("pull-") and "deletionTimestamp" not in namespace[
            "metadata"
        ]:
            plane.admin.merge_patch(f"/api/v1/namespaces/{name}", {"metadata": {"labels": None}})


@pytest.fixture
def spaces(plane):
    names = [f"pull-{next(NUMBERS):03}" for _ in range(3)]
    for name in names:
        plane.admin.create("/api/v1/namespaces", {"metadata": {"name": name}})
    return names


def to(registry):
    return PROD | {"address": f"{registry.host}/team", "ca_cert": registry.ca_cert}


def path(namespace):
    return f"/api/v1/namespaces/{namespace}/secrets/{NAME}"


def secrets(plane):
    found = plane.admin.items("/api/v1/secrets", fieldSelector=f"metadata.name={NAME}")
    return {each["metadata"]["namespace"]: each for each in found}


def auths(secret):
    return json.loads(base64.b64decode(secret["data"][".dockerconfigjson"]))["auths"]


def passwords(plane):
    return {name: next(iter(auths(secret).values()))["password"] for name, secret in secrets(plane).items()}


def states(result):
    return {each["namespace"]: each["state"] for each in result["registry"]["pull_secrets"]}


def new_project(fleet, **options):
    fleet.tenant_envelope(**PROD, tenant="vision", storage="1Ti")
    name = f"pull-{next(NUMBERS):03}"
    return name, fleet.project_quota(**PROD, tenant="vision", project=name, storage="1Gi", **options)


def cause(fleet, code, **options):
    with pytest.raises(FleetError) as caught:
        fleet.image_registry(**options)
    assert caught.value.code == code and "Pa55" not in str(caught.value)
    assert fleet.image_registry_info(**PROD)["registry"] is None
    return caught.value.details["cause"], caught.value.details["account"]


def test_a_registry_is_tested_stored_and_installed_once_and_no_password_shows(fleet, plane, with_passwords, spaces):
    options = to(with_passwords) | PULL | PUSHER | {"namespaces": spaces[:2]}
    before = fleet.records()
    dry = fleet.image_registry(**options, check_mode=True)
    assert dry["changed"] and (secrets(plane), fleet.records()) == ({}, before)

    results, output = fleet.play([task("image_registry", "made", **options)], "-vvv", "--diff")

    found = fleet.image_registry_info(**PROD)["registry"]
    assert results["made"]["changed"] and found["live"] and found["up_to_date"]
    assert (found["username"], found["push_username"], found["last_test"]["push"]) == ("puller", "pusher", "basic")
    assert [each["namespace"] for each in found["pull_secrets"] if each["last_written"]] == spaces[:2]
    installed = secrets(plane)
    assert {each["type"] for each in installed.values()} == {"kubernetes.io/dockerconfigjson"}
    assert [auths(each) for each in installed.values()] == [{options["address"]: PULL | {"auth": basic(PULL)[6:]}}] * 2
    again = fleet.image_registry(**options)
    assert not again["changed"] and secrets(plane) == installed
    assert not fleet.image_registry(**PROD)["changed"]
    shown = output + json.dumps([dry, again, fleet.audit_info()]) + fleet.path.read_bytes().decode("latin-1")
    hidden = ("Pa55", basic(PULL)[6:], installed[spaces[0]]["data"][".dockerconfigjson"][:40])
    assert f"Secret/{spaces[0]}/{NAME}" in output and [text for text in hidden if text in shown] == []


def test_each_way_to_fail_the_test_has_its_cause(fleet, plane, with_passwords, with_tokens, open_to_all):
    for good in (to(with_passwords), to(with_tokens)):
        assert cause(fleet, "refused", **good, username="puller", password="bad-Pa55") == ("wrong_password", "pull")
        assert cause(fleet, "refused", **good, **PULL, **PUSHER | {"push_password": "x"}) == ("wrong_password", "push")
        assert cause(fleet, "refused", **good) == ("sign_in_needed", "pull")
    for name, code, change in (
        ("untrusted_certificate", "refused", {"ca_cert": plane.ca_cert}),
        ("untrusted_certificate", "refused", {"ca_cert": ""}),
        ("tls", "refused", {"address": open_to_all.host}),
        ("tls", "refused", {"plain_http": True}),
        ("unreachable", "unreachable", {"address": f"127.0.0.1:{free_ports(1)[0]}"}),
        ("not_a_registry", "refused", {"address": plane.url.removeprefix("https://"), "ca_cert": plane.ca_cert}),
    ):
        assert cause(fleet, code, **to(with_passwords) | PULL | change)[0] == name


def test_a_token_service_gets_the_password_only_over_tls(fleet, with_tokens, with_plain_tokens):
    assert cause(fleet, "refused", **to(with_plain_tokens), **PULL)[0] == "insecure_token_service"
    assert with_plain_tokens.tokens.requests == []
    test = fleet.image_registry(**to(with_tokens), **PULL, **PUSHER)["registry"]["last_test"]
    assert (test["pull"], test["push"]) == ("token", "token")
    assert "not saved" in fleet.refusal("image_registry", "refused", **PROD, password="bad")
    assert fleet.image_registry(**PROD, test_connection=False)["registry"]["last_test"] == test
    untried = fleet.image_registry(**PROD, password="untried")
    assert untried["registry"]["last_test"] is None and "is untested" in untried["warnings"][0]
    assert fleet.image_registry(**PROD, password="untried")["warnings"] == []


def test_an_open_registry_needs_no_account(fleet, plane, open_to_all, spaces):
    options = PROD | {"address": open_to_all.host, "plain_http": True, "namespaces": spaces[:1]}
    assert "the pull account is untested" in fleet.image_registry(**options, **PULL)["warnings"][0]
    result = fleet.image_registry(**PROD, username="")
    assert result["registry"]["last_test"]["pull"] == "anonymous" and auths(secrets(plane)[spaces[0]]) == {}
    assert "its image registry" in fleet.refusal("cluster", "in_use", name="prod", state="absent")


def test_secrets_follow_the_projects_the_namespaces_and_the_password(fleet, plane, spaces):
    early, _ = new_project(fleet)
    fleet.image_registry(**UNTESTED, namespaces=spaces[:2])
    planned, dry = new_project(fleet, check_mode=True)
    assert f"Secret/{planned}/{NAME}" in [title for title, *_ in dry["diff"]]
    late, _ = new_project(fleet)
    assert passwords(plane) == dict.fromkeys([*spaces[:2], early, late], PULL["password"])
    assert not fleet.project_quota(**PROD, project=late)["changed"]
    assert not [title for title, *_ in fleet.image_registry(**PROD, **PUSHER)["diff"] if title.startswith("Secret")]

    fleet.image_registry(**PROD, password="rotated", namespaces=f"{spaces[1]}; {spaces[2].upper()}")
    fleet.project_quota(**PROD, project=early, state="absent")

    assert passwords(plane) == dict.fromkeys([*spaces[1:], late], "rotated")
    stored, live = (fleet.image_registry_info(**PROD, live=live)["registry"] for live in (False, True))
    assert stored == live | {"live": False} and [each["project"] for each in live["pull_secrets"]] == [0, 0, 1]
    assert fleet.image_registry(**PROD, state="absent", check_mode=True)["changed"] and len(secrets(plane)) == 3
    removed = fleet.image_registry(**PROD, state="absent")
    assert removed["changed"] and removed["registry"] is None and secrets(plane) == {}
    assert not fleet.image_registry(**PROD, state="absent")["changed"]


def test_changes_by_hand_are_reported_and_mended_without_any_project(fleet, plane, spaces):
    later = f"pull-{next(NUMBERS):03}"
    result = fleet.image_registry(**UNTESTED, namespaces=[*spaces, later])
    assert states(result)[later] == "no_namespace" and later in result["warnings"][0]
    plane.admin.create("/api/v1/namespaces", {"metadata": {"name": later}})
    plane.admin.delete(path(spaces[0]))
    edit = {"data": {".dockerconfigjson": "e30="}, "metadata": {"annotations": {"accelfleet.io/written": "<b>"}}}
    plane.admin.merge_patch(path(spaces[1]), edit)
    plane.admin.merge_patch(path(spaces[2]), edit | {"immutable": True})
    found = fleet.image_registry_info(**PROD)
    assert [*states(found).values()] == ["missing", "outdated", "outdated", "missing"] and not found["changed"]
    assert {each["last_written"] for each in found["registry"]["pull_secrets"]} == {None}

    assert len(fleet.project_sync(check_mode=True)["diff"]) == len(fleet.project_sync()["diff"]) == 4

    assert passwords(plane) == dict.fromkeys([*spaces, later], PULL["password"])
    assert not fleet.project_sync()["changed"]


def test_a_secret_that_is_not_ours_is_left_alone_even_if_it_comes_in_between(fleet, plane, spaces, monkeypatch):
    def add_theirs(namespace):
        theirs = {"metadata": {"name": NAME}, "stringData": {"mine": "1"}}
        return create(plane.admin, path(namespace).rpartition("/")[0], theirs)

    def overtaken(client, where, body):
        if where == f"/api/v1/namespaces/{spaces[1]}/secrets":
            theirs[spaces[1]] = add_theirs(spaces[1])
        return create(client, where, body)

    create = Client.create
    theirs = {spaces[0]: add_theirs(spaces[0])}
    monkeypatch.setattr(Client, "create", overtaken)
    result = fleet.image_registry(**UNTESTED, namespaces=spaces)
    assert [*states(result).values()] == ["not_ours", "not_ours", "up_to_date"]
    assert f"left alone in: {spaces[0]}, {spaces[1]}." in result["warnings"][0]
    fleet.image_registry(**PROD, state="absent")
    assert {name: each["metadata"] for name, each in secrets(plane).items()} == {
        name: each["metadata"] for name, each in theirs.items()
    }


@pytest.mark.parametrize("finish", ["image_registry", "project_sync"])
def test_what_a_killed_run_leaves_is_shown_and_removed(fleet, plane, spaces, monkeypatch, finish):
    def killed_at(method, **options):
        def dying(client, where, *body, **query):
            if spaces[1] in where and "dryRun" not in query:
                raise Killed
            return real(client, where, *body, **query)

        real = getattr(Client, method)
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(Client, method, dying)
            fleet.image_registry(**PROD, **options)
        return [[*states(fleet.image_registry_info(**PROD, live=live)).values()] for live in (False, True)]

    fleet.image_registry(**UNTESTED, namespaces=spaces[:2])
    assert killed_at("merge_patch", password="rotated") == [["outdated"] * 2, ["up_to_date", "outdated"]]
    assert killed_at("delete", state="absent") == [["unwanted"] * 2, ["unwanted"]]
    assert fleet.run(finish, **(PROD | {"state": "absent"} if finish == "image_registry" else {}))["changed"]
    assert secrets(plane) == {} and fleet.image_registry_info(**PROD)["registry"] is None


def test_a_run_that_is_overtaken_does_not_leave_its_older_password(fleet, plane, spaces, monkeypatch):
    def overtaken(client, where, body):
        if where.endswith("/secrets") and not done:
            done.append(True)
            fleet.image_registry(**PROD, **OTHER_PULL)
        return create(client, where, body)

    create, done = Client.create, []
    monkeypatch.setattr(Client, "create", overtaken)
    assert fleet.image_registry(**UNTESTED, namespaces=spaces)["registry"]["username"] == "reader"
    assert passwords(plane) == dict.fromkeys(spaces, OTHER_PULL["password"])


def test_without_the_purpose_secrets_a_project_is_made_with_a_warning(fleet, plane, spaces):
    fleet.image_registry(**UNTESTED, namespaces=spaces[:1])
    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    project, result = new_project(fleet)
    assert result["quota"]["synced"] and "needs the purpose secrets" in " ".join(result["warnings"])
    assert fleet.project_sync()["failures"] == {}
    found = fleet.image_registry_info(**PROD)
    assert states(found) == {spaces[0]: "up_to_date", project: "missing"} and not found["registry"]["live"]
    assert "purpose secrets" in fleet.refusal("image_registry", "refused", **PROD, password="rotated")
    assert "Or: force" in fleet.refusal("image_registry", "refused", **PROD, state="absent")


def test_a_namespace_that_refuses_the_secret_changes_nothing(fleet, plane, spaces):
    quotas = f"/api/v1/namespaces/{spaces[1]}/resourcequotas"
    plane.admin.create(quotas, {"metadata": {"name": "none"}, "spec": {"hard": {"secrets": "0"}}})
    assert eventually(lambda: plane.admin.get(f"{quotas}/none")["status"].get("used"))
    said = fleet.refusal("image_registry", "refused", **UNTESTED, namespaces=spaces)
    assert "exceeded quota" in said and "purpose" not in said and secrets(plane) == {}
    plane.admin.delete(quotas)


def test_a_cluster_that_is_away_or_anothers_is_not_written_to(fleet, plane, spaces):
    fleet.image_registry(**UNTESTED, namespaces=spaces[:1])
    plane.admin.merge_patch("/api/v1/namespaces/kube-system", {"metadata": {"annotations": {MARK: "another"}}})
    fleet.refusal("image_registry", "not_owner", **PROD, password="rotated")
    alter(fleet, "prod", api_url=f"https://127.0.0.1:{free_ports(1)[0]}")
    fleet.refusal("image_registry", "unreachable", **PROD, state="absent")
    assert "stay on prod" in fleet.image_registry(**PROD, state="absent", force=True)["warnings"][0]
    assert not fleet.image_registry(**PROD, state="absent")["changed"] and len(secrets(plane)) == 1

    alter(fleet, "prod", api_url=plane.url)
    plane.admin.merge_patch("/api/v1/namespaces/kube-system", {"metadata": {"annotations": {MARK: None}}})
    assert fleet.image_registry(**PROD, state="absent")["changed"] and secrets(plane) == {}
