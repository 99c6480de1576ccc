"""The modules cluster_profile and cluster_profile_info, and what a job looks up."""

import json

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import NotFound, NotOwner
from ansible_collections.accelfleet.core.plugins.module_utils._leases.profiles.model import Caller
from ansible_collections.accelfleet.core.plugins.module_utils._leases.profiles.records import member_for, profile_for

from tests.fleet import Fleet


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


def lacks(fleet, name):
    (profile,) = fleet.cluster_profile_info(name=name)["profiles"]
    assert profile["ready"] == (not profile["lacks"])
    return [(each["what"], each["name"]) for each in profile["lacks"]]


def test_defaults_edits_and_removal(fleet):
    assert fleet.cluster_profile(name="Lab", check_mode=True)["profile"]["lease_type"] == "lab-quota-slice"
    assert fleet.cluster_profile_info()["profiles"] == []
    made = fleet.cluster_profile(name="Lab", owners=[{"org": "Acme", "repos": "web, api"}])["profile"]
    assert (made["cluster_type"], made["secret"]) == ("lab", "cluster-secrets-lab")
    assert made["owners"] == [{"org": "Acme", "repos": ["web", "api"]}]
    assert not fleet.cluster_profile(name="lab")["changed"]
    edited = fleet.cluster_profile(name="lab", secret="shared", image_format="r.example/${component}")
    assert edited["profile"]["owners"] == made["owners"]
    assert "secret: shared" in edited["diff"][0][2]
    cleared = fleet.cluster_profile(name="lab", secret="", owners=[])["profile"]
    assert (cleared["secret"], cleared["owners"]) == ("cluster-secrets-lab", [])
    assert cleared["image_format"] == "r.example/${component}"
    assert [fleet.cluster_profile(name="lab", state="absent")["changed"] for _ in range(2)] == [True, False]


def test_an_owner_may_be_a_plain_name(fleet):
    short = ["acme", "partner/web", {"org": "b"}, "partner/api"]
    assert fleet.cluster_profile(name="lab", owners=short)["changed"]
    full = [{"org": "acme"}, {"org": "partner", "repos": ["web", "api"]}, {"org": "b"}]
    assert not fleet.cluster_profile(name="lab", owners=full)["changed"]


def test_an_empty_list_of_repositories_stays_closed(fleet):
    fleet.cluster_profile(name="lab", owners=[{"org": "acme", "repos": []}])
    (profile,) = fleet.cluster_profile_info(org="acme", repo="web")["profiles"]
    assert not profile["allowed"]
    assert "acme (no repository)" in profile["refusal"]


def test_info_says_what_is_lacking_without_the_master_key(fleet):
    fleet.fleet_store()
    fleet.cluster_profile(name="gov", cluster_type="aws-usgov")
    assert lacks(fleet, "gov") == [("pool", "gov-quota-slice"), ("secret", "cluster-secrets-gov"), ("key", ".awscred")]
    fleet.fleet_apply(definition={"resources": [{"type": "gov-quota-slice", "max-count": 2}]})
    fleet.fleet_secret(name="cluster-secrets-gov", data={"ssh-publickey": "ssh-ed25519 AAAA"})
    assert lacks(fleet, "gov") == [("key", ".awscred")]
    fleet.fleet_secret(name="cluster-secrets-gov", data={".awscred": "hunter2"})
    fleet.key_file.unlink()
    assert lacks(fleet, "gov") == []
    assert "hunter2" not in json.dumps(fleet.cluster_profile_info())


def test_a_set(fleet):
    fleet.cluster_profile(name="one")
    fleet.cluster_profile(name="any")
    assert fleet.cluster_profile(name="any", set_members=["one", "two"])["profile"]["secret"] is None
    fleet.fleet_apply(definition={"resources": [{"type": "any-quota-slice", "names": ["one--eu--0", "eu--1"]}]})
    assert lacks(fleet, "any") == [("pool", "any-quota-slice"), ("secret", "cluster-secrets-one"), ("member", "two")]
    with fleet.opened() as store:
        the_set = profile_for(store, "ANY", Caller("acme"))
        assert member_for(store, the_set, "one--eu--0").secret == "cluster-secrets-one"
        for lease, said in (("one--0", "picks no member"), ("x--eu--0", "picks no"), ("two--eu--0", "not in the")):
            with pytest.raises(NotFound, match=said):
                member_for(store, the_set, lease)
        with pytest.raises(NotOwner, match="Use any"):
            profile_for(store, "one", Caller("acme"))
        with pytest.raises(NotFound, match="Did you mean any"):
            profile_for(store, "anny", Caller("acme"))
    assert "in use by any" in fleet.refusal("cluster_profile", "in_use", name="one", state="absent")
    for options in ({"name": "one", "set_members": ["x"]}, {"name": "all", "set_members": ["any"]}):
        assert "sets do not nest" in fleet.refusal("cluster_profile", "invalid_input", **options)
    assert "Leave out secret" in fleet.refusal("cluster_profile", "invalid_input", name="any", secret="x")
    assert fleet.cluster_profile(name="any", set_members=[])["profile"]["secret"] == "cluster-secrets-any"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"name": " "}, "name is missing"),
        ({"name": "a b"}, "name 'a b' is not allowed"),
        ({"owners": ["acme/"]}, "has a '/'"),
        ({"owners": [{"org": "acme/web"}]}, "has a '/'"),
        ({"owners": [{"org": "a", "repo": ["b"]}]}, "Did you mean repos?"),
        ({"owners": [{"org": "a"}, {"org": "a"}]}, "the org a twice"),
        ({"owners": [{"org": "a", "konflux": {"tenant": "t"}}]}, "either org or konflux"),
        ({"owners": [{"konflux": {"clusters": ["c"]}}]}, "owners[0].konflux.tenant is missing"),
        ({"secret": "[default]\naws_secret_access_key=x"}, "secret (a text of 33 characters)"),
    ],
)
def test_refusals(fleet, options, said):
    assert said in fleet.refusal("cluster_profile", "invalid_input", **{"name": "lab"} | options)
