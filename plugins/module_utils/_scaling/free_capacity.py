"""The free room on many hosts, as arrays: one question is answered for all of them at once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._kube.selectors import meets
from .matching import names_architecture, untolerated
from .model import HOSTNAME, NODE_NAME, Host, Requirement, Rules, Selector, Shape

Array = NDArray[Any]
Load = Counter[Shape]
Value = TypeVar("Value", bound=Hashable)
# Floats count exactly up to here. An offer is cut to it, and a larger request fits nowhere.
_MOST = 2**53


class FreeCapacity:
    def __init__(self, hosts: Sequence[Host]) -> None:
        self.hosts = hosts
        self.open = np.array([host.open for host in hosts], dtype=bool)
        # These take only pods that name an architecture.
        self.foreign: Array | None = None
        self.free: dict[str, Array] = defaultdict(lambda: np.zeros(len(hosts)))
        for index, host in enumerate(hosts):
            for name, amount in host.allocatable.items():
                self.free[name][index] = min(amount, _MOST)
        self.free = dict(self.free)
        self._claimed: dict[str, Counter[int]] = defaultdict(Counter)
        self._taints = _coded(host.taints for host in hosts)
        self._labels: dict[str, tuple[dict[str | None, int], Array]] = {}
        self._admitted: dict[Rules, Array] = {}

    def copy(self) -> FreeCapacity:
        other = copy(self)
        other.open = self.open.copy()
        other.free = {name: amounts.copy() for name, amounts in self.free.items()}
        other._claimed = defaultdict(Counter, {claim: held.copy() for claim, held in self._claimed.items()})
        return other

    def table(self, resources: Sequence[str]) -> Array:
        """host x resource: what is free."""
        return np.column_stack([np.maximum(self.free.get(name, np.zeros(len(self.hosts))), 0) for name in resources])

    def selected(self, rules: Rules) -> Array:
        if rules.affinity is None:
            return self._all_of(rules.selector)
        any_term = np.zeros(len(self.hosts), dtype=bool)
        for term in filter(None, rules.affinity):
            any_term |= self._all_of(term)
        return any_term & self._all_of(rules.selector)

    def admitted(self, rules: Rules) -> Array:
        if rules not in self._admitted:
            kinds, codes = self._taints
            tolerated = np.array([not untolerated(each, rules.tolerations) for each in kinds], dtype=bool)
            self._admitted[rules] = self.selected(rules) & tolerated[codes]
        return self._admitted[rules]

    def welcoming(self, shape: Shape) -> Array:
        """Where it could go if there were room."""
        found: Array = self.admitted(shape.rules) & self.open
        if self.foreign is not None and not names_architecture(shape.rules):
            found &= ~self.foreign
        for claim in shape.claims:
            found[[index for index, count in self._claimed.get(claim, Counter()).items() if count]] = False
        return found

    def fitting(self, shape: Shape) -> Array:
        found = self.welcoming(shape)
        for name, amount in shape.requests:
            found &= self.free[name] >= amount if name in self.free and amount <= _MOST else False
        return found

    def take(self, index: int, shape: Shape, count: int = 1) -> None:
        """A negative count gives room back."""
        for name, amount in shape.requests:
            if name in self.free:
                self.free[name][index] -= min(amount, _MOST) * count
        for claim in shape.claims:
            self._claimed[claim][index] += count

    def put(self, shape: Shape, count: int, among: Array | None = None) -> dict[int, int]:
        """As many as fit, on the first hosts that have room. Returns how many each took."""
        taken = {}
        for index in np.flatnonzero(self.fitting(shape) if among is None else self.fitting(shape) & among):
            space = 1 if shape.claims else min(self.free[name][index] // amount for name, amount in shape.requests)
            taken[int(index)] = share = int(min(space, count))
            self.take(int(index), shape, share)
            if not (count := count - share):
                break
        return taken

    def _all_of(self, selector: Selector) -> Array:
        found = np.ones(len(self.hosts), dtype=bool)
        for requirement in selector:
            found &= self._meeting(requirement)
        return found

    def _meeting(self, requirement: Requirement) -> Array:
        key, operator, wanted = requirement
        if key not in self._labels:
            self._labels[key] = _coded(_label(host, key) for host in self.hosts)
        values, codes = self._labels[key]
        if operator == "In":
            # Looked up, since a label may have another value on every host.
            return np.isin(codes, [values[each] for each in wanted if each in values])
        found: Array = np.array([meets(value, requirement) for value in values], dtype=bool)[codes]
        return found


def _label(host: Host, key: str) -> str | None:
    return host.name if key == NODE_NAME else host.labels.get(key, host.name if key == HOSTNAME else None)


def _coded(values: Iterable[Value]) -> tuple[dict[Value, int], Array]:
    """A number for each distinct value, and each host's number."""
    numbers: dict[Value, int] = {}
    return numbers, np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=int)
