import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product as combinations

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Timeout
from ansible_collections.accelfleet.core.plugins.module_utils._base.integer_program import Program
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import card_for
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.layouts import fits
from ansible_collections.accelfleet.core.plugins.module_utils._mig.plan import demand
from ansible_collections.accelfleet.core.plugins.module_utils._mig.plan.demand import Candidate, Solution, solve
from ansible_collections.accelfleet.core.plugins.module_utils._mig.plan.demand_model import Goal
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.benchmarks.mig import fleet

A30, A100 = "NVIDIA-A30", "NVIDIA-A100-SXM4-40GB"
SMALL, HALF = f"{A100}/1g.5gb", f"{A100}/3g.20gb"
SEVEN, TWO_HALVES = (("1g.5gb", 7),), (("3g.20gb", 2),)
FLAVORS = {
    product: [product, *(f"{product}/{profile.name}" for profile in card_for(product).profiles)]
    for product in (A30, A100)
}


def node(name, *cards, strategy="mixed", busy=False, driver=None, product=A100):
    return Candidate(name, product, card_for(product), driver, strategy, cards, busy)


@cache
def valid_layouts(product, driver):
    """Whole, empty, and every count-set, whether or not it could grow."""
    card = card_for(product)
    names = sorted(profile.name for profile in card.profiles)
    counts = combinations(*(range(card.profile(name).max_instances + 1) for name in names))
    layouts = [tuple(pair for pair in zip(names, each, strict=True) if pair[1]) for each in counts]
    return [None, *(layout for layout in layouts if fits(card, dict(layout), driver))]


def allowed(strategy, cards):
    if strategy == "mixed" or set(cards) == {None}:
        return True
    return all(cards) and len({profile for card in cards for profile, _ in card}) == 1


def gives(node, cards):
    total = Counter()
    for card in cards if allowed(node.strategy, cards) else ():
        total.update({node.product: 1} if card is None else {f"{node.product}/{name}": n for name, n in card})
    return total


def cost(node, cards):
    changed = sum(old != new for old, new in zip(node.cards, cards, strict=True))
    return (node.busy and changed > 0, changed > 0, changed, -cards.count(None))


def added(first, second):
    return tuple(map(sum, zip(first, second, strict=True)))


def lacking(totals, capacity):
    return {flavor: total - capacity[flavor] for flavor, total in totals.items() if total > capacity[flavor]}


def endings(node, flavors):
    """Every way a node can end. Under `mixed`, layouts that give the same of these flavors are tried once."""
    layouts = valid_layouts(node.product, node.driver)
    if node.strategy == "single":
        groups = [
            [None],
            *([it for it in layouts if it and it == it[:1] and it[0][0] == p.name] for p in node.card.profiles),
        ]
        return [node.cards, *(cards for group in groups for cards in combinations(group, repeat=len(node.cards)))]
    alike = {(it is None, *(gives(node, [it])[flavor] for flavor in flavors)): it for it in layouts}
    return combinations(*([card, *alike.values()] for card in node.cards))


def brute_force(nodes, required, preferred):
    """The least (short, unmet, busy nodes, nodes, cards, -whole cards) of all plans."""
    flavors = sorted({*required, *preferred})
    enough = [max(required.get(flavor, 0), preferred.get(flavor, 0)) for flavor in flavors]

    def cheapest(pairs):
        capped = ((tuple(map(min, totals, enough)), price) for totals, price in pairs)
        return dict(sorted(capped, reverse=True)).items()

    plans = cheapest([((0,) * len(flavors), (0, 0, 0, 0))])
    for each in nodes:
        own = cheapest((map(gives(each, it).__getitem__, flavors), cost(each, it)) for it in endings(each, flavors))
        plans = cheapest((added(a, b), added(x, y)) for a, x in plans for b, y in own)
    capacities = ((Counter(dict(zip(flavors, totals, strict=True))), price) for totals, price in plans)
    return min(
        (*(sum(lacking(it, have).values()) for it in (required, preferred)), *price) for have, price in capacities
    )


