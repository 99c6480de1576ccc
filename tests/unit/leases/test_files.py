"""fleet_apply with ci-operator's and Boskos' files."""

import json
from dataclasses import replace

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Findings, Place
from ansible_collections.accelfleet.core.plugins.module_utils._input.manifests import manifests_in
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.leasing import acquire
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.model import PoolSpec
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.records import save_pools, stored_pool
from ansible_collections.accelfleet.core.plugins.module_utils._manifests.site_files import Declared, read_site_files
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fleet import Fleet

PROFILES = """\
cluster_profile_sets_config:
  tests_exceptions:
    acme(-priv)?/installer:
      .+:
        .*:
        - cleanup-.*
cluster_profiles:
- name: east
  cluster_type: aws
  owners:
  - org: acme
  - konflux: {tenant: ml, cluster_groups: [staging]}
  ip_pool_lease_type: east-ip-pools
- {name: west, cluster_type: aws, secret: shared, owners: []}
- {name: any, cluster_type: aws, set_members: [east, west]}
konflux:
  cluster_groups:
    staging: [stg-1]
"""
RESOURCES = """\
resources:
- {type: any-quota-slice, state: free, names: [east--us-east-1--0]}
- {type: boards, state: dirty, min-count: 1, max-count: 3}
- {type: any-quota-slice, state: free, names: [west--us-west-2--0]}
"""
RECORDS = [
    *(f"cluster-profile/{name}" for name in ("any", "east", "west")),
    "konflux-group/staging",
    *(f"lease-pool/{name}" for name in ("any-quota-slice", "boards")),
]


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


def files(fleet, **texts):
    for name, text in texts.items():
        (fleet.folder / f"{name}.yaml").write_text(text)
    return [str(fleet.folder / f"{name}.yaml") for name in texts]


def profile(fleet, name, **caller):
    return fleet.cluster_profile_info(name=name, **caller)["profiles"][0]


def pool(fleet, name):
    with fleet.opened() as store:
        return stored_pool(store, name)


def test_both_files_load_once_and_go_again(fleet):
    src = files(fleet, profiles=PROFILES, boskos=RESOURCES)
    assert sorted(fleet.fleet_apply(src=src, check_mode=True)["created"]) == RECORDS
    assert not fleet.path.exists()
    first = fleet.fleet_apply(src=src)
    (warning,) = first["warnings"]
    assert (sorted(first["created"]), "whoever owns them: east." in warning) == (RECORDS, True)
    assert pool(fleet, "any-quota-slice").free == ["east--us-east-1--0", "west--us-west-2--0"]
    assert (len(pool(fleet, "boards").dirty), pool(fleet, "boards").max_count) == (1, 3)
    assert profile(fleet, "east", tenant="ml", cluster="stg-1")["allowed"]
    assert profile(fleet, "east", org="acme", repo="installer", branch="main", test="cleanup-vpc")["allowed"]
    assert not profile(fleet, "east", org="acme", repo="installer", branch="main", test="e2e")["allowed"]
    typed = files(
        fleet, typed="\ufeff" + (PROFILES + "---\n" + RESOURCES).replace("\n", "\r\n").replace("-count", "Count")
    )
    assert not fleet.fleet_apply(src=typed, prune=True)["changed"]
    assert sorted(fleet.fleet_apply(src=src, state="absent")["deleted"]) == RECORDS
    assert not fleet.fleet_apply(src=src, state="absent")["changed"]


def test_a_group_that_is_not_defined_admits_nobody_until_it_is(fleet):
    loaded = fleet.fleet_apply(definition=PROFILES[: PROFILES.index("\nkonflux:")])
    assert [warning[:44] for warning in loaded["warnings"][1:]] == ["The Konflux group staging is not defined, so"]
    assert "the undefined group staging" in profile(fleet, "east", tenant="ml", cluster="stg-1")["refusal"]
    fleet.fleet_apply(definition={"konflux": {"cluster_groups": {"staging": ["stg-1"]}}}, prune=True)
    assert profile(fleet, "east", tenant="ml", cluster="stg-1")["allowed"]


