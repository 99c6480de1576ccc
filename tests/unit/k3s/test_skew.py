"""The order of releases, and the moves between them."""

from itertools import pairwise

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import skew
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.skew import release
from hypothesis import given
from hypothesis import strategies as st

RELEASES = st.builds("v1.{}.{}+k3s{}".format, st.integers(29, 37), st.integers(0, 13), st.integers(1, 3)).map(release)


def check(target, servers, agents=None, moving=None, etcd=False):
    servers, agents = ({name: release(tag) for name, tag in each.items()} for each in (servers, agents or {}))
    return list(skew.check(release(target), servers, agents, moving or {*servers, *agents}, etcd))


def test_releases_are_ordered_by_number_and_a_candidate_comes_before_its_release():
    tags = ["v1.9.0+k3s1", "v1.33.9+k3s2", "v1.33.9+k3s10", "v1.33.10-rc2+k3s1", "v1.33.10+k3s1", "v1.34.0+k3s1"]
    assert [each.tag for each in sorted(map(release, reversed(tags)))] == tags


@pytest.mark.parametrize("tag", ["v1.33.4", "v1.33.4+k3s-4d137d94", "v1.33.4-eks-113cf36"])
def test_other_builds_of_the_kubelet_have_a_minor_too(tag):
    assert (release(tag).minor, release(tag).patch) == (33, 4)


@given(st.none() | st.text())
def test_any_text_is_a_release_or_none(text):
    assert (parsed := skew.parse(text)) is None or parsed.tag == text


@pytest.mark.parametrize(
    ("running", "target", "etcd", "stops"),
    [
        ("v1.31.2+k3s1", "v1.34.3+k3s1", False, ["v1.32", "v1.33"]),
        ("v1.31.2+k3s1", "v1.35.0+k3s1", True, ["v1.32", "v1.33.7+k3s3", "v1.34"]),
        ("v1.33.7+k3s1", "v1.35.0+k3s1", True, ["v1.33.7+k3s3", "v1.34"]),
        ("v1.33.5+k3s1", "v1.33.13+k3s1", True, ["v1.33.7+k3s3"]),
        ("v1.33.5+k3s1", "v1.34.3+k3s1", False, []),
        ("v1.32.11+k3s3", "v1.33.13+k3s1", True, []),
        ("v1.33.7+k3s3", "v1.34.3+k3s1", True, []),
        ("v1.36.1+k3s1", "v1.37.1+k3s1", True, ["v1.36"]),
        ("v1.36.1+k3s1", "v1.37.0-rc1+k3s1", True, ["v1.36"]),
        ("v1.36.1+k3s1", "v1.37.1+k3s1", False, []),
        ("v1.36.2+k3s1", "v1.37.1+k3s1", True, []),
        ("v1.36.0+k3s1", "v1.36.5+k3s1", True, []),
        ("v1.33.1+k3s1", "v1.37.1+k3s1", True, ["v1.33.7+k3s3", "v1.34", "v1.35", "v1.36"]),
    ],
)
def test_the_path_takes_every_minor_and_etcds_step(running, target, etcd, stops):
    assert skew.path(release(running), release(target), etcd) == [*stops, target]


@given(RELEASES, RELEASES, st.booleans())
def test_a_move_is_allowed_or_the_path_that_it_names_is(one, other, etcd):
    running, target = sorted((one, other))
    stops = skew.path(running, target, etcd)
    refusals = check(target.tag, {"s": running.tag}, etcd=etcd)
    assert [", ".join(stops) in each.remedy for each in refusals] == [True] * (len(stops) > 1)
    tags = [running.tag, *(stop if "+" in stop else f"{stop}.14+k3s1" for stop in stops)]
    assert [check(after, {"s": before}, etcd=etcd) for before, after in pairwise(tags)] == [[]] * len(stops)


def test_etcd_37_needs_every_member_on_a_late_36_and_no_experimental_flag():
    (found,) = check("v1.37.1+k3s1", {"a": "v1.36.3+k3s1", "b": "v1.36.1+k3s1"}, etcd=True)
    assert "etcd 3.7, which is safe only after 3.6.11, and v1.36.1+k3s1 has" in found.problem
    arguments = ["quota-backend-bytes=1", "--experimental-initial-corrupt-check=true"]
    (found,) = skew.check_etcd_flags(release("v1.37.1+k3s1"), "a", arguments)
    assert "lacks experimental-initial-corrupt-check in a's etcd-arg" in found.problem
    assert [*skew.check_etcd_flags(release("v1.36.9+k3s1"), "a", arguments)] == []


@pytest.mark.parametrize(("running", "target", "warned"), [(36, 37, 0), (37, 38, 1), (38, 38, 0)])
def test_a_move_to_a_minor_that_we_do_not_know_gets_a_remark(running, target, warned):
    assert len([*skew.remarks(release(f"v1.{target}.3+k3s1"), {"s": release(f"v1.{running}.2+k3s1")})]) == warned


def test_a_downgrade_is_refused_also_for_a_server_outside_the_run():
    servers = {"a": "v1.34.3+k3s1", "b": "v1.34.4+k3s1"}
    (found,) = check("v1.34.3+k3s1", servers, moving={"a"})
    assert (found.check, "b (v1.34.4+k3s1)" in found.problem, "restore" in found.remedy) == ("downgrade", True, True)


def test_kubelets_outside_the_run_count():
    servers, far_behind = {"s": "v1.33.7+k3s3"}, {"old": "v1.30.1+k3s1"}
    (found,) = check("v1.34.3+k3s1", servers, far_behind, moving={"s"})
    assert ("old (v1.30.1+k3s1)" in found.problem, "upgrade_version=v1.33.7+k3s3" in found.remedy) == (True, True)
    assert check("v1.33.7+k3s3", servers, far_behind) == []
    assert check("v1.34.3+k3s1", servers, {"old": "v1.31.0+k3s1"}, moving={"s"}) == []
    (found,) = check("v1.33.8+k3s1", servers, {"new": "v1.34.0+k3s1"}, moving={"s"})
    assert "may not be newer" in found.problem


def test_agents_wait_for_every_server():
    servers, agents = {"a": "v1.34.3+k3s1", "b": "v1.34.3+k3s1"}, {"w": "v1.34.3+k3s1"}
    assert check("v1.34.4+k3s1", servers, agents, moving={"a"}) == []
    (found,) = check("v1.34.4+k3s1", servers, agents, moving={"a", "w"})
    assert "leaves out b (v1.34.3+k3s1)" in found.problem


@pytest.mark.parametrize(
    ("role", "before", "target", "etcd", "safe"),
    [
        ("agent", "v1.32.1+k3s1", "v1.34.3+k3s1", True, True),
        ("server", "v1.34.3+k3s1", "v1.34.4+k3s1", True, True),
        ("server", "v1.33.7+k3s3", "v1.34.3+k3s1", False, False),
        ("server", "v1.33.7+k3s3", "v1.33.13+k3s1", True, False),
        ("server", "v1.33.7+k3s3", "v1.33.13+k3s1", False, True),
    ],
)
def test_going_back_is_safe_unless_the_datastore_may_have_moved_on(role, before, target, etcd, safe):
    assert skew.is_reversible(role, release(before), release(target), etcd) == safe