@st.composite
def problems(draw):
    products = draw(st.sampled_from([[A30], [A100], [A100], [A30, A100]]))
    nodes = []
    for number in range(draw(st.integers(1, 4))):
        product, driver = draw(st.sampled_from(products)), draw(st.sampled_from([None, 450, 500, 580]))
        strategy, layouts = draw(st.sampled_from(["mixed", "single"])), valid_layouts(product, driver)
        if strategy == "single" and draw(st.integers(0, 5)) < 5:
            profile = draw(st.sampled_from([it for it in layouts if it and len(it) == 1]))[0][0]
            layouts = draw(st.sampled_from([[None], [it for it in layouts if it and dict(it).keys() == {profile}]]))
        elif strategy == "mixed":
            layouts = [None] * (len(layouts) // 3) + layouts
        cards = draw(st.lists(st.sampled_from(layouts), min_size=1, max_size=3 if strategy == "single" else 2))
        options = {"strategy": strategy, "busy": draw(st.booleans()), "driver": driver, "product": product}
        nodes.append(node(f"n{number}", *cards, **options))
        if len(nodes) < 4 and draw(st.integers(0, 3)) == 3:
            nodes.append(replace(nodes[-1], name=f"twin{number}", cards=tuple(reversed(cards))))
    known = [flavor for product in products for flavor in FLAVORS[product]]
    flavors = draw(st.lists(st.sampled_from(known), min_size=1, max_size=3, unique=True))
    have = sum((gives(each, each.cards) for each in nodes), Counter())
    required = {flavor: max(0, have[flavor] + draw(st.sampled_from([1, 0, 2, -1, 3, 6, -99]))) for flavor in flavors}
    preferred = draw(st.dictionaries(st.sampled_from(flavors), st.integers(0, 8)))
    return nodes, {flavor: total for flavor, total in required.items() if total or flavor not in preferred}, preferred


@settings(max_examples=150)
@given(problems())
def test_a_plan_is_as_good_as_the_best_of_all_plans(problem):
    nodes, required, preferred = problem
    solution, best = solve(nodes, required, preferred), brute_force(nodes, required, preferred)
    after = {each: solution.changes.get(each.name, each.cards) for each in nodes}
    capacity = sum((gives(each, cards) for each, cards in after.items()), Counter())

    assert (solution.proven, solution.gap, solution.unmet) == (True, "", lacking(preferred, capacity))
    assert sum(solution.short.values()) == best[0]
    if solution.short:
        assert solution.changes == {}
        lowered = {flavor: total - solution.short.get(flavor, 0) for flavor, total in required.items()}
        assert brute_force(nodes, lowered, {})[0] == 0
        return
    assert lacking(required, capacity) == {}
    prices = [cost(each, cards) for each, cards in after.items()]
    assert (sum(solution.unmet.values()), *map(sum, zip(*prices, strict=True))) == best[1:]
    assert len(solution.changes) == best[3]
    for each in (each for each in nodes if each.name in solution.changes):
        assert allowed(each.strategy, after[each])
        assert set(after[each]) <= set(valid_layouts(each.product, each.driver))


def test_two_idle_nodes_change_before_one_busy_node():
    nodes = [node("busy", None, None, busy=True), node("a", None), node("b", None)]
    assert solve(nodes, {SMALL: 14}) == Solution({"a": (SEVEN,), "b": (SEVEN,)}, {}, {}, True, "")


def test_what_is_granted_is_kept_even_at_the_cost_of_a_busy_node():
    nodes = [node("busy", None, busy=True), node("idle", TWO_HALVES)]
    assert solve(nodes, {SMALL: 7}).changes == {"idle": (SEVEN,)}
    assert solve(nodes, {SMALL: 7}, {HALF: 2}).changes == {"busy": (SEVEN,)}
    assert solve(nodes, {SMALL: 14}, {HALF: 2}).unmet == {HALF: 2}


def test_a_changed_card_is_filled_and_the_others_keep_their_places():
    assert solve([node("a", None, TWO_HALVES, None)], {SMALL: 1}).changes == {"a": (None, SEVEN, None)}


def test_an_empty_card_is_used_before_slices_are_lost():
    assert solve([node("a", TWO_HALVES, ())], {SMALL: 1}).changes == {"a": (TWO_HALVES, SEVEN)}
    for preferred in ({}, {HALF: 1}):
        nodes = [node("a", TWO_HALVES), node("b", ()), node("c", TWO_HALVES)]
        assert list(solve(nodes, {SMALL: 7}, preferred).changes) == ["b"]


def test_under_single_a_card_that_has_the_profile_may_stay_part_full():
    five, two = (("1g.5gb", 5),), (("1g.5gb", 2),)
    assert solve([node("a", five, two, strategy="single")], {SMALL: 8}).changes == {"a": (five, SEVEN)}
    assert solve([node("a", None, None, strategy="single")], {SMALL: 1}).changes == {"a": (SEVEN, SEVEN)}


def test_under_single_a_node_of_mixed_layouts_offers_nothing_until_it_is_mended():
    assert solve([node("a", SEVEN, None, strategy="single")], {SMALL: 1}).changes == {"a": (SEVEN, SEVEN)}


def test_an_old_driver_cannot_put_4g_beside_3g():
    both = {HALF: 1, f"{A100}/4g.20gb": 1}
    assert solve([node("a", None, driver=510)], both).changes == {"a": ((("3g.20gb", 1), ("4g.20gb", 1)),)}
    assert sum(solve([node("a", None, driver=470)], both).short.values()) == 1


def test_a_profile_is_made_under_the_name_that_is_asked_for():
    solution = solve([node("a", None, product="NVIDIA-GB200")], {"NVIDIA-GB200/1g.24gb": 1})
    assert solution.changes == {"a": ((("1g.24gb", 7),),)}


def test_what_no_node_can_give_is_short_exactly():
    required = {SMALL: 10**30, f"{A100}/1g.6gb": 2, "Tesla-T4": 3}
    short = required | {SMALL: 10**30 - 7}
    assert solve([node("a", None)], required) == Solution({}, short, {}, True, "")
    assert solve([], {A100: 1}, {HALF: 2}) == Solution({}, {A100: 1}, {HALF: 2}, True, "")


def test_demand_that_is_met_needs_no_solver():
    program = f"""
import sys
from {demand.__name__} import Candidate, solve
from {card_for.__module__} import card_for
nodes = [Candidate("a", "{A100}", card_for("{A100}"), None, "mixed", (None, {SEVEN}), False)]
print(solve(nodes, {{"{SMALL}": 7}}, {{"{A100}": 1}}).changes, "highspy" in sys.modules, "numpy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{} False False\n"


@pytest.mark.parametrize("varied", [False, True])
def test_the_order_of_nodes_and_flavors_does_not_matter(varied):
    nodes, required = fleet(20, varied)
    solution = solve(nodes, required)
    assert solution.proven
    assert any(each.busy for each in nodes if each.name in solution.changes)
    assert solve(random.Random(1).sample(nodes, len(nodes)), dict(reversed(required.items()))) == solution


def test_with_no_plan_in_time_it_says_what_to_do():
    with pytest.raises(Timeout, match=r"in 0 seconds.* Raise repartition_search_seconds"):
        solve([node("a", None)], {SMALL: 1}, seconds=0)


def test_with_no_time_a_plan_that_meets_the_need_is_still_returned():
    gap = "It leaves 2 of what is granted unmet, and the best plan leaves at least 0."
    assert solve([node("a", None)], {A100: 1}, {HALF: 2}, seconds=0) == Solution({}, {}, {HALF: 2}, False, gap)


def test_a_search_that_is_cut_short_states_its_gap(monkeypatch):
    """The search for the fewest cards ends with its bound one below what it found."""
    minimise = Program.minimise
    monkeypatch.setattr(
        Program, "minimise", lambda self, goal, *rest: minimise(self, goal, *rest) - (goal is Goal.CARDS)
    )
    solution = solve([node("a", None, None, None)], {SMALL: 14})
    assert solution.changes == {"a": (SEVEN, SEVEN, None)}
    assert (solution.proven, solution.gap) == (False, "It changes 2 cards, and the best plan changes at least 1.")


@pytest.mark.parametrize("last", list(Goal)[:-1])
def test_whenever_time_runs_out_the_plan_meets_the_demand_and_claims_no_more_than_is_known(monkeypatch, last):
    nodes, required = fleet(10, varied=True)
    minimise, in_time = Program.minimise, list(Goal)[: last.value]
    monkeypatch.setattr(
        Program, "minimise", lambda self, goal, seconds, _: minimise(self, goal, seconds * (goal in in_time))
    )
    solution = solve(nodes, required)
    capacity = sum((gives(each, solution.changes.get(each.name, each.cards)) for each in nodes), Counter())
    assert lacking(required, capacity) == {}
    assert not solution.proven
    assert ", and the best plan " in solution.gap
