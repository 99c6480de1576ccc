"""The layouts that meet a demand and disturb the least."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._base.errors import Timeout
from ..layouts import WHOLE, Layouts
from .demand_model import SLICES_LOST, Candidate, Goal, Model, flavors_of, offered

__all__ = ["Candidate", "Solution", "solve"]

# Of the time that is left, what one search may take. The rest is for other products and lesser goals.
_SHARE = 0.7
# More slices than any card can have. Demand beyond that never reaches the solver, which has only floating point.
_MOST_SLICES = 64
_GAPS = {
    Goal.SHORT: "The demand falls short by {:,} in the best plan found, and by at least {:,} in any plan.",
    Goal.UNMET: "It leaves {:,} of what is granted unmet, and the best plan leaves at least {:,}.",
    Goal.BUSY_NODES: "It changes {:,} busy node{s}, and the best plan changes at least {:,}.",
    Goal.NODES: "It changes {:,} node{s}, and the best plan changes at least {:,}.",
    Goal.CARDS: "It changes {:,} card{s}, and the best plan changes at least {:,}.",
    Goal.WHOLE_CARDS_LOST: "It leaves {:,} card{s} whole, and the best plan leaves at most {:,}.",
}


@dataclass(frozen=True)
class Solution:
    changes: dict[str, Layouts]
    """All the cards of each node that changes. Empty if anything is short."""
    short: dict[str, int]
    """By flavor, the least by which `required` cannot be met."""
    unmet: dict[str, int]
    """By flavor, what of `preferred` the changes leave unmet."""
    proven: bool
    gap: str
    """If the plan is not proven best, a sentence that says how far from it it may be."""


def solve(
    nodes: Sequence[Candidate], required: Mapping[str, int], preferred: Mapping[str, int] = {}, seconds: float = 60
) -> Solution:
    """`required` must be met, and `preferred` as far as that allows. Both are least totals by flavor, over these nodes.

    Then it changes the fewest busy nodes, then nodes, then cards, and leaves the most cards whole. A proven result is
    the same on every run, and for any order of `nodes`.
    """
    deadline = time.monotonic() + seconds
    nodes = sorted(nodes, key=lambda node: node.name)
    models, bounds = _models(nodes, required, preferred)

    def minimise(goal: Goal | str, prove: bool = True) -> int:
        return sum(model.program.minimise(goal, (deadline - time.monotonic()) * _SHARE, prove) for model in models)

    def changes() -> dict[str, Layouts]:
        return dict(sorted(change for model in models for change in model.changes().items()))

    bounds[Goal.SHORT] += minimise(Goal.SHORT)
    if short := _lacking(required, _capacity(nodes, changes())):
        if not bounds[Goal.SHORT]:
            raise Timeout(
                f"No MIG layouts that meet the demand were found in {seconds:g} seconds, though some may exist. "
                "Raise repartition_search_seconds (search_seconds in mig_plan), "
                "or ask for fewer flavors or fewer slices at once."
            )
        gap = _gap(Goal.SHORT, sum(short.values()), bounds[Goal.SHORT])
        return Solution({}, short, _lacking(preferred, _capacity(nodes, {})), not gap, gap)
    for goal in list(Goal)[1:]:
        bounds[goal] += minimise(goal)
    minimise(SLICES_LOST, prove=False)
    for model in models:
        model.merge_layouts()
    return _judged(nodes, changes(), required, preferred, bounds)


def _models(
    nodes: Sequence[Candidate], required: Mapping[str, int], preferred: Mapping[str, int]
) -> tuple[list[Model], Counter[Goal]]:
    """One for each product that lacks something, and what is lacking whatever they do."""
    have, products = _capacity(nodes, {}), defaultdict(list)
    for node in nodes:
        products[node.product].append(node)
    models = []
    reach: Counter[str] = Counter()
    for product, members in sorted(products.items()):
        cards = {node.card for node in members}
        flavors = sorted({product}.union(*(flavors_of(product, card).values() for card in cards)))
        reach.update(dict.fromkeys(flavors, _MOST_SLICES * sum(len(node.cards) for node in members)))
        own = [
            {flavor: min(totals[flavor], reach[flavor]) for flavor in flavors if totals.get(flavor, 0) > 0}
            for totals in (required, preferred)
        ]
        if any(_lacking(totals, have) for totals in own):
            models.append(Model(members, *own))
    beyond = {Goal.SHORT: _lacking(required, reach), Goal.UNMET: _lacking(preferred, reach)}
    return models, Counter({goal: sum(lacking.values()) for goal, lacking in beyond.items()})


def _judged(
    nodes: Sequence[Candidate],
    changes: dict[str, Layouts],
    required: Mapping[str, int],
    preferred: Mapping[str, int],
    bounds: Counter[Goal],
) -> Solution:
    """Everything is counted again from the layouts, so that nothing rests on the solver's arithmetic."""
    capacity = _capacity(nodes, changes)
    if _lacking(required, capacity):
        raise AssertionError("The solution does not meet the demand.")
    unmet, changed = _lacking(preferred, capacity), [node for node in nodes if node.name in changes]
    cards = [pair for node in changed for pair in zip(node.cards, changes[node.name], strict=True)]
    whole_before = sum(node.cards.count(WHOLE) for node in nodes)
    whole_after = sum(changes.get(node.name, node.cards).count(WHOLE) for node in nodes)
    gap = (
        _gap(Goal.UNMET, sum(unmet.values()), bounds[Goal.UNMET])
        or _gap(Goal.BUSY_NODES, sum(node.busy for node in changed), bounds[Goal.BUSY_NODES])
        or _gap(Goal.NODES, len(changed), bounds[Goal.NODES])
        or _gap(Goal.CARDS, sum(old != new for old, new in cards), bounds[Goal.CARDS])
        or _gap(Goal.WHOLE_CARDS_LOST, whole_after, whole_before - bounds[Goal.WHOLE_CARDS_LOST])
    )
    return Solution(changes, {}, unmet, not gap, gap)


def _gap(goal: Goal, reached: int, bound: int) -> str:
    return "" if reached == bound else _GAPS[goal].format(reached, bound, s="" if reached == 1 else "s")


def _capacity(nodes: Sequence[Candidate], changes: Mapping[str, Layouts]) -> Counter[str]:
    capacity: Counter[str] = Counter()
    for node in nodes:
        capacity.update(offered(node, changes.get(node.name, node.cards)))
    return capacity


def _lacking(totals: Mapping[str, int], capacity: Counter[str]) -> dict[str, int]:
    return {flavor: total - capacity[flavor] for flavor, total in sorted(totals.items()) if total > capacity[flavor]}
