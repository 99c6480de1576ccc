"""Which cloud nodes can go, all together, and why each of the others stays."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._capacity.amounts import STORAGE, Amounts, name_of
from .._capacity.ledger import Ledger
from .free_capacity import Array, FreeCapacity, Load
from .matching import label_selector, selects
from .model import HEADROOM, Pod, Selector, Shape, Why


@dataclass(frozen=True)
class Budget:
    """A PodDisruptionBudget."""

    namespace: str
    name: str
    selector: Selector
    allowed: int


def read_budgets(budgets: Iterable[Mapping[str, Any]]) -> list[Budget]:
    """One with no selector covers no pod. One whose status is out of date lets none be evicted."""
    found = []
    for each in budgets:
        metadata, status, selector = each["metadata"], each.get("status", {}), each.get("spec", {}).get("selector")
        is_current = status.get("observedGeneration", 0) >= metadata.get("generation", 0)
        if selector is not None:
            allowed = status.get("disruptionsAllowed", 0) if is_current else 0
            found.append(Budget(metadata["namespace"], metadata["name"], label_selector(selector), allowed))
    return found


class Grants:
    """What the pool has beyond what is granted."""

    def __init__(self, ledger: Ledger, offers: Mapping[str, Amounts]) -> None:
        self._ledger, self._offers = ledger, offers
        capacity = ledger.capacity(offers)
        self._spare = {key: capacity.get(key, 0) - count for key, count in ledger.granted().items() if count}

    def objection(self, node: str) -> Why | None:
        if node in self._ledger.plans:
            return Why("granted", "It has a saved MIG plan. Apply or remove that first.")
        if short := [name_of(key) for key, count in self._given_by(node).items() if count > self._spare[key]]:
            return Why("granted", f"Without it the pool would lack {' and '.join(short)} that is granted to tenants.")
        return None

    def remove(self, node: str) -> None:
        for key, count in self._given_by(node).items():
            self._spare[key] -= count

    def _given_by(self, node: str) -> dict[str, int]:
        alone = replace(self._ledger, pool={node: {}} if node in self._ledger.pool else {}).capacity(self._offers)
        return {key: count for key, count in alone.items() if count and key in self._spare and key != STORAGE}


class ScaleDown:
    """`rooms` has the pending pods and `headroom` in it already. Pods move only to the rooms that are `ready`."""

    def __init__(
        self, rooms: FreeCapacity, ready: Array, headroom: Mapping[int, Load], budgets: Iterable[Budget], grants: Grants
    ) -> None:
        self._rooms, self._ready, self._grants = rooms, ready, grants
        # What the plan has put on each node, and must find another place for if that goes too.
        self._guests: dict[int, Load] = defaultdict(Counter, {index: load.copy() for index, load in headroom.items()})
        self._budgets: dict[str, list[Budget]] = defaultdict(list)
        for budget in budgets:
            self._budgets[budget.namespace].append(budget)
        self._evicted: Counter[Budget] = Counter()

    def remove(self, index: int, pods: Sequence[Pod]) -> Why | None:
        """Takes the node out of the plan, or says why not. `pods` are those that a drain would evict."""
        node = self._rooms.hosts[index].name
        covering = {str(pod): self._covering(pod) for pod in pods}
        evictions = Counter(budget for budgets in covering.values() for budget in budgets)
        why = _pinned(pods) or self._grants.objection(node) or self._over_budget(covering, evictions)
        why = why or self._move(index, pods)
        if not why:
            self._grants.remove(node)
            self._evicted += evictions
        return why

    def _covering(self, pod: Pod) -> list[Budget]:
        labels = dict(pod.labels)
        return [each for each in self._budgets[pod.namespace] if selects(each.selector, labels)]

    def _over_budget(self, covering: Mapping[str, list[Budget]], evictions: Counter[Budget]) -> Why | None:
        for pod, budgets in covering.items():
            if len(budgets) > 1:
                return Why("disruption_budget", f"{pod} is under several disruption budgets, so it cannot be evicted.")
        for budget, count in evictions.items():
            if count > (allowed := budget.allowed - self._evicted[budget]):
                allows = f"The disruption budget {budget.namespace}/{budget.name} allows {allowed} more evictions"
                return Why("disruption_budget", f"{allows}, and the node has {count} of its pods.")
        return None

    def _move(self, index: int, pods: Sequence[Pod]) -> Why | None:
        rooms, load = self._rooms, Counter(pod.shape for pod in pods) + self._guests[index]
        was_open, rooms.open[index] = rooms.open[index], False
        moves: list[tuple[int, Shape, int]] = []
        for shape in sorted(load, key=_hardest_first):
            taken = rooms.put(shape, load[shape], None if shape.priority == HEADROOM else self._ready)
            moves += [(target, shape, count) for target, count in taken.items()]
            if sum(taken.values()) < load[shape]:
                for target, moved, count in moves:
                    rooms.take(target, moved, -count)
                rooms.open[index] = was_open
                return self._no_room(shape, pods)
        for target, shape, count in moves:
            self._guests[target][shape] += count
        return None

    def _no_room(self, shape: Shape, pods: Sequence[Pod]) -> Why:
        if shape.priority == HEADROOM:
            return Why("headroom", "The headroom would not fit on the other nodes.")
        if pod := next((pod for pod in pods if pod.shape == shape), None):
            return Why("no_room", f"No other node has room for {pod}, beside the pods and headroom planned there.")
        return Why("needed", "It takes the pods of a node that goes.")


def _pinned(pods: Sequence[Pod]) -> Why | None:
    for pod in pods:
        if pod.stays:
            return Why(pod.stays.code, f"{pod} {pod.stays.reason}.")
        if pod.not_modelled and not pod.may_move:
            what = " and ".join(pod.not_modelled)
            return Why("not_modelled", f"{pod} may have nowhere else to go: the plan does not model {what}.")
    return None


def _hardest_first(shape: Shape) -> tuple[bool, int, list[int]]:
    return shape.priority == HEADROOM, -len(shape.requests), [-amount for _, amount in shape.requests]
