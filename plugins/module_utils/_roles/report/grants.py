"""The rows of pool against envelopes against quotas, in cores, bytes and devices."""

from __future__ import annotations

from collections.abc import Iterator

from ..._capacity.amounts import BASIC, CPU, MEMORY, RESOURCES, STORAGE, name_of, of_node, total
from ..._kube.node_resources import is_accelerator, is_fpga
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
    for tenant, held in sorted(ledger.envelopes.items()):
        quotas = ledger.quotas_of(tenant)
        used = total(quotas.values())
        for key, count in held.items():
            amounts = {"amount": _in_unit(key, count), "used": _in_unit(key, used.get(key, 0))}
            yield {"tenant": tenant, "level": "envelope", **_named(key), **amounts}
        for project, quota in sorted(quotas.items()):
            owner = {"tenant": tenant, "project": project, "level": "quota", "synced": project not in ledger.unsynced}
            yield from ({**owner, **_named(key), "amount": _in_unit(key, count)} for key, count in quota.items())


def usage_rows(facts: Facts) -> Iterator[Source]:
    for month in facts.months:
        yield from ({**month, "month": month["since"][:7], **row} for row in month["usage"])


def _is_of_interest(key: str) -> bool:
    return not key.startswith(RESOURCES) or is_fpga(name_of(key)) or is_accelerator(name_of(key))


def _named(key: str) -> Source:
    return {"resource": name_of(key), "kind": key.partition(":")[0], "unit": _UNITS.get(key, "devices")}


def _in_unit(key: str, count: int | None) -> float | None:
    return count / 1000 if count and key == CPU else count
