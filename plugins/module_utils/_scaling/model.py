"""What a scale plan is made from: pods, the nodes that could host them, and the machines that could be bought."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

CPU, MEMORY, PODS, DISK = BASIC = ("cpu", "memory", "pods", "ephemeral-storage")
HOSTNAME, ARCH = "kubernetes.io/hostname", "kubernetes.io/arch"
# What `matchFields` selects by. No label can be called so.
NODE_NAME = "(name)"
# Below the priority of any pod.
HEADROOM = -(2**32)
MILLION = 1_000_000


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


class Toleration(NamedTuple):
    """An empty key or effect stands for any, and so does a value of None."""

    key: str
    value: str | None
    effect: str


Selector = tuple[Requirement, ...]


class Rules(NamedTuple):
    """A node must meet all of `selector` and, unless that is None, all of one of `affinity`."""

    selector: Selector = ()
    affinity: tuple[Selector, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()


class Shape(NamedTuple):
    """Pods that are alike to the scheduler. Two that have one of their `claims` in common cannot share a node."""

    requests: tuple[tuple[str, int], ...]
    rules: Rules = Rules()
    claims: frozenset[str] = frozenset()
    priority: int = 0


class Why(NamedTuple):
    code: str
    reason: str


@dataclass(frozen=True, slots=True)
class Pod:
    """`node` is empty while it is pending. `unhelped` is why no machine would help, `stays` why it keeps its node.

    With `may_move`, room elsewhere is enough for it to be evicted, whatever is `not_modelled`.
    """

    namespace: str
    name: str
    shape: Shape
    node: str = ""
    labels: tuple[tuple[str, str], ...] = ()
    nominated: bool = False
    # It comes and goes with its node, or is going anyway.
    is_fixture: bool = False
    daemon_set: str | None = None
    not_modelled: tuple[str, ...] = ()
    unhelped: Why | None = None
    stays: Why | None = None
    may_move: bool = False

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True, kw_only=True)
class Host:
    """CPU is in thousandths. A host that is not `open` takes no pods."""

    allocatable: Mapping[str, int]
    name: str = "(new)"
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    open: bool = True


@dataclass(frozen=True, kw_only=True)
class NodeTemplate(Host):
    """The node that a machine would become. `barred` is why it may not be bought.

    One of a `foreign` architecture, which the cluster's workers lack, is bought only for pods that select it.
    """

    instance_type: str
    zone: str
    price: float
    vcpus: int
    barred: Why | None = None
    foreign: bool = False


@dataclass(frozen=True)
class Limits:
    nodes: int | None = None
    vcpus: int | None = None
    hourly_cost: float | None = None


@dataclass(frozen=True)
class Headroom:
    """Each of `units` is a count, and what one unit holds."""

    units: tuple[tuple[int, Mapping[str, int]], ...] = ()
    percent: Fraction = Fraction(0)


@dataclass(frozen=True)
class Policy:
    """Times are in seconds."""

    headroom: Headroom = field(default_factory=Headroom)
    limits: Limits = field(default_factory=Limits)
    min_age: float = 600
    join_timeout: float = 1200
    scale_down: bool = True


class Spend(NamedTuple):
    """Money is in millionths, so that sums are exact."""

    nodes: float = 0
    vcpus: float = 0
    money: float = 0


UNLIMITED = Spend(math.inf, math.inf, math.inf)


def spend_of(vcpus: int, price: float) -> Spend:
    return Spend(1, vcpus, round(price * MILLION))


def summed(*spends: Spend) -> Spend:
    return Spend(*map(sum, zip(*spends, strict=True)))


def remaining(limits: Limits, spent: Spend) -> Spend:
    money = None if limits.hourly_cost is None else round(limits.hourly_cost * MILLION)
    pairs = zip((limits.nodes, limits.vcpus, money), spent, strict=True)
    return Spend(*(math.inf if most is None else max(0, most - used) for most, used in pairs))


def devices_in(amounts: Mapping[str, int]) -> dict[str, int]:
    """GPUs, FPGAs and extended resources."""
    return {name: count for name, count in sorted(amounts.items()) if "/" in name and count}
