"""How a node's cards are carved, as counts. Counts are all that the MIG manager applies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from .._base.errors import InvalidLayout

# One card: its profiles in order, with their counts. Empty is MIG mode with no slice.
Layout = tuple[tuple[str, int], ...] | None
Layouts = tuple[Layout, ...]
WHOLE: Layout = None
# Stands where a profile's name would, for a card that is not partitioned.
WHOLE_CARD = "whole"
SINGLE, MIXED = "single", "mixed"
MOST_CARDS = 128


def layout_of(counts: Mapping[str, int]) -> Layout:
    return tuple(sorted((profile, count) for profile, count in counts.items() if count))


def totals(layouts: Iterable[Layout]) -> dict[str, int]:
    counted: Counter[str] = Counter()
    for layout in layouts:
        counted.update({WHOLE_CARD: 1} if layout is None else dict(layout))
    return dict(counted)


def flavor_of(product: str, profile: str) -> str:
    return product if profile == WHOLE_CARD else f"{product}/{profile}"


def flavor_counts(product: str, layouts: Iterable[Layout]) -> dict[str, int]:
    return {flavor_of(product, profile): count for profile, count in totals(layouts).items()}


def as_text(layout: Layout) -> str:
    """The form in which the store and a node's annotations keep it."""
    return WHOLE_CARD if layout is None else ",".join(f"{profile}={count}" for profile, count in layout)


def from_texts(texts: Iterable[str]) -> Layouts:
    def read(text: str) -> Layout:
        pairs = (part.split("=") for part in text.split(",") if part)
        return WHOLE if text == WHOLE_CARD else layout_of({profile: int(count) for profile, count in pairs})

    return tuple(map(read, texts))


def in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} x {name}" for name, count in sorted(counts.items())) or "nothing"


def check_strategy(node: str, strategy: str | None, layouts: Sequence[Layout]) -> None:
    """The manager would carve any layout and report success, and the device plugin would then advertise nothing."""
    kinds = totals(layouts)
    if strategy == MIXED or all(layout is None for layout in layouts):
        return
    remedy = "Set the GPU Operator's mig.strategy to mixed"
    if strategy != SINGLE:
        raise InvalidLayout(f"{node} has no MIG strategy, so no slice would be advertised. {remedy}.", cause="strategy")
    if len(kinds) != 1 or () in layouts:
        raise InvalidLayout(
            f"{node} has the MIG strategy single, under which all cards are whole or all hold one and the same "
            f"profile. This layout has {'a card with no slice' if () in layouts else in_words(kinds)}. "
            f"{remedy}, or give every card one profile.",
            cause="strategy",
        )
