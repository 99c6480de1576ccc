"""What paid machines cost, and why one stays that no plan keeps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

BY_HAND, NO_POLICY, NOT_PLANNED, UNCLAIMED = "by_hand", "no_policy", "not_planned", "unclaimed"


def hourly_costs(rows: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """By currency, of the machines that have a price."""
    totals: dict[str, float] = {}
    for row in rows:
        if row["hourly_cost"] is not None:
            currency = row["currency"] or ""
            totals[currency] = round(totals.get(currency, 0) + row["hourly_cost"], 6)
    return totals


def cost_in_words(rows: Sequence[Mapping[str, Any]], unknown: str = "an unknown price") -> str:
    costs = " and ".join(f"{total:g} {currency}".strip() for currency, total in sorted(hourly_costs(rows).items()))
    if not costs:
        return unknown
    unpriced = sum(row["hourly_cost"] is None for row in rows)
    return f"{costs} an hour" + (f", not counting {unpriced} with no price" if unpriced else "")
