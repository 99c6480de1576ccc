"""The report as plain data: a summary, what needs attention, and flat tables. Every format is made from this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from ..._clusters.discovery import status_for
from ..._providers.machines.costs import hourly_costs
from ..._telemetry.figures import mean, total
from .attention import SEVERITIES, flag
from .columns import COLUMNS
from .facts import Facts, Machines, Row, Tables, View
from .grants import capacity_rows, grant_rows
from .hardware import card_rows, node_rows
from .machines import machine_rows
from .usage import gap_rows, gpu_rows, live_figures, namespace_rows, workload_rows

FORMAT = 1
_SUMMED = ("nodes", "gpu_nodes", "gpu_cards", "schedulable_devices", "fpgas", "gpus", "allocated", "idle")
_CAVEATS = ("allocation_unknown", "gpu_nodes_left_out")
_INTERNET = ("declared", "measured", "checked_at", "saw", "disagreement")

Report = dict[str, Any]


def build(fleet: Sequence[Facts], now: datetime, machines: Machines | None = None) -> Report:
    tables: Tables = {name: [] for name in COLUMNS}
    for facts in fleet:
        for name, rows_of in _ROWS.items():
            tables[name] += _cut(name, rows_of(facts), cluster=facts.cluster["name"])
    if machines:
        tables["machines"] += _cut("machines", machine_rows(machines, fleet))
        tables["gaps"] += _cut("gaps", map(vars, machines.gaps), cluster="")
    attention = flag(tables, now)
    return {
        "format": FORMAT,
        "generated": now.isoformat(timespec="seconds"),
        "summary": _summary(tables, attention),
        "attention": attention,
        **tables,
    }


def _cut(table: str, rows: Iterable[View], **own: str) -> Iterator[Row]:
    return ({column: row.get(column) for column in COLUMNS[table]} | own | {"attention": []} for row in rows)


def _summary(tables: Tables, attention: Sequence[Row]) -> Row:
    """A sum is over the clusters that have the figure, and None if none has."""
    return {
        "clusters": len(tables["clusters"]),
        **{name: total(row[name] for row in tables["clusters"]) for name in (*_SUMMED, *_CAVEATS, "power_watts")},
        "utilization_percent": mean(row["utilization_percent"] for row in tables["gpus"]),
        "machines": len(tables["machines"]),
        "machines_unpriced": sum(row["hourly_cost"] is None for row in tables["machines"]),
        "hourly_cost": hourly_costs(tables["machines"]),
        **{severity: sum(item["severity"] == severity for item in attention) for severity in SEVERITIES},
    }


def _cluster_rows(facts: Facts) -> Iterator[Row]:
    live, registry = facts.live, facts.registry or {}
    attempt = facts.internet.get("not_started") or {}
    yield {
        **facts.cluster,
        **({"status": status_for(live.failure), "message": str(live.failure)} if live.failure else {}),
        "managed_nodes": len(facts.ledger.pool),
        **live_figures(live),
        **{f"internet_{name}": facts.internet[name] for name in _INTERNET},
        "internet_not_started_at": attempt.get("at"),
        "internet_not_started": attempt.get("reason"),
        "registry": registry.get("address"),
        "registry_tested_at": (registry.get("last_test") or {}).get("at"),
        "pull_secrets_up_to_date": registry.get("up_to_date"),
    }


def _pull_secret_rows(facts: Facts) -> Iterator[Row]:
    if registry := facts.registry:
        yield from ({**each, "live": registry["live"]} for each in registry["pull_secrets"])


_ROWS: dict[str, Callable[[Facts], Iterable[View]]] = {
    "clusters": _cluster_rows,
    "nodes": node_rows,
    "cards": card_rows,
    "gpus": gpu_rows,
    "timeline": lambda facts: facts.history,
    "capacity": capacity_rows,
    "grants": grant_rows,
    "workloads": workload_rows,
    "namespaces": namespace_rows,
    "pull_secrets": _pull_secret_rows,
    "gaps": gap_rows,
}