def test_a_files_set_opens_its_members_until_it_is_changed_here(fleet):
    fleet.cluster_profile(name="secret", owners=["acme"])

    def stranger():
        found = profile(fleet, "any", org="stranger")
        return found["allowed"], found["opens"]

    for edit in ({"owners": ["acme"]}, {"set_members": ["east", "secret"]}):
        fleet.fleet_apply(definition=PROFILES)
        assert not fleet.cluster_profile(name="any", set_members=["east", "west"])["changed"]
        assert stranger() == (True, ["east"])
        fleet.cluster_profile(name="any", **edit)
        assert stranger() == (False, [])
    fleet.fleet_apply(definition=PROFILES)
    assert "whoever owns them: east, west." in fleet.cluster_profile(name="west", owners=["acme"])["warnings"][0]


def test_the_older_layout_keeps_what_it_cannot_say(fleet):
    fleet.cluster_profile(name="qe", cluster_type="aws", image_format="r/${component}", secret="old")
    older = "- profile: qe\n  config_map: qe\n  owners:\n  - {org: acme, repos: [web]}\n- profile: lab\n"
    warnings = fleet.fleet_apply(src=files(fleet, older=older))["warnings"]
    assert "config_map has no effect" in warnings[0]
    assert "gets its name as that: lab." in warnings[1]
    kept = [profile(fleet, "qe")[name] for name in ("cluster_type", "image_format", "secret", "owners")]
    assert kept == ["aws", "r/${component}", "cluster-secrets-qe", [{"org": "acme", "repos": ["web"]}]]


def test_resources_inside_a_config_map(fleet):
    inner = RESOURCES + "- {type: vm, max-count: 2, lifespan: 48h, needs: {boards: 1}, config: {type: x, content: y}}\n"
    inner += "- {type: any-quota-slice, state: dirty, names: [late]}\n"
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "resources"}, "data": {"config": inner}}
    mixed, unused = fleet.fleet_apply(src=files(fleet, boskos=yaml.safe_dump(config_map)))["warnings"]
    assert "given as free and as dirty" in mixed
    assert unused.endswith("only lends names: lifespan, config, needs.")
    assert (len(pool(fleet, "any-quota-slice").dirty), pool(fleet, "vm").max_count) == (3, 2)


def test_every_fault_is_reported_with_its_place(fleet):
    profiles = PROFILES.replace("cleanup-.*", "cleanup-(").replace("owners: []", "ownres: [{org: a}]")
    profiles = profiles.replace("\nkonflux:", "\n- {name: east}\n- {name: all, set_members: [any]}\nkonflux:")
    resources = RESOURCES + (
        "- {type: a, state: busy, names: [a_1, east--us-east-1--0]}\n"
        "- {type: b, names: [b], max-count: 1}\n- {type: c}\n- {type: boards, names: [d]}\n"
    )
    said = fleet.refusal("fleet_apply", "invalid_input", src=files(fleet, p=profiles, r=resources))
    expected = [
        "p.yaml: cluster_profile_sets_config.tests_exceptions has 'cleanup-(', which Python cannot read",
        "p.yaml, cluster_profiles[1]: west: unknown field 'ownres'. Did you mean owners?",
        "p.yaml, cluster_profiles[3]: east: is also declared in p.yaml, cluster_profiles[0].",
        "r.yaml, resources[3]: a: state 'busy' is not one that a resource can start in",
        "r.yaml, resources[3]: a: names[0] 'a_1' cannot name a resource",
        "r.yaml, resources[3]: a: names[1] east--us-east-1--0 is already a resource of any-quota-slice",
        "r.yaml, resources[4]: b: has both names and counts",
        "r.yaml, resources[5]: c: has no resources",
        "r.yaml, resources[6]: boards: is also declared in r.yaml, resources[1]",
        "p.yaml, cluster_profiles[4]: all: its member any is a set",
    ]
    faults = said.replace(", document 1, line 1", "").split("\n- ")[1:]
    assert [fault[: len(start)] for fault, start in zip(faults, expected, strict=True)] == expected


