"""A user's own MIG cards, checked and made into the plain data that `cards_from` takes. Reading it again keeps it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import plain_name, shown
from ..._input.fields import Fields, ListOf, Nested, Rule, whole_number
from ..._input.options import as_texts
from .cards import Card, as_in_mig, lookup_keys
from .lookup import cards_from

_MOST_ITEMS = 64
_MOST_PROFILES = 32
_MOST_SLICES = 16
_MOST_COUNT_SETS = 2000
_LONGEST_NAME = 80
_PROFILE_NAME = re.compile(r"[0-9]{1,2}g\.[0-9]{1,4}gb([+-][a-z]{1,8}(\.[a-z]{1,8})?)?")
_PCI_ID = re.compile(r"(?:10de:)?(?:0x)?([0-9a-f]{4})(?:10de)?")
_FIRST_MIG_PCI_ID = 0x2000


def _profile_name(text: str) -> str:
    name = as_in_mig(text.lower())
    if not _PROFILE_NAME.fullmatch(name):
        raise InvalidInput(f"{shown(text)} is no profile name. Write it as nvidia-smi does: 1g.10gb or 1g.10gb+me.")
    return name


def _product_name(text: str) -> str:
    if len(text) > _LONGEST_NAME or not text.isprintable():
        raise InvalidInput(f"{shown(text)} is no product name. Use one line of at most {_LONGEST_NAME} characters.")
    return text


def _pci_id(text: str) -> str:
    # YAML reads a bare 0x2330 as the number 9008, which is far from any ID that could be meant as it stands.
    was_hex = re.fullmatch("[0-9]{4,10}", text) and int(text) >= _FIRST_MIG_PCI_ID
    match = _PCI_ID.fullmatch(f"{int(text):x}" if was_hex else text.lower())
    if not match:
        raise InvalidInput(f"{shown(text)} is no PCI device ID. Write it as '0x20B7'.")
    return f"0x{match[1].upper()}"


def _amount(text: str) -> int:
    if not 1 <= whole_number(text) <= _MOST_SLICES:
        raise InvalidInput(f"is {text}. Give 1 to {_MOST_SLICES}.")
    return whole_number(text)


def _several(rule: Callable[[str], Any]) -> Nested:
    def read(data: Any) -> list[Any]:
        items = re.split("[,;]", data) if isinstance(data, str) else data
        if not isinstance(items, list) or len(items) > _MOST_ITEMS or not all(isinstance(each, str) for each in items):
            raise InvalidInput(f"must be a list of at most {_MOST_ITEMS} single values.")
        return sorted({rule(each.strip()) for each in items if each.strip()})

    return Nested(read)


def _alternates(data: Any) -> dict[str, str]:
    if not isinstance(data, dict) or not all(isinstance(name, str) for name in data.values()):
        raise InvalidInput("must map profiles to their other names.")
    return {_profile_name(name): _profile_name(other) for name, other in data.items()}


_NEEDED: dict[str, Rule] = {
    "name": _profile_name,
    "compute_slices": _amount,
    "memory_slices": _amount,
    "start_slots": _several(whole_number),
    "max_instances": _amount,
}
_CARD = Fields(
    {
        "id": plain_name,
        "product_names": _several(_product_name),
        "pci_device_ids": _several(_pci_id),
        "profiles": ListOf(Fields({**_NEEDED, "min_driver": whole_number}, required=tuple(_NEEDED))),
        "at_most_one_of": _several(_profile_name),
        "alternate_profile_names": Nested(_alternates),
        **dict.fromkeys(("compute_capability", "compute_slices", "memory_slices", "profile_source", "notes")),
        **dict.fromkeys(("evidence", "evidence_source", "at_most_one_of_evidence")),
    },
    required=("id", "profiles"),
)


def read_geometry(data: Any) -> list[dict[str, Any]]:
    """Raises InvalidInput with a phrase that follows the field's name."""
    if not isinstance(data, list) or len(data) > _MOST_ITEMS:
        raise InvalidInput(f"must be a list of at most {_MOST_ITEMS} cards, each with id and profiles.")
    entries = [_entry(item, f"[{index}].") for index, item in enumerate(as_texts(data))]
    owners: dict[str, Card] = {}
    for card in cards_from(entries):
        if problem := next(_faults(card), None):
            raise InvalidInput(f"has a fault in the card {card.id}: {problem}")
        for key in sorted(lookup_keys(card)):
            if owners.setdefault(key, card) is not card:
                raise InvalidInput(
                    f"has two cards, {owners[key].id} and {card.id}, with the name or ID {key}. Keep one."
                )
    return entries


def _entry(data: Any, path: str) -> dict[str, Any]:
    problems: list[str] = []
    entry = _CARD.read(data, problems, path)
    if problems:
        raise InvalidInput(f"has a fault: {problems[0]}")
    # A Card takes its size from its last profile.
    entry["profiles"].sort(key=lambda profile: (profile["compute_slices"], profile["memory_slices"]))
    return entry


def _faults(card: Card) -> Iterator[str]:
    if len(card.profiles) > _MOST_PROFILES:
        yield f"it has more than {_MOST_PROFILES} profiles. Leave out those that you do not use."
    names = [profile.name for profile in card.profiles]
    for name, times in Counter([*names, *card.alternate_profile_names.values()]).items():
        if times > 1:
            yield f"{name} is there twice. Keep one."
    for name in (*card.at_most_one_of, *card.alternate_profile_names):
        if name not in names:
            yield f"{name} is not among its profiles. Add it there, or correct the name."
    for profile in card.profiles:
        if not profile.start_slots:
            yield f"{profile.name} has no start_slots. Take them from nvidia-smi mig -lgipp."
        elif profile.start_slots[-1] + profile.memory_slices > card.memory_slices:
            yield (
                f"{profile.name} at slot {profile.start_slots[-1]} ends past the {card.memory_slices} slots of the "
                f"largest profile, {names[-1]}. Correct its start_slots, or add the profile that fills the card."
            )
    if _count_sets(card) > _MOST_COUNT_SETS:
        yield f"its profiles combine in more than {_MOST_COUNT_SETS} ways. Leave out those that you do not use."


def _count_sets(card: Card) -> int:
    """How many sets of counts keep within the card's sums, which bounds the work of finding its layouts."""
    combinations = Counter({(0, 0): 1})
    for profile in card.profiles:
        for (compute, memory), before in list(combinations.items()):
            for count in range(1, profile.max_instances + 1):
                used = compute + count * profile.compute_slices, memory + count * profile.memory_slices
                if used[0] <= card.compute_slices and used[1] <= card.memory_slices:
                    combinations[used] += before
    return combinations.total()
