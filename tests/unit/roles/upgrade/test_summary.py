"""From what the steps noted to what the user reads."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.failures import LOST, Failure
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.rollout import Team, blocked_by
from ansible_collections.accelfleet.core.plugins.module_utils._roles.upgrade.summary import summarise

from .test_plan import NEW, OLD

BROKE = Failure("It broke.", "refused")
TEAM = Team([], "s1", ["s1"])
PLANNED = {"version": NEW, "batches": [["s1"], ["a1", "a2"], ["a3"]], "snapshot": "/b/x", "remarks": []}


def summary(notes, **hosts):
    """Each host is its failure and its notes."""
    outcomes = [
        {"name": name, "role": "agent", "failure": failure and failure.view(), "notes": own}
        for name, (failure, own) in hosts.items()
    ]
    return summarise([{"name": "edge", "server": "s1", "notes": notes, "hosts": outcomes}], check_mode=False)


def test_the_summary_tells_apart_the_done_the_failed_the_lost_and_the_untouched():
    said = summary(
        PLANNED | {"begun": True, "not_recorded": "It is locked."},
        s1=(None, {"upgraded": True}),
        a1=(BROKE, {"undo": {"before": OLD}, "to_put_back": False}),
        a2=(LOST, {}),
        a3=(blocked_by("a1", TEAM), {}),
        a4=(None, {}),
    )
    assert said["lines"] == [
        f"Cluster edge: 2 of 5 nodes in this run are on {NEW}",
        "  Upgraded: s1",
        "  Not begun: a3",
        "  a1: FAILED",
        "    It broke.",
        f"    It was rolled back, and is in service on {OLD}.",
        "  a2: FAILED",
        "    The connection was lost. Run again when it is back: the upgrade resumes.",
        "  The snapshot from before the upgrade: /b/x",
        "  The store was not brought up to date. It is locked.",
    ]
    result = said["clusters"]["edge"]
    assert (said["failed"], result["unchanged"], result["failed"]["a2"]["code"]) == (
        ["a1", "a2"],
        ["a4"],
        "unreachable",
    )


@pytest.mark.parametrize(
    ("notes", "words"),
    [
        ({"undo": {"stuck": True}}, "restore_from=/b/x"),
        ({"undo": {"stuck": True, "snapshot": "/b/trial"}}, "restore_from=/b/trial"),
        ({"undo": {"before": OLD}, "undo_failure": {"msg": "Too slow."}}, "may be left cordoned. Too slow."),
        ({"undo": {"before": OLD}, "to_put_back": True}, "may be left cordoned. The connection was lost."),
        ({"undo": {"on_trial": True}}, "as an earlier run left it"),
        ({"undo": {}, "to_put_back": False}, "its cordon is as it was found"),
    ],
)
def test_a_failure_says_what_became_of_the_node(notes, words):
    assert words in summary(PLANNED | {"begun": True}, a1=(BROKE, notes))["clusters"]["edge"]["failed"]["a1"]["msg"]


def test_a_host_that_fails_before_the_first_turn_fails_the_others():
    said = summary({}, s1=(blocked_by("a1", TEAM), {}), a1=(BROKE, {}))
    assert said["failed"] == ["s1", "a1"]
    assert said["lines"][:3] == [
        "Cluster edge: none of the 2 nodes in this run was touched",
        "  s1: FAILED",
        "    not begun: a1 failed before the first node's turn. Mend that and run again. "
        "An agent can be left out with --limit.",
    ]
    assert "its server s1 failed" in summary({}, s1=(BROKE, {}), a1=(blocked_by("s1", TEAM), {}))["lines"][-1]