def test_a_clash_with_the_store_writes_nothing(fleet):
    fleet.fleet_apply(definition={"resources": [{"type": "other", "names": ["east--us-east-1--0"]}]})
    site = "kind: ProviderProfile\nmetadata: {name: edge}\nspec: {platform: baremetal, region: r, zones: [{name: z}]}\n"
    src = files(fleet, site=site, profiles=PROFILES, boskos=RESOURCES)
    assert "east--us-east-1--0 would be in the pools" in fleet.refusal("fleet_apply", "invalid_input", src=src)
    assert fleet.fleet_apply(src=src, prune=True)["deleted"] == ["lease-pool/other"]
    with fleet.opened() as store:
        acquire(store, "any-quota-slice", "job", "job")
    assert "job" in fleet.refusal("fleet_apply", "in_use", src=src, state="absent")


def test_prune_takes_only_of_the_kinds_that_the_documents_hold(fleet):
    fleet.fleet_apply(src=files(fleet, profiles=PROFILES, boskos=RESOURCES))
    with fleet.opened() as store:
        save_pools(store, [PoolSpec("jetsons", ["jetson-1"], of_devices=True)])

    def pruned(definition, **options):
        return sorted(fleet.fleet_apply(definition=definition, prune=True, **options)["deleted"])

    assert pruned({"platform": "baremetal", "region": "r", "zones": [{"name": "z"}]}, name="edge") == []
    assert pruned({"resources": [{"type": "boards", "max-count": 3}]}) == ["lease-pool/any-quota-slice"]
    assert pruned({"cluster_profiles": [{"name": "west"}]}) == [RECORDS[0], RECORDS[1], RECORDS[3]]


@pytest.mark.parametrize(
    "text",
    [
        "resources: [a.yaml, b.yaml]",
        "resources: [{type: aws_instance, name: web, mode: managed}]",
        "cluster_profile: aws",
        "cluster_profiles: [aws, gcp]",
        "profile: default",
        "- {profile: default, region: eu}",
        "- [a, b]",
        "{kind: ConfigMap, data: {values: 'resources: {cpu: 1}'}}",
    ],
)
def test_other_files_are_still_passed_over(fleet, text):
    created = fleet.fleet_apply(src=files(fleet, other=text, boskos=RESOURCES))["created"]
    assert sorted(created) == RECORDS[4:]


def test_the_inventory_passes_them_over_even_with_faults(fleet):
    files(fleet, profiles=PROFILES.replace("name:", "nmae:"), boskos=RESOURCES.replace("free", "busy"))
    findings = Findings()
    assert replace(read_site_files(fleet.folder.glob("*.yaml"), findings, ()), passed_over=[]) == Declared()
    assert findings == Findings()


def test_large_files_load_in_one_call_each(fleet):
    owners = [{"org": f"org-{number}", "repos": ["a", "b"]} for number in range(5)]
    profiles = [{"name": f"p{number}", "cluster_type": "aws", "owners": owners} for number in range(300)]
    resources = [{"type": f"t{n}", "names": [f"eu--t{n}-{i}" for i in range(500)]} for n in range(20)]
    src = files(fleet, p=json.dumps({"cluster_profiles": profiles}), r=json.dumps({"resources": resources}))
    assert [len(fleet.fleet_apply(src=[path])["created"]) for path in src] == [300, 20]
    assert pool(fleet, "t19").free[-1] == "eu--t19-499"
    assert not fleet.fleet_apply(src=src)["changed"]


keys = st.sampled_from(["name", "owners", "org", "repos", "konflux", "tenant", "type", "names", "max-count", "state"])
values = st.recursive(
    st.sampled_from([None, "", "a", "1", "(", "free"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=60)
@given(values)
def test_any_shape_gives_faults_and_no_crash(value):
    documents = [
        {"cluster_profiles": [{"name": "x", "owners": value}, value], "konflux": {"cluster_groups": {"g": value}}},
        {"cluster_profile_sets_config": {"tests_exceptions": value}},
        {"resources": [{"type": "x", "max-count": "1"}, {"type": "y", "names": value}, value]},
    ]
    findings = Findings()
    Declared(whole=True).add_manifests(manifests_in([(Place("f"), each) for each in documents], findings), findings)
    assert all(fault.startswith("f") for fault in findings.faults)
