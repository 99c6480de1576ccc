"""Saved plans against what tenants are granted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._base.errors import TakesGrantedCapacity
from .._capacity.amounts import Amounts, excess, name_of, only_gpus, total, with_gpus
from .._capacity.ledger import Ledger, Plan

Offers = Mapping[str, Amounts]
Plans = Mapping[str, Plan]
OVERRIDE = "repartition_override_reason (override_reason in mig_plan)"


def offers_after(offers: Offers, plans: Plans) -> Offers:
    return {name: with_gpus(had, plans[name].gpus) if name in plans else had for name, had in offers.items()}


def capacity_after(ledger: Ledger, offers: Offers, plans: Plans) -> dict[str, int]:
    return only_gpus(replace(ledger, plans={}).capacity(offers_after(offers, plans)))


def shortfall_after(ledger: Ledger, offers: Offers, plans: Plans) -> dict[str, int]:
    return excess(only_gpus(ledger.granted()), capacity_after(ledger, offers, plans))


def taken_by(ledger: Ledger, offers: Offers, others: Plans, plans: Plans) -> dict[str, int]:
    """What of the grants `plans` leave unmet, beyond what is unmet without them and what their overrides accept."""
    tolerated = shortfall_after(ledger, offers, others)
    for plan in plans.values():
        tolerated |= {key: max(count, tolerated.get(key, 0)) for key, count in plan.accepted.items()}
    return excess(shortfall_after(ledger, offers, {**others, **plans}), tolerated)


def refusal(ledger: Ledger, offers: Offers, plans: Plans, taken: Amounts, remedy: str) -> TakesGrantedCapacity:
    capacity, granted = capacity_after(ledger, offers, plans), ledger.granted()
    holders = {key: {name: held[key] for name, held in ledger.envelopes.items() if held.get(key)} for key in taken}
    lines = [
        f"{name_of(key)}: {capacity.get(key, 0)} would be left, and {granted[key]} are granted "
        f"({', '.join(f'{name} {count}' for name, count in sorted(holders[key].items())[:10])})"
        for key in sorted(taken)
    ]
    return TakesGrantedCapacity(
        "\n- ".join([f"This plan takes capacity that tenants are entitled to. {remedy}", *lines]),
        exceeded=[
            {"resource": name_of(key), "capacity": capacity.get(key, 0), "granted": granted[key], "holders": held}
            for key, held in sorted(holders.items())
        ],
    )


def in_safe_order(ledger: Ledger, offers: Offers, plans: Plans, preferred: Sequence[str]) -> list[str]:
    """A node that gives up granted GPUs waits for those that make up for them. In a swap, one has to go first."""
    granted, capacity = only_gpus(ledger.granted()), capacity_after(ledger, offers, {})

    def after(name: str) -> dict[str, int]:
        if name not in ledger.pool:
            return capacity
        return total([capacity, plans[name].gpus, {key: -count for key, count in only_gpus(offers[name]).items()}])

    waiting, order = list(preferred), []
    while waiting:
        short = excess(granted, capacity)
        name = next((name for name in waiting if not excess(excess(granted, after(name)), short)), waiting[0])
        capacity = after(name)
        waiting.remove(name)
        order.append(name)
    return order
