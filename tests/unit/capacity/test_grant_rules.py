"""The rules behind a grant's objects. What the API server makes of those is in tests/api/test_grants.py."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._base.names import is_label_value, is_subdomain
from ansible_collections.accelfleet.core.plugins.module_utils._capacity import fields
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.devices import class_of, label_safe
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Quota, only_takes_away
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.resource_quotas import divided
from hypothesis import given
from hypothesis import strategies as st

ALICE, BOB = ({"kind": "User", "name": name} for name in ("alice", "bob"))
GRANT = {"amounts": {"cpu": 2, "gpus:L4": 2}, "members": [ALICE], "isolate": True, "borrow": 1}


@given(st.integers(0, 1000), st.dictionaries(st.sampled_from("abc"), st.integers(0, 500), min_size=1))
def test_a_divided_count_is_whole_and_fits_where_it_can(count, weights):
    parts = divided(count, weights)
    assert sum(parts.values()) == count
    assert count > sum(weights.values()) or all(parts[name] <= weights[name] for name in weights)


@given(st.text(min_size=1, max_size=90))
def test_any_flavor_gives_a_label_and_a_class(flavor):
    assert is_label_value(label_safe(flavor)) and is_subdomain(class_of("nvidia.com/gpu", flavor))


def test_flavors_under_one_resource_have_classes_of_their_own():
    flavors = ["A100", "A100-SHARED", "A100/1g.10gb", "A100/1g.10gb-SHARED", "A100/1g.10gb+me", "A100/1g.10gb-me"]
    assert len({class_of("nvidia.com/gpu", each) for each in flavors}) == len(flavors)
    sliced = [class_of("nvidia.com/mig-1g.10gb", each) for each in flavors[2:4]]
    assert sliced == ["accelfleet-a100", "accelfleet-a100-shared"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"amounts": {"cpu": 2, "gpus:L4": 1}}, True),
        ({"members": []}, True),
        ({"member_role": "view"}, True),
        ({"pod_security": "restricted", "borrow": 0}, True),
        ({"enforced": True}, False),
        ({"amounts": {"gpus:L4": 1}}, False),
        ({"amounts": {"cpu": 1, "gpus:H100": 1}}, False),
        ({"members": [BOB]}, False),
        ({"member_role": "admin"}, False),
        ({"isolate": False}, False),
        ({"borrow": 2}, False),
        ({"pod_security": "privileged"}, False),
        ({"priority_classes": ["high"]}, False),
        ({"device_classes": {"gpu.nvidia.com": 1}}, False),
    ],
    ids=str,
)
def test_what_counts_as_a_revocation(change, expected):
    before, after = (Ledger(quotas={"p": Quota("t", **each)}) for each in (GRANT, GRANT | change))
    assert only_takes_away(before, after) is expected


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"borrow": -1}, "borrow '-1' is not a whole number"),
        ({"pod_security": "strict"}, "Use privileged or baseline or restricted"),
        ({"priority_classes": ["accelfleet-borrowed"]}, "come with gpus and borrow"),
        ({"priority_classes": ["Very High"]}, "Name a PriorityClass"),
        ({"device_classes": {"nvidia.com/gpu": 1}}, "cannot name a DeviceClass"),
    ],
    ids=str,
)
def test_a_bad_setting_is_explained(options, said):
    with pytest.raises(InvalidInput, match=said):
        fields.read_project(options)
