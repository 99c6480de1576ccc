"""Which MIG instances fit on a card together, and where. `driver` is a major version, or None for no gates."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from ..._base.errors import InvalidInput, InvalidLayout
from ..._base.names import shown
from .cards import CARDS, Card, Profile, as_in_kubernetes

_PREFIX = re.compile(r"^(nvidia\.com/)?mig[-_]?")
_MEMORY = re.compile(r"\.[0-9]+gb")
_BOARD_COLUMNS = 72


@dataclass(frozen=True)
class Placement:
    profile: str
    start: int


def profile_name(card: Card, text: str) -> str:
    """The card's spelling of a profile, as typed or as a label or resource has it."""
    if name := _spelling(card, text):
        return name
    raise _unknown_profile(card, text)


def place(card: Card, counts: Mapping[str, int], driver: int | None = None) -> tuple[Placement, ...]:
    """Sorted by start. The larger instances come as early as they can."""
    return _placed(card, tuple(sorted((name, count) for name, count in counts.items() if count)), driver)


def fits(card: Card, counts: Mapping[str, int], driver: int | None = None) -> bool:
    try:
        place(card, counts, driver)
    except InvalidLayout:
        return False
    return True


def check_placements(card: Card, placements: Iterable[Placement], driver: int | None = None) -> None:
    counts: Counter[str] = Counter()
    taken: dict[int, Placement] = {}
    for each in placements:
        profile = _profile(card, each.profile)
        if each.start not in profile.start_slots:
            starts = ", ".join(map(str, profile.start_slots))
            raise _bad(card, "start_slot", f"{each.profile} cannot start at slot {each.start}. Use one of: {starts}.")
        for slot in range(each.start, each.start + profile.memory_slices):
            if other := taken.get(slot):
                both = f"{other.profile} at {other.start} and {each.profile} at {each.start}"
                raise _bad(card, "overlap", f"{both} overlap in slot {slot}. Move or remove one.")
            taken[slot] = each
        counts[each.profile] += 1
    _check_counts(card, counts, driver)


def maximal_counts(card: Card, profiles: Iterable[str], driver: int | None = None) -> list[dict[str, int]]:
    """The count-sets over these profiles that fit, and have no room for one more of any of them."""
    return [dict(Counter(names)) for names in _maximal(card, tuple(sorted(set(profiles))), driver)]


def board(card: Card, placements: Sequence[Placement] | None) -> str:
    """One line, equally long for every layout of the card. A dot is a free slot, and None is the whole card."""
    unit = _slot_columns(card)
    if placements is None:
        return _cell("whole card", unit * card.memory_slices)
    line = ".".center(unit) * card.memory_slices
    for each in placements:
        cell = _cell(each.profile, unit * _profile(card, each.profile).memory_slices)
        line = line[: unit * each.start] + cell + line[unit * each.start + len(cell) :]
    return line


