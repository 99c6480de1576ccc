"""The table of purposes, and the manifests made from it."""

import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.accounts import Account, manifests
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.purposes import (
    OUR_MIG_CONFIG_MAP,
    PURPOSES,
    purposes_from,
)
from hypothesis import given
from hypothesis import strategies as st

ROOT = Path(__file__).parents[4]


def test_names_are_read_in_any_spelling_and_come_once_in_the_tables_order():
    names = ["MIG-Read", " Discovery", "vector-databases", "mig_read"]
    assert purposes_from(names) == ("discovery", "vector_databases", "mig_read")
    assert purposes_from(["jobs", "ALL"]) == tuple(PURPOSES)


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["telemtry"], "'telemtry', which is not a purpose. Did you mean telemetry?"),
        (["all", "project"], "Did you mean projects?"),
        (["root"], "extended_resources, renewal, all."),
        ([""], "'', which is not a purpose"),
        ([], "purposes is empty"),
    ],
)
def test_a_wrong_list_is_refused_with_advice(names, said):
    with pytest.raises(InvalidInput, match=re.escape(said)):
        purposes_from(names)


@given(st.lists(st.sampled_from([*PURPOSES, "all"]) | st.text(max_size=12), max_size=3))
def test_any_list_is_refused_or_gives_purposes_that_read_back(names):
    try:
        purposes = purposes_from(names)
    except InvalidInput:
        return
    assert purposes and set(purposes) <= set(PURPOSES)
    assert purposes_from(reversed(purposes)) == purposes


def test_no_rule_has_a_wildcard_or_a_verb_that_gives_more_rights():
    rules = [rule for purpose in PURPOSES.values() for rule in purpose.rules]
    words = {word for rule in rules for word in (*rule.verbs, *rule.resources, rule.group)}
    assert words & {"*", "escalate", "impersonate", "pods/exec", "nodes/proxy"} == set()
    assert [name for name, purpose in PURPOSES.items() if "pods/eviction" in str(purpose.rules)] == ["drain"]
    assert [rule.names for rule in rules if "bind" in rule.verbs] == [("admin", "edit", "view")]


def test_the_manifests_hold_a_role_and_a_binding_for_each_purpose_and_no_secret():
    made = manifests(Account(), ["mig_read", "renewal"])
    assert [(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]) for each in made] == [
        ("Namespace", None, "accelfleet-system"),
        ("ServiceAccount", "accelfleet-system", "accelfleet"),
        ("ClusterRole", None, "accelfleet:accelfleet-system:accelfleet:mig-read"),
        ("ClusterRoleBinding", None, "accelfleet:accelfleet-system:accelfleet:mig-read"),
        ("Role", "accelfleet-system", "accelfleet:accelfleet-system:accelfleet:renewal"),
        ("RoleBinding", "accelfleet-system", "accelfleet:accelfleet-system:accelfleet:renewal"),
    ]
    assert made[4]["rules"] == [
        {
            "apiGroups": [""],
            "resources": ["serviceaccounts/token"],
            "verbs": ["create"],
            "resourceNames": ["accelfleet"],
        }
    ]


def test_accounts_whose_names_join_alike_share_no_role():
    accounts = [Account("a-b", "c"), Account("a", "b-c"), Account("a", "b-c-mig")]
    names = {each["metadata"]["name"] for account in accounts for each in manifests(account, PURPOSES)[2:]}
    # Each also has a fence. The two policies that hold projects are everyone's.
    assert len(names) == 3 * (len(PURPOSES) + 1) + 2


def test_the_mig_rights_name_the_config_map_that_onboarding_makes():
    defaults = yaml.safe_load((ROOT / "roles/gpu_operator/defaults/main.yml").read_text())
    assert defaults["gpu_operator_mig_config_map"] == OUR_MIG_CONFIG_MAP


def test_the_manual_lists_every_purpose():
    assert re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs/cluster-access.md").read_text()) == [*PURPOSES]
