"""Names, locations and the verdict on a write whose answer was lost."""

from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._base.names import is_subdomain
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends import hub_objects
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub_objects import (
    has_landed,
    object_name,
    with_new_write,
)
from ansible_collections.accelfleet.core.plugins.module_utils._store.locations import HubLocation, located, with_login
from hypothesis import given
from hypothesis import strategies as st

NAMES = st.text() | st.text("aA-._", max_size=300)


@given(st.sampled_from(["device", "secret"]), NAMES, NAMES)
def test_each_record_has_a_valid_object_name_of_its_own(kind, one, other):
    name = object_name(kind, one)
    assert is_subdomain(name)
    assert (object_name(kind, other) == name) == (one == other)
    assert object_name(kind, name) != name or name == one


@given(st.integers(0, 8), st.booleans(), st.integers(1, 8))
def test_the_verdict_on_a_write_is_never_wrong_and_is_known_while_the_record_remembers(before, landed, later):
    def after(writes, number):
        return after(with_new_write(writes), number - 1) if number else writes

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub_objects, "REMEMBERED_WRITES", 5)
        sent = after(seen := after("", before), 1)
        verdict = has_landed(sent, after(sent if landed else seen, later))
    assert verdict == (landed if later < 5 else None)


@pytest.mark.parametrize("text", ["kubernetes://fleet", " Kubernetes://Fleet/\r\n"])
def test_a_hub_as_people_type_it(text):
    assert located(text, "/hub.yaml") == HubLocation("fleet", "/hub.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "kubernetes://",
        "kubernetes:/fleet",
        "kubernetes//fleet",
        "k8s://fleet",
        "kubernetes://a/b",
        "kubernetes://a.b",
        "https://u:pw@hub",
    ],
)
def test_a_mistyped_hub_does_not_become_a_file(text):
    with pytest.raises(InvalidInput, match="kubernetes://NAMESPACE") as caught:
        located(text)
    assert "pw" not in str(caught.value)


@given(st.text(min_size=1), st.text(min_size=1))
def test_a_login_travels_in_the_location(kubeconfig, context):
    text = with_login("kubernetes://fleet", kubeconfig, context)
    assert located(text, "/other", "other") == HubLocation("fleet", kubeconfig, context)
    assert located(with_login("/fleet.db", kubeconfig, context)) == Path("/fleet.db")
