from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.failures import Failure
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.rollout import (
    PATIENCE_SECONDS,
    Listed,
    Rollout,
    Team,
    Wait,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.steps import Member, Step, batches, in_turn
from hypothesis import given
from hypothesis import strategies as st

from .rollouts import drive


@st.composite
def clusters(draw, name="a"):
    kinds = st.sampled_from([{}, {"up": False}, {"up": False, "new": True}, {"up": False, "awaits_quorum": True}])
    servers = [Member(f"{name}-s{n}", True, **draw(kinds)) for n in range(draw(st.integers(1, 5)))]
    agents = [Member(f"{name}-a{n}", False) for n in range(draw(st.integers(0, 7)))]
    return draw(st.permutations(servers + agents))


fleets = st.fixed_dictionaries({"a": clusters("a")}, optional={name: clusters(name) for name in "bc"})
sizes = st.none() | st.integers(1, 4)


def team_of(members):
    servers = sorted(each.name for each in members if each.server)
    return Team([each.name for each in members], servers[0], servers)


def roll(fleet, size=None, agents_first=False, **events):
    planned = {name: in_turn("role/node", batches(members, size, agents_first)) for name, members in fleet.items()}
    taken, failures = drive({name: team_of(members) for name, members in fleet.items()}, planned, **events)
    return {name: [each[name][1] for each in taken if name in each] for name in fleet}, failures


def some_of(fleet, data):
    return data.draw(
        st.sets(st.sampled_from([each.name for members in fleet.values() for each in members]), max_size=3)
    )


@given(fleets, sizes, st.booleans())
def test_every_node_has_one_turn_and_no_batch_is_too_large(fleet, size, agents_first):
    turns, failures = roll(fleet, size, agents_first)
    assert failures == {}
    for name, members in fleet.items():
        assert sorted(host for turn in turns[name] for host in turn) == sorted(each.name for each in members)
        is_server = ["-s" in turn[0] for turn in turns[name]]
        assert is_server == sorted(is_server, reverse=not agents_first)
        assert all(len(turn) <= (size or 99) for turn in turns[name] if "-a" in turn[0])


@given(fleets, sizes, st.booleans(), st.data())
def test_a_server_that_is_up_is_stopped_only_while_no_other_member_is_down(fleet, size, agents_first, data):
    broken = some_of(fleet, data)
    turns, _ = roll(fleet, size, agents_first, fails=dict.fromkeys(broken, "refused"))
    for name, members in fleet.items():
        servers = {each.name for each in members if each.server}
        down = {each.name for each in members if each.server and not each.up and not each.new}
        for turn in turns[name]:
            if any(each.up for each in members if each.server and each.name in turn):
                assert (len(turn), down) == (1, set())
            down = (down - set(turn)) | (broken & servers & set(turn))


@given(fleets, sizes, st.sampled_from(["refused", "timeout", "lost"]), st.data())
def test_nothing_goes_past_a_failure_and_other_clusters_finish(fleet, size, how, data):
    broken = some_of(fleet, data)
    events = {"loses": broken} if how == "lost" else {"fails": dict.fromkeys(broken, how)}
    turns, failures = roll(fleet, size, **events)
    for name, members in fleet.items():
        whole = batches(members, size)
        stop = next((number for number, turn in enumerate(whole) if broken & set(turn)), len(whole))
        assert turns[name] == whole[: stop + 1]
        assert all(failures[host].origin == "blocked" for turn in whole[stop + 1 :] for host in turn)
        assert not failures.keys() & {host for turn in whole[:stop] for host in turn}


@given(clusters(), sizes, st.booleans(), st.data())
def test_a_run_that_is_cut_off_anywhere_is_finished_by_the_next_in_the_same_order(members, size, agents_first, data):
    whole = batches(members, size, agents_first)
    cut = data.draw(st.integers(0, len(whole)))
    done = {host for turn in whole[:cut] for host in turn}
    left = [each for each in members if each.name not in done]
    assert batches(left, size, agents_first) == whole[cut:]
    # The server that was being restarted may be down now, and then no server that is up goes before it.
    if cut < len(whole) and "-s" in whole[cut][0]:
        hit = [replace(each, up=False) if each.name in whole[cut] else each for each in left]
        assert next(turn for turn in batches(hit, size) if "-s" in turn[0]) == whole[cut]


SITES = {name: Team([f"{name}-s", f"{name}-a"], f"{name}-s", [f"{name}-s"]) for name in ("slow", "b", "c")}


def long_plan(name):
    return [Step("role/agent", [f"{name}-a"])] + [Step("role/server", [f"{name}-s"])] * 5


def rounds_shared(taken):
    """Those of the slow site while others still had work."""
    last = max(number for number, each in enumerate(taken) if each.keys() - {"slow"})
    return sum("slow" in each for each in taken[: last + 1])


@pytest.mark.parametrize(
    ("events", "shared"),
    [
        ({}, 6),
        ({"seconds": {"slow": 300}}, 1),
        ({"seconds": {"slow": PATIENCE_SECONDS * 0.6}}, 2),
        ({"seconds": dict.fromkeys(SITES, 300)}, 6),
        ({"fails": {"slow-a": "timeout"}}, 1),
        ({"loses": ["slow-a"]}, 1),
        ({"fails": {"slow-a": "invalid_input"}}, 6),
    ],
    ids=["even", "slow", "slowish", "all slow", "timeout", "lost", "quick failure"],
)
def test_a_site_that_holds_the_others_up_goes_on_after_them(events, shared):
    taken, _ = drive(SITES, {name: long_plan(name) for name in SITES}, **events)
    assert rounds_shared(taken) == shared
    assert [sum(name in each for each in taken) for name in SITES] == [6, 6, 6]


def test_the_work_for_a_cluster_fails_all_its_hosts_and_no_others():
    listed = [Listed("role/cluster", "", "leader"), Listed("role/node", "", "all")]
    taken, failures = drive(SITES, dict.fromkeys(SITES, ()), listed, fails={"b-s": "conflict"})
    assert {host: (it.code, it.origin) for host, it in failures.items()} == {
        "b-s": ("conflict", "own"),
        "b-a": ("conflict", "cluster"),
    }
    assert taken[1].keys() == {"slow", "c"}


def test_what_the_work_finds_in_the_leaders_own_node_fails_no_other_host():
    present = {host for team in SITES.values() for host in team.hosts}
    rollout = Rollout([Listed("role/cluster", "", "leader")], SITES, {})
    rollout.settle(present, {})
    rollout.begin_pass(lambda _: [])
    rollout.begin_round(0, lambda *_: True)
    rollout.settle(present, {"b-s": Failure("CUDA fails", "refused", of_node=True)})
    assert list(rollout.failures) == ["b-s"]


def test_without_the_server_in_the_run_whichever_host_is_left_leads():
    teams = {"a": Team(["one", "two"], "server", ["server"])}
    taken, _ = drive(
        teams, {"a": [Step("role/node", ["one"]), Step("role/all", leader=True)]}, fails={"one": "refused"}
    )
    assert taken[-1] == {"a": ("role/all", ["two"])}


def test_a_step_for_afterwards_is_taken_by_a_failed_host_that_has_the_note():
    listed = [Listed("role/node", "", "all"), Listed("role/undo", "", "all", always=True, if_noted="undo")]
    events = {"fails": {"b-a": "refused"}, "noted": lambda host, name: (host, name) == ("b-a", "undo")}
    taken, _ = drive(SITES, dict.fromkeys(SITES, ()), listed, **events)
    assert taken[1:] == [{"b": ("role/undo", ["b-a"])}]


def test_a_round_that_comes_late_stops_the_run():
    rollout = Rollout([Listed("role/a", "", "all"), Listed("role/b", "", "all")], SITES, {})
    rollout.settle({host for team in SITES.values() for host in team.hosts}, {})
    rollout.begin_pass(lambda _: [])
    with pytest.raises(Refused, match="out of order"):
        rollout.begin_round(1, lambda *_: True)


def test_a_site_that_was_slow_to_read_takes_no_step_with_the_others():
    rollout = Rollout([Listed("role/node", "", "all")], SITES, {})
    waits = [Wait("read", name, 80 if name == "slow" else 2) for name in SITES]
    rollout.settle({host for team in SITES.values() for host in team.hosts}, {}, waits)
    assert rollout.begin_pass(lambda _: []).keys() == {"b-s", "b-a", "c-s", "c-a"}
