import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.failures import Failure
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.rollout import Listed, Rollout, Team
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.steps import Step
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.waves import Waves, read_rules
from hypothesis import given
from hypothesis import strategies as st

from .rollouts import take

LISTED = [
    Listed("r/plan", "", "leader", plans=True),
    Listed("r/change", "", changes=True),
    Listed("r/finish", ""),
    Listed("r/back", "", undoes=True),
]


def rules(*items):
    """A pattern is the letters of its clusters."""
    return read_rules(map(str, items), lambda pattern: set(pattern) - set("xyz"))


def roll(clusters, items=(1, "100%"), unchanged="", failed=(), rollout=None, waves=None, **events):
    """Each cluster is a letter, with the server A and the agent a for a."""
    teams = {name: Team([name.upper(), name], name.upper(), [name.upper()]) for name in clusters}
    steps = {name: [Step("r/change", team.hosts), Step("r/finish", leader=True)] for name, team in teams.items()}
    failures = dict.fromkeys(failed, Failure("down", "unreachable"))
    made = Rollout(LISTED, teams, failures, Waves(rules(*items), **waves or {}), **rollout or {})
    return made, take(made, steps | {name: [] for name in unchanged}, **events)


def taking(taken, tasks):
    return ["".join(each) for each in taken if next(iter(each.values()))[0] == tasks]


def test_without_waves_no_cluster_waits_or_is_soaked():
    rollout, taken = roll("abc", waves={"at_once": True})
    assert (taking(taken, "r/change"), taking(taken, "rollout/soak"), rollout.waves.taken) == (["abc"], [], [])


@pytest.mark.parametrize(
    ("items", "waves"),
    [
        ((1, "100%"), "a bcdefghij"),
        (("j", "10%", "100%"), "j a bcdefghi"),
        ((1, "40%"), "a bcde fghi j"),
        ((2, "ab"), "cd ab efghij"),
        (("cd", "de", 5), "cd e abfgh ij"),
        (("100%",), "abcdefghij"),
    ],
    ids=str,
)
def test_the_waves_are_as_listed_and_all_but_the_last_are_proved(items, waves):
    _, taken = roll("abcdefghij", items)
    assert taking(taken, "r/change") == waves.split()
    assert taking(taken, "rollout/mark") == taking(taken, "verify/cluster") == waves.split()[:-1]
    assert taking(taken, "rollout/soak") == waves.split()[:-1]
    assert taking(taken, "r/back") == []


@given(
    st.lists(st.sampled_from([1, 2, "30%", "100%", "a", "bc", "fa"]), max_size=4),
    *[st.sets(st.sampled_from("abcdef"), max_size=3)] * 3,
    st.integers(0, 1),
    st.sampled_from(["r/change", "verify/cluster", "rollout/soak"]),
)
def test_no_site_changes_early_outside_its_window_or_past_the_failures(items, unchanged, closed, bad, most, at):
    fails = {name.upper(): "refused" for name in bad}
    rollout, taken = roll("abcdef", items, unchanged, waves={"max_failures": most}, closed=closed, fails=fails, at=at)
    changed, proved, broken = [], set(), set()
    for each in taken:
        tasks, _ = next(iter(each.values()))
        if tasks == "r/change":
            assert {*changed} == proved | broken
            assert len(broken) <= most
            changed += each
        broken |= bad & each.keys() if tasks == at else set()
        proved |= each.keys() - broken if tasks == "rollout/soak" else set()
    assert sorted([*changed, *rollout.waves.left, *unchanged]) == [*"abcdef"]
    assert not closed & {*changed}
    assert {host.lower() for host in rollout.failures} == broken
    if not (closed or broken):
        assert not rollout.waves.left


def test_a_canary_that_fails_its_soak_goes_back_and_stops_the_rest():
    rollout, taken = roll("abc", fails={"A": "refused"}, at="rollout/soak")
    assert (taking(taken, "r/change"), taking(taken, "r/back"), taking(taken, "r/finish")) == (["a"], ["a"], ["a"])
    assert [*rollout.waves.lines(rollout.failed_clusters(), False)] == [
        "Wave 1: a. FAILED: a",
        "Left for a later run: b, c: a failed in an earlier wave",
    ]


def test_the_canary_is_one_that_really_changes_now():
    rollout, taken = roll("abcde", unchanged="a", closed="b", failed="Cc", waves={"offline": "c"})
    assert taking(taken, "r/change") == ["d", "e"]
    assert [*rollout.waves.lines(rollout.failed_clusters(), False)][2:] == [
        "Left for a later run: b: closed",
        "Left for a later run: c: offline",
    ]


@pytest.mark.parametrize("trouble", [{"closed": "a"}, {"failed": "Aa"}], ids=str)
def test_nothing_goes_past_a_named_wave_of_which_no_site_was_proved(trouble):
    rollout, taken = roll("abc", ("a", "100%"), **trouble)
    assert taking(taken, "r/change") == []
    assert "the wave a comes first" in rollout.waves.left["b"]
    assert taking(roll("abc", ("ab", "100%"), **trouble)[1], "r/change") == ["b", "c"]
    assert taking(roll("abc", ("ab", "100%"), unchanged="b", **trouble)[1], "r/change") == ["c"]


def test_a_worker_that_was_dead_before_does_not_fail_the_wave():
    assert taking(roll("abc", failed="a")[1], "r/change") == ["a", "bc"]


def test_a_canary_that_an_earlier_run_left_unproven_must_pass_before_another_is_changed():
    events = {"unchanged": "b", "waves": {"unproven": "b"}}
    assert taking(roll("abc", **events)[1], "rollout/soak") == ["b", "a"]
    assert taking(roll("abc", **events, fails={"B": "refused"}, at="rollout/soak")[1], "r/change") == []
    assert taking(roll("abc", **events, fails={"B": "refused"}, at="r/plan")[1], "r/change") == []
    assert taking(roll("abc", waves={"unproven": "c"})[1], "r/change") == ["c", "ab"]


def test_new_clusters_and_a_run_without_changes_know_no_waves():
    assert taking(roll("abc", waves={"new": "bc"}, closed="abc")[1], "r/change") == ["bc"]
    assert len(roll("abc", unchanged="abc", waves={"unproven": "a"})[1]) == 1


def test_check_mode_looks_at_all_at_once_and_shows_the_waves():
    rollout, taken = roll("abcd", rollout={"check_mode": True}, closed="d")
    assert (taking(taken, "r/change"), taking(taken, "rollout/soak")) == (["abcd"], [])
    *lines, remark = rollout.waves.lines((), True)
    assert lines == ["Wave 1: a", "Wave 2: b, c", "Would be left for a later run: d: closed"] and "would wait" in remark


def test_a_step_that_finds_a_change_is_taken_again_in_its_wave_or_when_the_site_is_left():
    teams = {name: Team([name], name, [name]) for name in "abc"}
    listed = [Listed("r/charts", "", "leader"), Listed("r/change", "", "all", changes=True), Listed("r/end", "", "all")]
    rollout = Rollout(listed, teams, {}, Waves(rules(1, "100%")), skips_when_left=True)
    taken = take(rollout, {}, defers="r/charts", closed="c")
    assert taking(taken, "r/charts") == ["abc", "a", "b", "c"]
    assert (taking(taken, "r/change"), taking(taken, "r/end")) == (["a", "b"], ["a", "b", "c"])


@pytest.mark.parametrize("item", ["0", "-1", "1.5", "0%", "101%", "xyz"])
def test_a_wave_that_cannot_be_is_refused(item):
    with pytest.raises(InvalidInput, match="rollout_waves has"):
        rules(item)
