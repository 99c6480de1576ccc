"""Which names of an inventory get a warning, and which stop the run."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._input.misspellings import without_effect
from ansible_collections.accelfleet.core.plugins.plugin_utils._unused import check
from hypothesis import given
from hypothesis import strategies as st

KNOWN = ["nvidia_toolkit_driver_branch", "k3s_start_timeout", "k3s_token", "k3s_no_proxy", "backup_key_file"]


@given(st.sampled_from(KNOWN[:2]), st.data())
def test_a_name_less_any_word_leads_to_the_whole_one(name, data):
    words = name.split("_")
    del words[data.draw(st.integers(0, len(words) - 1))]
    (warning,) = without_effect(["_".join(words), *KNOWN], KNOWN).values()
    assert warning.endswith(f"Did you mean {name}?")


def test_names_that_others_use_too_are_left_alone():
    used = ["token", "no_proxy", "key_file", "nvidia_persistenced", "gpu_operator_colour", "backup_file"]
    assert [*without_effect(used, KNOWN)] == ["backup_file", "gpu_operator_colour"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("rollout_windows", "rollout_window"),
        ("rollout_failures", "rollout_max_failures"),
        ("addon_charts", "addons_charts"),
        ("addon_manifests_site", "addons_manifests"),
        ("access_expiry", "access_expires"),
    ],
)
def test_a_slip_in_a_variable_of_the_playbooks_own_roles_is_refused_on_any_host(name, meant):
    hosts = [{}, {name: []}]
    with pytest.raises(InvalidInput, match=f"{name} has no effect. Did you mean {meant}"):
        check(hosts, [], ["access", "addons", "rollout"])
    assert len(check(hosts, [], ["status"])) <= 1


def test_a_users_own_variable_stops_nothing_and_is_named_only_after_dash_e():
    own = {"access_log": "off", "addons_chart_version": "1.0", "rollout_windows": {}, "addons_charts_site": []}
    hosts = [own | {"rollout_window": "{{ rollout_windows[site] }}"}]
    assert check(hosts, [], ["access", "addons", "rollout"]) == []
    assert "access_log has no effect" in check(hosts, ["access_log"], ["access"])[0]
