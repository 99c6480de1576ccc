"""The module node_hold against the real API server."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._kube import drains, holds, operands
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s.broken_cards import marking
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site import turns

from tests.lab.gpu_stack import gpu_pod
from tests.unit.hardware.nodes import node

from .logins import login
from .mig import PROD, start

PLUGIN = f"{operands.DEPLOY}device-plugin"


@pytest.fixture(autouse=True)
def _cluster(fleet, plane, monkeypatch):
    monkeypatch.setattr(drains, "await_bindings", lambda: None)
    plane.add_nodes(node("a", labels={PLUGIN: "true"}), node("b"))
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "drain"))


def raw(plane, name="a"):
    return plane.admin.get(f"/api/v1/nodes/{name}")


def state(plane, name="a"):
    found = raw(plane, name)
    return found["spec"].get("unschedulable", False), (hold := holds.hold_of(found)) and hold.holder


def test_a_hold_comes_and_goes_and_leaves_anothers_cordon(fleet, plane):
    both = {**PROD, "nodes": ["a", " B"]}
    plane.admin.merge_patch("/api/v1/nodes/b", {"spec": {"unschedulable": True}})
    assert "Did you mean a?" in fleet.refusal("node_hold", "not_found", **PROD, nodes=["b", "a."])
    rehearsed = fleet.node_hold(**both, reason="fans", check_mode=True)
    assert (rehearsed["changed"], state(plane)) == (True, (False, None))

    held = fleet.node_hold(**both, reason="fans")
    assert held["diff"] == rehearsed["diff"] and state(plane) == (True, "node_hold")
    assert fleet.node_hold(**both) == held | {"changed": False, "diff": []}
    assert "(fans). Ask whoever" in fleet.refusal("node_hold", "node_busy", **both, reason="a new\ncable")
    replaced = fleet.node_hold(**both, reason="a new\ncable", holder="node_hold")
    assert replaced["nodes"][0] == held["nodes"][0] | {"reason": "a new cable"}
    assert not fleet.node_hold(**both, reason="a new\ncable")["changed"]

    assert fleet.node_hold(**both, state="absent", check_mode=True)["nodes"][0]["holder"] is None
    assert "b stays cordoned" in fleet.node_hold(**both, state="absent")["warnings"][0]
    assert (state(plane), state(plane, "b")) == ((False, None), (True, None))
    assert not fleet.node_hold(**both, state="absent")["changed"]


def test_a_killed_runs_hold_is_lifted_or_taken_over_only_by_its_holders_name(fleet, plane):
    for wanted, ends_as in (("present", (True, "node_hold")), ("absent", (False, None))):
        turns.hold(plane.admin, "a", holds.PATCH, "a test", dry=False)
        turns.pause(plane.admin, "a", holds.PATCH, 1)
        options = {**PROD, "nodes": ["b", "a"], "state": wanted}
        assert "set holder to patch" in fleet.refusal("node_hold", "node_busy", **options, holder="upgrade")
        assert state(plane, "b") == (False, None)
        fleet.node_hold(**options, holder="patch")
        metadata = raw(plane)["metadata"]
        assert (state(plane), metadata["labels"][PLUGIN]) == (ends_as, "true")
        assert holds.TURN not in metadata.get("annotations", {})
        if wanted == "present":
            assert "not by" in fleet.refusal("node_hold", "node_busy", **options | {"state": "absent"}, holder="patch")
        fleet.node_hold(**options | {"state": "absent"})
        assert state(plane) == (False, None)


def test_a_drain_that_is_refused_or_fails_leaves_no_new_hold(fleet, plane):
    both = {**PROD, "nodes": ["a", "b"], "drain": True, "timeout": 1}
    start(plane, gpu_pod("bare", "default", None, node="a"))
    assert "default/bare has no controller" in fleet.refusal("node_hold", "node_busy", **both)
    assert fleet.node_hold(**both, force=True, check_mode=True)["nodes"][0]["evicted"] == ["default/bare"]
    fleet.node_hold(**PROD, nodes=["b"])
    assert "was not drained" in fleet.refusal("node_hold", "node_busy", **both, force=True)
    assert (state(plane), state(plane, "b")) == ((False, None), (True, "node_hold"))
    assert "deletionTimestamp" in plane.admin.get("/api/v1/namespaces/default/pods/bare")["metadata"]

    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    assert "purpose drain" in fleet.refusal("node_hold", "refused", **PROD, nodes=["a"], check_mode=True)


def test_a_restart_over_a_broken_card_passes_the_cordon_on_to_repair(fleet, plane):
    turns.hold(plane.admin, "a", holds.UPGRADE, "a test", dry=False)
    for name in "a", "b", "b":
        plane.admin.merge_patch(f"/api/v1/nodes/{name}", marking(raw(plane, name), "its card is broken"))
    assert state(plane) == (True, "upgrade")
    turns.release(plane.admin, "a", holds.UPGRADE, dry=False)
    assert state(plane) == state(plane, "b") == (True, "repair")
    turns.hold(plane.admin, "a", holds.REPAIR, "a test", dry=False)
    fleet.node_hold(**PROD, nodes=["a", "b"], holder="repair", state="absent")
    assert state(plane) == state(plane, "b") == (False, None)
