"""Finds the card that a person means, among ours and their own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import near_miss, shown
from .cards import CARDS, Card, Profile, bare_product, card_for, lookup_key, lookup_keys

_MODEL = re.compile(r"^([a-z-]+[0-9]+)")
# What data sheets say and the driver's names do not. Their "H100 SXM" is the 80GB card.
_FORM_FACTORS = {"a30": "pcie"} | dict.fromkeys(("h100-80gb", "h800-80gb", "h20", "h20-3e", "h200", "b200"), "sxm")


def cards_from(plain: Sequence[Mapping[str, Any]]) -> tuple[Card, ...]:
    """A user's cards, as _formats/mig_geometry.py has checked them and the store keeps them."""
    return tuple(
        Card(
            entry["id"],
            {pci_id.lower().removeprefix("0x"): () for pci_id in entry.get("pci_device_ids", ())},
            None,
            tuple(Profile(**{**each, "start_slots": tuple(each["start_slots"])}) for each in entry["profiles"]),
            "the user",
            "supplied",
            at_most_one_of=tuple(entry.get("at_most_one_of", ())),
            alternate_profile_names=entry.get("alternate_profile_names", {}),
            supplied_names=tuple(entry.get("product_names", ())),
        )
        for entry in plain
    )


def find_card(text: str, own: Sequence[Card] = ()) -> Card | None:
    """As `card_for`, and by an everyday name that can mean only one card. `own` cards win, and replace ours by id."""
    key = lookup_key(text)
    if supplied := next((card for card in own if key and key in lookup_keys(card)), None):
        return supplied
    found = [exact] if (exact := card_for(text)) else _could_mean(text)
    return next((card for card in own if card.id == found[0].id), found[0]) if len(found) == 1 else None


def required_card(text: str, own: Sequence[Card] = (), option: str = "geometry") -> Card:
    """`option` is where the caller takes a user's cards."""
    if card := find_card(text, own):
        return card
    if several := _could_mean(text):
        raise InvalidInput(f"{shown(text)} can mean several cards. Use one of: {_ids(several)}.")
    cards = (*own, *CARDS)
    meant = near_miss(text[:80], tuple(name for card in cards for name in (card.id, *card.product_names)))
    advice = f"Did you mean {meant}?" if meant else f"The known cards are: {_ids(cards)}."
    raise InvalidInput(
        f"No MIG geometry is known for {shown(text)}. {advice} "
        f"If it is another card that has MIG, describe it in {option}, as docs/mig-cards.md shows."
    )


def _ids(cards: Iterable[Card]) -> str:
    return ", ".join(dict.fromkeys(card.id for card in cards))


def _words(text: str) -> frozenset[str]:
    sized = re.sub(r"(?<=[0-9]) ?g(i?b)?\b", "gb", bare_product(text).lower().replace("_", " "))
    words = (re.sub(r"^(sxm|hbm)[0-9]e?$", r"\1", word) for word in re.findall(r"[^\W_]+", sized))
    return frozenset(words) - {"nvidia", "tesla", "tensor", "core", "gpu", "hgx", "hbm"}


@lru_cache(maxsize=256)
def _could_mean(text: str) -> list[Card]:
    """The cards whose model the text names, and of which its every other word is true."""
    typed = _words(text)
    return [card for card in CARDS if _words(_MODEL.split(card.id)[1]) <= typed <= _true_of(card)]


def _true_of(card: Card) -> frozenset[str]:
    memory = f"{card.nominal_memory_mib // 1024}gb"
    return _words(" ".join((card.id, *card.product_names, memory, _FORM_FACTORS.get(card.id, ""))))
