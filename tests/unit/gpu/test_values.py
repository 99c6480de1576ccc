import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._gpu import values

from tests.lab.gpu_stack import installed_values


def names(variables):
    return {each["name"]: each["value"] for each in variables}


def test_the_users_lists_add_to_ours():
    own = [{"name": "X", "value": "1"}]
    given = {"devicePlugin": {"env": own}, "migManager": {"env": own}, "operator": {"tolerations": [{"key": "team"}]}}
    found = installed_values(given, mig_reboot=True)
    assert names(found["devicePlugin"]["env"]) == {"DEVICE_LIST_STRATEGY": "volume-mounts", "X": "1"}
    assert names(found["migManager"]["env"]) == {"WITH_REBOOT": "true", "X": "1"}
    assert [each["key"] for each in found["operator"]["tolerations"]][1:] == ["CriticalAddonsOnly", "team"]
    with pytest.raises(InvalidInput, match=r"devicePlugin\.env"):
        installed_values({"devicePlugin": {"env": {"X": "1"}}})


def test_without_isolation_the_plugin_names_cards_in_the_usual_way():
    assert installed_values(isolation=False)["devicePlugin"]["env"] == []


def test_a_jetsons_gpu_goes_by_its_index():
    assert values.of_jetson_plugin()["deviceIDStrategy"] == "index"
