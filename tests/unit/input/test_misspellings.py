"""Which names of an inventory get a warning."""

from ansible_collections.accelfleet.core.plugins.module_utils._input.misspellings import without_effect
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
