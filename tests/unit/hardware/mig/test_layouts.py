from collections import Counter
from functools import cache

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidLayout
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import CARDS, card_for
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.layouts import (
    Placement,
    board,
    check_placements,
    fits,
    maximal_counts,
    place,
    profile_name,
)
from hypothesis import given
from hypothesis import strategies as st

A100, A30, GB200, RTX = map(card_for, ("a100-40gb", "a30", "gb200", "rtx-pro-6000-blackwell"))
ORIGINAL = ["1g.5gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb"]


def names_in(placements):
    return tuple(sorted(each.profile for each in placements))


def placed_layouts(card, names, driver):
    """Every layout that check_placements allows, and those of them that cannot grow."""
    spots = [Placement(name, start) for name in names for start in card.profile(name).start_slots]

    @cache
    def allowed(layout):
        try:
            check_placements(card, layout, driver)
        except InvalidLayout:
            return False
        return True

    layouts = [frozenset()]
    for spot in spots:
        layouts += [layout | {spot} for layout in layouts if allowed(layout | {spot})]
    return layouts, set(layouts) - {layout - {spot} for layout in layouts for spot in layout}


@cache
def brute_force(card):
    """The sets of instances for which some choice of slots works, by none of the product's rules."""
    layouts = {(frozenset(), ())}
    for profile in card.profiles:
        for start in profile.start_slots:
            slots = frozenset(range(start, start + profile.memory_slices))
            layouts |= {(used | slots, (*held, profile)) for used, held in layouts if not used & slots}
    return {
        tuple(sorted(names))
        for _, held in layouts
        for names in [[profile.name for profile in held]]
        if sum(profile.compute_slices for profile in held) <= card.compute_slices
        and sum("+me" in name for name in names) <= 1
        and not ("+me.all" in "".join(names) and sum("-me" in name for name in names) < len(names) - 1)
    }


@pytest.mark.parametrize(
    ("card", "names", "driver", "expected"),
    [
        (A100, ORIGINAL, None, (298, 19, 14, 12)),
        (A100, ORIGINAL, 470, (297, 18, 13, 11)),
        (A100, [*ORIGINAL, "1g.10gb"], None, (723, 78, 38, 28)),
        (A100, [*ORIGINAL, "1g.10gb", "1g.5gb+me"], 525, (2319, 239, 64, 44)),
        (A30, ["1g.6gb", "2g.12gb", "4g.24gb"], None, (26, 5, 4, 4)),
    ],
)
def test_how_many_layouts_a_card_has(card, names, driver, expected):
    layouts, maximal = placed_layouts(card, names, driver)
    count_sets = set(map(names_in, maximal))
    assert (len(layouts), len(maximal), len(count_sets), len(maximal_counts(card, names, driver))) == expected


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.id)
def test_placing_succeeds_exactly_where_brute_force_does(card):
    names, possible = [profile.name for profile in card.profiles], brute_force(card)
    grown = {held: {tuple(sorted((*held, name))) for name in names} for held in possible}
    assert {held for held in possible.union(*grown.values()) if fits(card, Counter(held))} == possible
    for held in possible:
        placements = place(card, Counter(held))
        check_placements(card, placements)
        assert names_in(placements) == held
        assert list(placements) == sorted(placements, key=lambda each: each.start)
        assert len(board(card, placements)) == len(board(card, None)) <= 72
    found = [tuple(sorted(Counter(counts).elements())) for counts in maximal_counts(card, names)]
    assert sorted(found) == sorted(held for held in possible if not grown[held] & possible)


@given(st.sampled_from(CARDS), st.data())
def test_any_counts_are_judged_as_by_brute_force(card, data):
    held = data.draw(st.lists(st.sampled_from([profile.name for profile in card.profiles]), max_size=9))
    assert fits(card, Counter(held)) == (tuple(sorted(held)) in brute_force(card))


@pytest.mark.parametrize(
    ("card", "layout", "driver", "cause", "words"),
    [
        (A100, [("3g.20gb", 0), ("1g.5gb", 3)], None, "overlap", "3g.20gb at 0 and 1g.5gb at 3 overlap in slot 3"),
        (A100, [("2g.10gb", 5)], None, "start_slot", "cannot start at slot 5. Use one of: 0, 2, 4."),
        (A100, [("1g.5gb+me", 0), ("1g.5gb+me", 1)], None, "too_many_instances", "as it takes media engines"),
        (A100, {"1g.5gb": 10**5000}, None, "too_many_instances", "at most 7"),
        (A100, {"4g.20gb": 1, "2g.10gb": 2}, None, "compute", "needs 8 compute slices, and there are 7"),
        (A100, {"3g.20gb": 2, "1g.5gb": 1}, None, "memory", "needs 9 memory slices, and there are 8"),
        (A30, {"1g.6gb+me": 1, "2g.12gb+me": 1}, None, "media_engines", "share the same media engines"),
        (RTX, {"2g.48gb+me.all": 1, "1g.24gb+gfx": 1}, None, "media_engines", "only -me profiles beside it"),
        (A100, {"1g.10gb": 1}, 515, "driver", "1g.10gb needs driver 525 or later, not 515"),
        (A100, [("4g.20gb", 0), ("3g.20gb", 4)], 470, "driver", "4g.20gb beside 3g.20gb needs driver 510"),
        (A30, {"1g.5gb": 1}, None, "unknown_profile", "of: a100-40gb, a800-40gb. Use one of this card's: 1g.6gb, "),
        (GB200, {"1g.24gb": 1, "3g.93gb": 1}, None, "unknown_profile", "no node has both 3g.93gb and 1g.24gb"),
    ],
)
def test_a_bad_layout_gets_its_cause(card, layout, driver, cause, words):
    with pytest.raises(InvalidLayout) as caught:
        if isinstance(layout, dict):
            place(card, layout, driver)
        else:
            check_placements(card, [Placement(*each) for each in layout], driver)
    assert caught.value.details == {"cause": cause}
    assert words in str(caught.value)


def test_alternate_names_are_kept_and_zero_counts_ignored():
    placements = place(GB200, {"3g.95gb": 1, "2g.47gb": 1, "1g.24gb": 2, "1g.23gb": 0})
    assert placements == (
        *(Placement("2g.47gb", 0), Placement("1g.24gb", 2), Placement("1g.24gb", 3), Placement("3g.95gb", 4)),
    )


def test_maximal_counts_leave_out_what_the_driver_lacks():
    assert maximal_counts(A100, ["1g.10gb", "3g.20gb"], 515) == [{"3g.20gb": 2}]
    assert maximal_counts(A100, ["1g.10gb"], 515) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" 1G.24GB", "1g.24gb"),
        ("MIG 1g.24gb", "1g.24gb"),
        ("1g.24gb.me", "1g.24gb+me"),
        ("mig-1g.24gb-me", "1g.24gb-me"),
        ("nvidia.com/mig-2g.48gb.me.all", "2g.48gb+me.all"),
    ],
)
def test_a_profile_is_known_in_any_spelling(text, expected):
    assert profile_name(RTX, text) == expected


def test_boards_line_up():
    layouts = (None, (), [Placement("1g.5gb+me", 0), Placement("1g.5gb", 1), Placement("3g.20gb", 4)])
    assert [board(A100, layout) for layout in layouts] == [
        "[                              whole card                              ]",
        "    .        .        .        .        .        .        .        .    ",
        "[ 1g+me ][ 1g.5gb]    .        .    [             3g.20gb              ]",
    ]
