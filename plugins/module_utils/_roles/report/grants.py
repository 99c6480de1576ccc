"""The rows of pool against envelopes against quotas, in cores, bytes and devices, and of what is used of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..._capacity.amounts import BASIC, CPU, GPUS, MEMORY, RESOURCES, STORAGE, name_of, of_node, total
from ..._kube.node_resources import is_accelerator, is_fpga
from ..._telemetry.grants.comparison import Comparison, not_compared
from ..._telemetry.grants.use import FIGURES, Use
from .facts import Facts, Source

_UNITS = {CPU: "cores", MEMORY: "bytes", STORAGE: "bytes"}


def capacity_rows(facts: Facts) -> Iterator[Source]:
    ledger = facts.ledger
    offers = {node["name"]: of_node(node) for node in facts.nodes if node["name"] in ledger.pool}
    pool, granted, short = ledger.capacity(offers), ledger.granted(), ledger.shortfall(offers)
    quotas = total(quota.amounts for quota in ledger.quotas.values())
    keys = {key for key in pool if pool[key] and _is_of_interest(key)} | {key for key in granted if granted[key]}
    for key in sorted(keys, key=lambda key: (key in BASIC, key)):
        # No node says how much storage there is, so it is unknown until it is declared.
        has = pool.get(key, None if key == STORAGE else 0)
        amounts = {
            "pool": has,
            "envelopes": granted.get(key, 0),
            "quotas": quotas.get(key, 0),
            "free": None if has is None else max(has - granted.get(key, 0), 0),
            "short": None if has is None else short.get(key, 0),
        }
        yield {**_named(key), **{name: _in_unit(key, count) for name, count in amounts.items()}}


def grant_rows(facts: Facts) -> Iterator[Source]:
    """Each envelope, with what its quotas take of it, and then those quotas."""
    ledger = facts.ledger
    comparison = facts.live.comparison or not_compared(ledger)
    drift = _drift_by_project(comparison)
    for tenant, held in sorted(ledger.envelopes.items()):
        quotas = ledger.quotas_of(tenant)
        used = total(quotas.values())
        for key, count in held.items():
            amounts = {"amount": _in_unit(key, count), "used": _in_unit(key, used.get(key, 0))}
            yield {"tenant": tenant, "level": "envelope", **_named(key), **amounts}
        for project, quota in sorted(quotas.items()):
            owner = {
                **{"tenant": tenant, "project": project, "level": "quota"},
                "synced": comparison.synced.get(project),
                "enforced": comparison.enforced.get(project),
                "drift": None if comparison.drift is None else drift[project],
                "other_bindings": comparison.other_bindings.get(project),
            }
            # One that is granted nothing still has a row, to be flagged in.
            for key, count in (quota or {GPUS: 0}).items():
                yield {**owner, **_named(key), "amount": _in_unit(key, count)}


def grant_figures(facts: Facts) -> Source:
    """Of the cluster's own row."""
    comparison, grants = facts.live.comparison, facts.live.grants
    figures: dict[str, object] = {}
    if comparison and comparison.drift is not None:
        figures |= {"drift": _drift_by_project(comparison)[None], "caveats": list(comparison.caveats)}
    if grants and grants["violations"] is not None:
        figures["violations"] = len(grants["violations"])
    return figures


def pool_use_rows(facts: Facts) -> Iterator[Source]:
    if not (grants := facts.live.grants):
        return
    yield from _use_rows(grants, {"level": "pool"})
    for tenant in grants["tenants"]:
        yield from _use_rows(tenant, {"level": "tenant", "tenant": tenant["tenant"]})
        for project in (each for each in grants["projects"] if each["tenant"] == tenant["tenant"]):
            yield from _use_rows(
                project, {"level": "project", "tenant": tenant["tenant"], "project": project["project"]}
            )


def violation_rows(facts: Facts) -> Iterator[Source]:
    """Until the pool is granted to someone, a pod outside any project takes nobody's card."""
    if grants := facts.live.grants:
        yield from grants["violations"] or ()
        yield from grants["outside_projects"] or () if facts.ledger.envelopes else ()


def usage_rows(facts: Facts) -> Iterator[Source]:
    for month in facts.months:
        yield from ({**month, "month": month["since"][:7], **row} for row in month["usage"])


def _use_rows(use: Use, holder: Source) -> Iterator[Source]:
    if use["granted"]:
        yield {**holder, "unit": "cards", **use["cards"]}
    for flavor in use["granted"]:
        yield {**holder, "flavor": flavor, "unit": "devices", **{name: use[name][flavor] for name in FIGURES}}


def _drift_by_project(comparison: Comparison) -> dict[str | None, list[str]]:
    found = defaultdict(list)
    for each in comparison.drift or ():
        found[each["project"]].append(f"{each['object']} is {each['problem']}")
    return found


def _is_of_interest(key: str) -> bool:
    return not key.startswith(RESOURCES) or is_fpga(name_of(key)) or is_accelerator(name_of(key))


def _named(key: str) -> Source:
    return {"resource": name_of(key), "kind": key.partition(":")[0], "unit": _UNITS.get(key, "devices")}


def _in_unit(key: str, count: int | None) -> float | None:
    return count / 1000 if count and key == CPU else count
