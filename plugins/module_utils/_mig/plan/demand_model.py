"""The nodes of one product as an integer program, and its solution as layouts.

Nodes that no goal can tell apart form a class, and a column counts how many of them change. Under `mixed`, what a
changed card becomes does not depend on its node. So changing a node only offers its cards to a common stock, other
columns take cards from the stock, and as many new layouts are made. The rows stay few, however many nodes there are.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from itertools import chain, permutations

from ..._base.integer_program import Program
from ..._hardware.mig.cards import Card
from ..._hardware.mig.layouts import maximal_counts
from ..layouts import SINGLE, WHOLE, Layout, Layouts, flavor_counts, flavor_of, layout_of, totals

Flavors = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Candidate:
    """A node that may be changed. `strategy` is "single" or "mixed"."""

    name: str
    product: str
    card: Card
    driver: int | None
    strategy: str
    cards: Layouts
    busy: bool


class Goal(Enum):
    """What is minimised, the most important first."""

    SHORT = auto()
    UNMET = auto()
    BUSY_NODES = auto()
    NODES = auto()
    CARDS = auto()
    WHOLE_CARDS_LOST = auto()


# The tie-break: how many wanted slices the changed cards had.
SLICES_LOST = "slices lost"


def offered(node: Candidate, cards: Layouts) -> dict[str, int]:
    """What can be scheduled. Under `single`, the device plugin offers nothing of a node that breaks its rule."""
    counts = flavor_counts(node.product, cards)
    return {} if node.strategy == SINGLE and (len(counts) > 1 or () in cards) else counts


@dataclass
class _NodeClass:
    """Mixed nodes whose cards can take the same layouts, and their columns."""

    classes: list[tuple[int, list[Candidate]]] = field(default_factory=list)
    taken: dict[Flavors, int] = field(default_factory=dict)
    made: dict[Layout, int] = field(default_factory=dict)


class Model:
    """`nodes` share a product, and are sorted. `required` and `preferred` hold only flavors that they might give."""

    def __init__(self, nodes: Sequence[Candidate], required: Mapping[str, int], preferred: Mapping[str, int]) -> None:
        self.program = Program()
        self._product = nodes[0].product
        # Whole cards count towards a goal even if nobody wants them.
        self._counted = {self._product, *required, *preferred}
        self._gives = cache(lambda layout: self._wanted(flavor_counts(self._product, [layout])))
        self._stocks: list[_NodeClass] = []
        self._singles: list[tuple[list[int], list[tuple[Candidate, list[Layouts]]]]] = []
        self._targets = cache(self._targets_for)

        have: Counter[str] = Counter()
        mixed, single = defaultdict(list), defaultdict(list)
        for node in nodes:
            have.update(offered(node, node.cards))
            if node.strategy == SINGLE:
                outcomes = list(self._single_outcomes(node))
                effects = tuple(tuple(self._effect(node, cards).items()) for cards in outcomes)
                single[effects].append((node, outcomes))
            else:
                mixed[self._targets(node.card, node.driver, False)].append(node)
        for targets, members in mixed.items():
            self._add_mixed(targets, members)
        for effects, alike in single.items():
            row = "class", len(self._singles)
            self.program.limit(row, most=len(alike))
            self._singles.append(([self.program.column(len(alike), {row: 1, **dict(it)}) for it in effects], alike))
        for goal, least_totals in ((Goal.SHORT, required), (Goal.UNMET, preferred)):
            for flavor, total in least_totals.items():
                self.program.limit((goal, flavor), least=total - have[flavor])
                self.program.column(total, {(goal, flavor): 1, goal: 1}, start=max(0, total - have[flavor]))

    def changes(self) -> dict[str, Layouts]:
        values = self.program.values
        changes: dict[str, Layouts] = {}
        for columns, alike in self._singles:
            chosen = [index for index, column in enumerate(columns) for _ in range(values[column])]
            changes |= {node.name: outcomes[index] for (node, outcomes), index in zip(alike, chosen, strict=False)}
        for stock in self._stocks:
            changes |= self._mixed_changes(stock)
        return changes

    def merge_layouts(self) -> None:
        """Make fewer different layouts, wherever one can stand in for another at no cost to any goal."""
        for stock in self._stocks:
            used = [column for column in stock.made.values() if self.program.values[column]]
            for source, target in permutations(sorted(used, key=self.program.values.__getitem__), 2):
                self.program.try_merging(source, target)

    def _wanted(self, counts: Mapping[str, int]) -> Flavors:
        return tuple(sorted(item for item in counts.items() if item[0] in self._counted))

    def _targets_for(self, card: Card, driver: int | None, one_profile: bool) -> Layouts:
        """What a changed card may become."""
        names = [name for name, flavor in flavors_of(self._product, card).items() if flavor in self._counted]
        groups = [[name] for name in names] if one_profile else [names]
        return (WHOLE, *(layout_of(counts) for group in groups for counts in maximal_counts(card, group, driver)))

    def _gain(self, flavors: Iterable[tuple[str, int]], sign: int) -> dict[Hashable, int]:
        return {(goal, flavor): sign * count for flavor, count in flavors for goal in (Goal.SHORT, Goal.UNMET)}

    def _add_mixed(self, targets: Layouts, nodes: list[Candidate]) -> None:
        program, stock, row = self.program, _NodeClass(), ("stock", len(self._stocks))
        self._stocks.append(stock)
        classes = defaultdict(list)
        for node in nodes:
            classes[node.busy, tuple(sorted(map(self._gives, node.cards)))].append(node)
        supply: Counter[Flavors] = Counter()
        for (busy, kinds), alike in classes.items():
            supply.update(kinds * len(alike))
            offers: dict[Hashable, int] = {(row, kind): count for kind, count in Counter(kinds).items()}
            stock.classes.append((program.column(len(alike), offers | {Goal.BUSY_NODES: busy, Goal.NODES: 1}), alike))
        program.limit(row, 0, 0)
        for kind, count in supply.items():
            program.limit((row, kind), least=0)
            whole = kind == self._gives(WHOLE)
            lost: dict[Hashable, int] = {Goal.WHOLE_CARDS_LOST: 1} if whole else {SLICES_LOST: sum(dict(kind).values())}
            entries: dict[Hashable, int] = {row: 1, (row, kind): -1, Goal.CARDS: 1, **lost, **self._gain(kind, -1)}
            stock.taken[kind] = program.column(count, entries)
        for layout in targets:
            entries = {row: -1, Goal.WHOLE_CARDS_LOST: -(layout is WHOLE), **self._gain(self._gives(layout), 1)}
            stock.made[layout] = program.column(supply.total(), entries)

    def _mixed_changes(self, stock: _NodeClass) -> dict[str, Layouts]:
        values = self.program.values
        left = {kind: values[column] for kind, column in stock.taken.items()}
        made = (layout for layout, column in stock.made.items() for _ in range(values[column]))

        def slices_at_stake(node: Candidate) -> int:
            return sum(_slices(card) for card in node.cards if left[self._gives(card)])

        # Where the goals leave a choice, the nodes and cards with the fewest slices go first.
        chosen = (sorted(alike, key=slices_at_stake)[: values[column]] for column, alike in stock.classes)
        nodes = sorted(chain.from_iterable(chosen), key=lambda node: node.name)
        places = [(node, index) for node in nodes for index in range(len(node.cards))]
        taken = set()
        for node, index in sorted(places, key=lambda place: _slices(place[0].cards[place[1]])):
            if left[kind := self._gives(node.cards[index])]:
                left[kind] -= 1
                taken.add((node.name, index))
        after = {
            node: tuple(next(made) if (node.name, index) in taken else card for index, card in enumerate(node.cards))
            for node in nodes
        }
        return {node.name: cards for node, cards in after.items() if cards != node.cards}

    def _single_outcomes(self, node: Candidate) -> Iterator[Layouts]:
        """Cards of another profile must change. Those of the same one may be filled up, the emptiest first."""
        for target in self._targets(node.card, node.driver, True):
            differing = [index for index, card in enumerate(node.cards) if card != target]
            profile = totals([target]).keys()
            may_stay = [index for index in differing if totals([node.cards[index]]).keys() == profile]
            may_stay.sort(key=lambda index: _slices(node.cards[index]))
            for filled in range(len(may_stay) + 1):
                kept = may_stay[filled:]
                if len(kept) < len(differing):
                    yield tuple(card if index in kept else target for index, card in enumerate(node.cards))

    def _effect(self, node: Candidate, cards: Layouts) -> dict[Hashable, int]:
        before, gain = self._wanted(offered(node, node.cards)), Counter(dict(self._wanted(offered(node, cards))))
        gain.subtract(dict(before))
        changed = [old for old, new in zip(node.cards, cards, strict=True) if old != new]
        return self._gain(sorted(gain.items()), 1) | {
            Goal.BUSY_NODES: node.busy,
            Goal.NODES: 1,
            Goal.CARDS: len(changed),
            Goal.WHOLE_CARDS_LOST: node.cards.count(WHOLE) - cards.count(WHOLE),
            SLICES_LOST: sum(count for card in changed if card for _, count in self._gives(card)),
        }


def flavors_of(product: str, card: Card) -> dict[str, str]:
    """The flavor of each name that the card's profiles go by."""
    names = [*(profile.name for profile in card.profiles), *card.alternate_profile_names.values()]
    return {name: flavor_of(product, name) for name in names}


def _slices(layout: Layout) -> int:
    return sum(count for _, count in layout or ())
