"""A start that is waited for later, by another task."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Timeout
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import service


@pytest.fixture
def unit(monkeypatch):
    """The states that systemd is to report in turn. The last one stays. The invocation `old` read other files."""
    states = []

    def state(_):
        active, invocation = states.pop(0) if len(states) > 1 else states[0]
        return {"ActiveState": active, "InvocationID": invocation}

    monkeypatch.setattr(service, "_state", state)
    monkeypatch.setattr(service, "_start_reasons", lambda _, __, it, ___: ["changed"] * (it["InvocationID"] == "old"))
    monkeypatch.setattr(service, "_POLL_SECONDS", 0)
    monkeypatch.setattr(service.journal, "read", lambda *_: [])
    return states


def test_the_process_that_is_being_replaced_does_not_count_as_started(unit):
    unit += [("active", "old"), ("active", "old"), ("activating", "new"), ("active", "new"), ("failed", "later")]
    service.await_start("agent", "/data", timeout=60)
    assert unit == [("failed", "later")]


def test_a_start_that_has_ended_needs_no_wait_and_one_that_hangs_times_out(unit):
    unit.append(("active", "new"))
    service.await_start("agent", "/data", timeout=60)
    unit[:] = [("activating", "new")]
    with pytest.raises(Timeout, match="was not ready"):
        service.await_start("agent", "/data", timeout=0.01)
