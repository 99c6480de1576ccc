"""The cloud machines that are paid for. They need not belong to a registered cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from .facts import Facts, Machines, Row

BY_HAND, NO_POLICY, NOT_PLANNED, UNCLAIMED = "by_hand", "no_policy", "not_planned", "unclaimed"
NO_NODE = "No Node"
UNCLAIMED_PART = "machines without a record"


def machine_rows(machines: Machines, fleet: Sequence[Facts]) -> Iterator[Row]:
    """`status` is its Node's, and unknown unless the cluster was discovered since the machine was made."""
    clusters = {facts.cluster["name"]: facts for facts in fleet}
    statuses = {(name, node["name"]): node["status"] for name, facts in clusters.items() for node in facts.nodes}
    for machine in machines.found:
        facts = clusters.get(machine["cluster"])
        discovered = facts and facts.cluster.get("last_discovered")
        is_seen = discovered and datetime.fromisoformat(discovered) >= datetime.fromisoformat(machine["launched"])
        status = statuses.get((machine["cluster"], machine["name"]), NO_NODE) if is_seen else None
        yield {**machine, "cluster": machine["cluster"] or "", "machine": machine["name"], "status": status}


def hourly_costs(rows: Sequence[Row]) -> dict[str, float]:
    """By currency, of the machines that have a price."""
    totals: dict[str, float] = {}
    for row in rows:
        if row["hourly_cost"] is not None:
            currency = row["currency"] or ""
            totals[currency] = round(totals.get(currency, 0) + row["hourly_cost"], 6)
    return totals


def cost_in_words(rows: Sequence[Row]) -> str:
    costs = " and ".join(f"{total:g} {currency}".strip() for currency, total in sorted(hourly_costs(rows).items()))
    if not costs:
        return "an unknown price"
    unpriced = sum(row["hourly_cost"] is None for row in rows)
    return f"{costs} an hour" + (f", not counting {unpriced} with no price" if unpriced else "")