def _slot_columns(card: Card) -> int:
    needed = max(-(-(len(name) + 2) // _profile(card, name).memory_slices) for name in _names(card))
    return min(needed, _BOARD_COLUMNS // card.memory_slices)


def _cell(label: str, columns: int) -> str:
    room = columns - 2
    return f"[{(label if len(label) <= room else _MEMORY.sub('', label))[:room].center(room)}]"


def _names(card: Card) -> list[str]:
    return [*(profile.name for profile in card.profiles), *card.alternate_profile_names.values()]


def _spelling(card: Card, text: str) -> str | None:
    typed = as_in_kubernetes(_PREFIX.sub("", "".join(text.lower().split())))
    return next((name for name in _names(card) if as_in_kubernetes(name) == typed), None)


def _profile(card: Card, name: str) -> Profile:
    if profile := card.profile(name):
        return profile
    raise _unknown_profile(card, name)


def _bad(card: Card, cause: str, problem: str) -> InvalidLayout:
    return InvalidLayout(f"On the {card.id}, {problem}", cause=cause)


def _unknown_profile(card: Card, text: str) -> InvalidLayout:
    others = ", ".join(other.id for other in CARDS if other.id != card.id and _spelling(other, text))
    elsewhere = f" That is a profile of: {others}." if others else ""
    problem = f"there is no profile {shown(text)}.{elsewhere} Use one of this card's: {', '.join(_names(card))}."
    return _bad(card, "unknown_profile", problem)


def _check_counts(card: Card, counts: Mapping[str, int], driver: int | None) -> None:
    profiles = {name: _profile(card, name) for name in counts}
    _check_one_naming(card, counts)
    if driver is not None:
        _check_driver(card, profiles, driver)
    for name, profile in profiles.items():
        if counts[name] < 0:
            raise InvalidInput(f"The count of {name} is negative. Give 0 or more.")
        if counts[name] > profile.max_instances:
            why = ", as it takes media engines" if "+me" in name else ""
            problem = f"there are too many instances of {name}{why}. Ask for at most {profile.max_instances}."
            raise _bad(card, "too_many_instances", problem)
    _check_media_engines(card, counts, profiles)
    for cause, needed, present in (
        ("compute", sum(counts[name] * each.compute_slices for name, each in profiles.items()), card.compute_slices),
        ("memory", sum(counts[name] * each.memory_slices for name, each in profiles.items()), card.memory_slices),
    ):
        if needed > present:
            problem = f"{_listed(counts)} needs {needed} {cause} slices, and there are {present}."
            raise _bad(card, cause, f"{problem} Ask for fewer or smaller instances.")


def _check_one_naming(card: Card, counts: Mapping[str, int]) -> None:
    usual = [name for name in counts if name in card.alternate_profile_names]
    alternate = [name for name in counts if name in card.alternate_profile_names.values()]
    if usual and alternate:
        pairs = ", ".join(f"{name} or {other}" for name, other in card.alternate_profile_names.items())
        problem = f"no node has both {usual[0]} and {alternate[0]}. Use only the first or only the second of: {pairs}."
        raise _bad(card, "unknown_profile", problem)


def _check_driver(card: Card, profiles: Mapping[str, Profile], driver: int) -> None:
    gates = {name: profile.min_driver for name, profile in profiles.items()}
    by_size = {profile.compute_slices: name for name, profile in profiles.items()}
    if 4 in by_size and 3 in by_size:
        gates[f"{by_size[4]} beside {by_size[3]}"] = card.min_driver_for_4g_with_3g
    for what, least in gates.items():
        if least and driver < least:
            problem = f"{what} needs driver {least} or later, not {driver}. Upgrade it, or choose another layout."
            raise _bad(card, "driver", problem)


def _check_media_engines(card: Card, counts: Mapping[str, int], profiles: Mapping[str, Profile]) -> None:
    rivals = {name: counts[name] for name, profile in profiles.items() if profile.name in card.at_most_one_of}
    if sum(rivals.values()) > 1:
        raise _bad(card, "media_engines", f"{_listed(rivals)} would share the same media engines. Keep one instance.")
    with_engines = {name: count for name, count in counts.items() if not name.endswith("-me")}
    greedy = next((name for name in counts if name.endswith("+me.all")), None)
    if greedy and sum(with_engines.values()) > 1:
        raise _bad(card, "media_engines", f"{greedy} takes all media engines. Put only -me profiles beside it.")


def _listed(counts: Mapping[str, int]) -> str:
    return " with ".join(f"{count} x {name}" for name, count in counts.items())


@lru_cache(maxsize=4096)
def _placed(card: Card, counts: tuple[tuple[str, int], ...], driver: int | None) -> tuple[Placement, ...]:
    _check_counts(card, dict(counts), driver)
    profiles = {name: _profile(card, name) for name, _ in counts}

    @cache
    def fill(slot: int, left: tuple[str, ...]) -> tuple[Placement, ...] | None:
        if not left:
            return ()
        if slot + sum(profiles[name].memory_slices for name in left) > card.memory_slices:
            return None
        for index, name in enumerate(left):
            if slot in profiles[name].start_slots:
                rest = fill(slot + profiles[name].memory_slices, left[:index] + left[index + 1 :])
                if rest is not None:
                    return (Placement(name, slot), *rest)
        return fill(slot + 1, left)

    def size(name: str) -> tuple[int, int]:
        return profiles[name].memory_slices, profiles[name].compute_slices

    placements = fill(0, tuple(sorted(Counter(dict(counts)).elements(), key=size, reverse=True)))
    if placements is None:
        problem = f"{_listed(dict(counts))} overlaps, whichever start slots are used. Ask for fewer instances."
        raise _bad(card, "overlap", problem)
    return placements


@lru_cache(maxsize=256)
def _maximal(card: Card, names: tuple[str, ...], driver: int | None) -> list[tuple[str, ...]]:
    for name in names:
        _profile(card, name)
    maximal: list[tuple[str, ...]] = []
    # Any part of a set that fits also fits, so growing by one instance at a time reaches them all.
    level: set[tuple[str, ...]] = {()}
    while level:
        grown = {held: {tuple(sorted((*held, name))) for name in names} for held in level}
        level = {held for held in set().union(*grown.values()) if fits(card, Counter(held), driver)}
        maximal += (held for held, larger in grown.items() if held and not larger & level)
    return sorted(maximal)
