"""The packing against brute force and a peer. `plan_for` checks every plan that it returns."""

import math
from collections import Counter
from functools import cache
from itertools import combinations

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.model import Limits
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.node_states import CloudNode
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.benchmarks.scaling_bounds import configuration_bound, pooled_bound

from .machines import Kind, Want, catalog, cost_of, greedy, holds, plan_for, template_of, workload

TINY, TINY_ARM = Kind("tiny", 1, 1, (2, 2, 9, 0, 0)), Kind("node", 0, 1, (2, 2, 9, 0, 0), "arm64")
ARCHES = st.sampled_from(["amd64", "amd64", "arm64"])
ROOMS = st.tuples(*(st.integers(*span) for span in ((2, 12), (2, 12), (1, 6), (0, 2), (0, 3))))
WANTS = st.builds(
    Want,
    cpu=st.integers(1, 6),
    memory=st.integers(0, 6),
    gpus=st.sampled_from([0, 0, 0, 1]),
    dongles=st.sampled_from([0, 0, 0, 1, 2]),
    arch=st.sampled_from([None, None, None, "amd64", "arm64"]),
    port=st.sampled_from([None, None, None, 80, 443]),
    priority=st.sampled_from([0, 0, 10]),
)
PODS = st.lists(st.tuples(WANTS, st.integers(1, 3)), min_size=1, max_size=4).map(
    lambda groups: [want for want, count in groups for _ in range(count)][:6]
)
LIMITS = st.builds(
    Limits,
    st.none() | st.integers(0, 3),
    st.none() | st.integers(0, 12),
    st.none() | st.integers(0, 20).map(lambda n: n / 10),
)


def kinds(prefix, least, most):
    fields = st.tuples(st.integers(0, 99).map(lambda cents: cents / 100), st.integers(1, 8), ROOMS, ARCHES)
    return st.lists(fields, min_size=least, max_size=most).map(
        lambda found: [Kind(f"{prefix}{index}", *each) for index, each in enumerate(found)]
    )


def score(left, cost):
    return *(sum(want.priority == priority for want in left) for priority in (10, 0)), round(cost, 6)


def brute_force(offered, wants, present, limits):
    """The best score of all ways to put each pod on a present node, on a machine that is bought, or nowhere."""

    def parts(pods):
        return (frozenset(part) for size in range(len(pods) + 1) for part in combinations(pods, size))

    @cache
    def best(pods, rooms, nodes, vcpus, cents):
        if rooms:
            fitting = (part for part in parts(pods) if holds(rooms[0], [wants[each] for each in part]))
            return min(best(pods - part, rooms[1:], nodes, vcpus, cents) for part in fitting)
        scores = [score([wants[each] for each in pods], 0)]
        for part in filter(None, parts(pods)):
            for kind in offered:
                rest = nodes - 1, vcpus - kind.vcpus, cents - round(kind.price * 100)
                if min(rest) >= 0 and holds(kind, [wants[each] for each in part]):
                    *left, cost = best(pods - part, (), *rest)
                    scores.append((*left, round(cost + kind.price, 6)))
        return min(scores)

    cents = None if limits.hourly_cost is None else round(limits.hourly_cost * 100)
    most = (math.inf if each is None else each for each in (limits.nodes, limits.vcpus, cents))
    return best(frozenset(range(len(wants))), tuple(present), *most)


def is_within(limits, bought):
    spent = len(bought), sum(kind.vcpus for kind, _ in bought), cost_of(bought)
    return all(most is None or used <= most for used, most in zip(spent, vars(limits).values(), strict=True))


@settings(max_examples=150)
# Only the node can host the pod for arm64, and the more urgent pod wants it too.
@example([TINY], [Want(2, 1, arch="arm64"), Want(2, 1, priority=10)], [TINY_ARM], Limits())
@example([TINY], [Want(2, 1, arch="arm64"), Want(2, 1, priority=10)], [TINY_ARM], Limits(nodes=0))
@example([], [Want(2, 1), Want(1, 1), Want(1, 1)], [TINY_ARM], Limits())
@given(kinds("type", 1, 4), PODS, kinds("node", 0, 2), st.just(Limits()) | LIMITS)
def test_a_small_plan_serves_as_many_pods_at_as_low_a_cost_as_brute_force(offered, wants, present, limits):
    bought, left = plan_for(offered, wants, present, limits=limits)
    assert is_within(limits, bought)
    assert score(left, cost_of(bought)) == brute_force(offered, wants, present, limits)


