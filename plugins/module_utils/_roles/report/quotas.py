"""How near each namespace is to each of its limits. Unlike devices are never added up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from ..._capacity.amounts import CPU, GPUS, MEMORY, STORAGE, key_of, name_of, only_gpus
from ..._kube.tenancy import OURS
from ..._telemetry.model import NamespaceUsage
from ..._telemetry.resources import GPU_KINDS, kind_of
from .asks import BORROWED, HELD, STATES, WAITING, WAITING_TO_BORROW
from .columns import QuotaRow
from .facts import Facts, Source

_UNITS: Final = {CPU: "cores", MEMORY: "bytes", STORAGE: "bytes", "pods": "pods"}


def quota_rows(facts: Facts) -> Iterator[Source]:
    for usage in facts.live.namespaces["namespaces"] if facts.live.namespaces else ():
        yield from _against_limits(facts, usage)


def nearest_limit(facts: Facts, usage: NamespaceUsage) -> Source:
    """Of the namespace's own row. Of two that are as full, the one for which more waits."""
    known = [each for each in _against_limits(facts, usage) if each["percent"] is not None]
    fullest = max(known, key=lambda each: (each["percent"], each["waiting"] or 0), default=None)
    return {"fullest_resource": fullest["resource"], "fullest_percent": fullest["percent"]} if fullest else {}


def _against_limits(facts: Facts, usage: NamespaceUsage) -> Iterator[QuotaRow]:
    asks, project = facts.live.asks, facts.ledger.quotas.get(usage["namespace"])
    for key, limit, counted in _limits(facts, usage):
        if not limit:
            continue
        sums: dict[str, int | None] = dict.fromkeys(STATES)
        if key == STORAGE:
            sums[HELD] = counted
        elif asks:
            counts = {state: asks.sums[usage["namespace"], state][key] for state in STATES}
            counted = counts[HELD] + counts[WAITING]
            sums |= counts
        yield {
            "cluster": facts.cluster["name"],
            "namespace": usage["namespace"],
            "tenant": project.tenant if project else None,
            "resource": name_of(key) if key.startswith(key_of(GPUS, "")) else key,
            "unit": _UNITS.get(key, "devices"),
            "percent": None if counted is None else counted * 1000 // limit / 10,
            "quota": _in_unit(key, limit) or 0,
            "requested": _in_unit(key, counted),
            "held": _in_unit(key, sums[HELD]),
            "waiting": _in_unit(key, sums[WAITING]),
            "borrowed": _in_unit(key, sums[BORROWED]),
            "waiting_to_borrow": _in_unit(key, sums[WAITING_TO_BORROW]),
            "attention": [],
        }


def _limits(facts: Facts, usage: NamespaceUsage) -> Iterator[tuple[str, int | None, int | None]]:
    """Each with what the quota itself has counted. A project's GPUs go by flavor, since models share a name."""
    project = facts.ledger.quotas.get(usage["namespace"]) if facts.live.asks else None
    yield from ((key, limit, None) for key, limit in sorted(only_gpus(project.limits if project else {}).items()))
    has_only_ours = project and all(name.startswith(OURS) for name in usage["quotas"])
    for name, counts in usage["devices"].items():
        if not (has_only_ours and kind_of(name) in GPU_KINDS):
            yield name, counts["quota"], counts["requested"]
    yield CPU, usage["cpu_quota_millis"], usage["cpu_requested_millis"]
    yield MEMORY, usage["memory_quota_bytes"], usage["memory_requested_bytes"]
    yield STORAGE, usage["storage_quota_bytes"], usage["storage_claimed_bytes"]
    yield "pods", usage["pods_quota"], usage["pods"]


def _in_unit(key: str, count: int | None) -> float | None:
    return count / 1000 if count and key == CPU else count
