"""The cloud machines that are paid for. They need not belong to a registered cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

from .facts import Facts, Machines, Row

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