@settings(max_examples=20)
@given(kinds("type", 1, 5), st.lists(st.tuples(WANTS, st.integers(1, 30)), min_size=4, max_size=8), LIMITS)
def test_a_larger_plan_fits_keeps_its_limits_and_without_any_leaves_out_only_what_nothing_hosts(
    offered, groups, limits
):
    wants = [want for want, count in groups for _ in range(count)]
    assert Counter(plan_for(offered, wants)[1]) == Counter(
        want for want in wants if not any(holds(kind, [want]) for kind in offered)
    )
    assert is_within(limits, plan_for(offered, wants, limits=limits)[0])


@pytest.mark.parametrize(("pods", "shapes", "seed"), [(12, 12, 1), (40, 6, 2), (150, 20, 3), (160, 160, 4)])
def test_a_plan_is_no_dearer_than_the_greedy(pods, shapes, seed):
    offered, wants = catalog(100, seed), workload(pods, shapes, seed)
    bought, left = plan_for(offered, wants)
    assert not left and pooled_bound(offered, wants) <= cost_of(bought) <= cost_of(greedy(offered, wants))


def test_a_plan_is_within_five_percent_of_the_bound():
    offered, wants = catalog(50), workload(600, 8)
    bought, _ = plan_for(offered, wants)
    assert 1 <= cost_of(bought) / configuration_bound(offered, wants, bought) <= 1.05


def test_the_bounds_and_the_greedy_give_what_can_be_worked_out_by_hand():
    # Only one pod fits a small machine, and three fit a large one.
    offered = [Kind("small", 1, 1, (10, 10, 9, 0, 0)), Kind("large", 2.4, 2, (20, 20, 9, 0, 0))]
    wants = [Want(6, 1)] * 7
    peer = greedy(offered, wants)
    assert [kind.name for kind, _ in peer] == ["large", "large", "small"]
    assert pooled_bound(offered, wants) == pytest.approx(7 * 0.6)
    assert configuration_bound(offered, wants, peer) == pytest.approx(7 * 0.8)


def test_within_limits_higher_priorities_come_first_and_then_the_number_of_pods():
    offered = [Kind("small", 1, 4, (4000, 8000, 110, 0, 0)), Kind("large", 5, 16, (16000, 32000, 110, 0, 0))]
    urgent, small, large = Want(3000, 1, priority=10), Want(500, 1), Want(2000, 1)
    wants = [small] * 100 + [large] * 40 + [urgent] * 10
    # Ten urgent pods take 30 of the 48 cores. The rest holds 36 small pods, or 9 large ones.
    bought, left = plan_for(offered, wants, limits=Limits(nodes=3))
    assert [kind.name for kind, _ in bought] == ["large"] * 3 and Counter(left) == {small: 64, large: 40}
    bought, left = plan_for(offered, wants, limits=Limits(hourly_cost=12))
    assert [kind.name for kind, _ in bought] == ["small"] * 12 and Counter(left) == {small: 64, large: 40}


def test_pods_of_many_sizes_that_want_one_port_get_a_small_machine_each():
    offered = [Kind("small", 1, 1, (1000, 1000, 9, 0, 0)), Kind("large", 2, 8, (8000, 8000, 99, 0, 0))]
    bought, left = plan_for(offered, [Want(100 + index, 1, port=80) for index in range(120)])
    assert not left and cost_of(bought) == 120


@pytest.mark.parametrize("limits", [Limits(), Limits(nodes=4), Limits(hourly_cost=12)])
def test_while_the_machines_of_a_plan_are_joining_the_next_plan_buys_nothing(limits):
    offered, wants = catalog(60), workload(250, 12)
    bought, left = plan_for(offered, wants, limits=limits)
    joining = [CloudNode(f"new-{index}", "cloud", template_of(kind), age=0) for index, (kind, _) in enumerate(bought)]
    more, still_left = plan_for(offered, wants, machines=joining, limits=limits)
    assert more == [] and len(still_left) <= len(left)
