"""Amounts of resources, as whole numbers: thousandths of a core, bytes, and devices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypedDict

from .._base.quantities import as_quantity
from .._hardware.model import DiscoveredNode

CPU, MEMORY, STORAGE = BASIC = ("cpu", "memory", "storage")
GPUS, RESOURCES = "gpus", "resources"

# Keys are those of BASIC, `gpus:FLAVOR` and `resources:NAME`. What is not there is 0.
Amounts = Mapping[str, int]


class AmountsView(TypedDict):
    """Amounts as the modules return them."""

    cpu: float | str | None
    memory: str | None
    storage: str | None
    memory_bytes: int | None
    storage_bytes: int | None
    gpus: dict[str, int]
    resources: dict[str, int]


def key_of(group: str, name: str) -> str:
    return f"{group}:{name}"


def group_of(amounts: Amounts, group: str) -> dict[str, int]:
    return {key.removeprefix(f"{group}:"): count for key, count in amounts.items() if key.startswith(f"{group}:")}


def only_gpus(amounts: Amounts) -> dict[str, int]:
    return {key: count for key, count in amounts.items() if key.startswith(f"{GPUS}:")}


def with_gpus(amounts: Amounts, gpus: Amounts) -> dict[str, int]:
    """The same, with those GPUs in place of its own."""
    return {**{key: count for key, count in amounts.items() if not key.startswith(f"{GPUS}:")}, **gpus}


def least_gpus(amounts: Amounts, other: Amounts) -> dict[str, int]:
    """The same, with no more of any GPU than `other` has."""
    return with_gpus(
        amounts, {key: min(count, other[key]) for key, count in only_gpus(amounts).items() if key in other}
    )


def total(many: Iterable[Amounts]) -> dict[str, int]:
    counted: Counter[str] = Counter()
    for amounts in many:
        counted.update(amounts)
    return dict(counted)


def excess(amounts: Amounts, limits: Amounts) -> dict[str, int]:
    return {key: count - limits.get(key, 0) for key, count in amounts.items() if count > limits.get(key, 0)}


def of_node(node: DiscoveredNode) -> dict[str, int]:
    """What a discovered node has for tenants: all but what its DaemonSets request."""
    taken = node.get("daemon_requests", {})
    return {key: max(0, count - taken.get(key, 0)) for key, count in allocatable_of(node).items()}


def allocatable_of(node: DiscoveredNode) -> dict[str, int]:
    """What a discovered node offers the scheduler. A cordon, or a spell of not being ready, takes nothing away."""
    flavors = ({key_of(GPUS, each["flavor"]): each["allocatable"]} for each in node["flavors"])
    basic = {CPU: node["allocatable_cpu_millis"] or 0, MEMORY: node["allocatable_memory_bytes"] or 0}
    return total([basic, *flavors, {key_of(RESOURCES, name): count for name, count in node["resources"].items()}])


def name_of(key: str) -> str:
    return key.rpartition(":")[2]


def value_of(key: str, count: int) -> float | str:
    """As people write it, and as the modules take it."""
    if key == CPU:
        return count / 1000 if count % 1000 else count // 1000
    return as_quantity(count) if key in BASIC else count


def in_words(key: str, count: int) -> str:
    """For messages: a node's memory is no round number."""
    if key in (MEMORY, STORAGE) and count % (1 << 30) and count > 1 << 30:
        return f"{count / (1 << 30):.2f}Gi"
    return str(value_of(key, count))


def view(amounts: Amounts) -> AmountsView:
    def rounded(key: str) -> str | None:
        """Nodes have odd numbers of KiB. The exact figure follows."""
        return as_quantity(amounts[key] >> 20 << 20) if key in amounts else None

    return {
        "cpu": value_of(CPU, amounts[CPU]) if CPU in amounts else None,
        "memory": rounded(MEMORY),
        "storage": rounded(STORAGE),
        "memory_bytes": amounts.get(MEMORY),
        "storage_bytes": amounts.get(STORAGE),
        "gpus": dict(sorted(group_of(amounts, GPUS).items())),
        "resources": dict(sorted(group_of(amounts, RESOURCES).items())),
    }
