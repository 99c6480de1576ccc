"""The report as plain data: a summary, what needs attention, and flat tables. Every format is made from this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Final

from ..._clusters.discovery import CONNECTED, status_for, totals
from ..._k3s.skew import Release
from ..._providers.machines.costs import hourly_costs
from ..._telemetry.figures import total, weighted_mean
from ..._telemetry.hours.usage import cost_by_currency
from .attention import CaseRow, Item, flag
from .columns import (
    ADDONS,
    CAPACITY,
    CARDS,
    CLUSTERS,
    FLAVORS,
    GAPS,
    GPU_FAULTS,
    GPUS,
    GRANTS,
    MACHINES,
    MODELS,
    NAMESPACES,
    NODES,
    POOL_USE,
    PROVIDERS,
    PULL_SECRETS,
    QUOTAS,
    SITES,
    SYSTEM_PODS,
    TIMELINE,
    USAGE,
    VIOLATIONS,
    WORKLOADS,
    AnyRow,
    Table,
    Tables,
)
from .facts import Facts, Machines, Providers, Source
from .flavors import Stock, cards_available, flavor_rows, held_hourly_cost, stocks
from .grants import capacity_rows, grant_figures, grant_rows, pool_use_rows, usage_rows, violation_rows
from .hardware import card_rows, node_rows
from .health import addon_rows, cluster_health, gpu_fault_rows, k3s_version, newest
from .machines import machine_rows
from .quotas import quota_rows
from .rule import SEVERITIES
from .sites import site_rows
from .usage import gap_rows, gpu_rows, live_figures, namespace_rows, workload_rows

FORMAT = 1
_SUMMED: Final = (
    "nodes",
    "nodes_ready",
    "gpu_nodes",
    "gpu_cards",
    "schedulable_devices",
    "fpgas",
    "cards",
    "slices",
    "slices_allocated",
    "cards_broken",
    "violations",
    "gpus",
    "allocated",
    "idle",
    "allocation_unknown",
    "gpu_nodes_left_out",
    "gpu_nodes_not_measurable",
    "power_watts",
)
_IN_CARDS: Final = ("cards_allocated", "cards_allocation_unknown", "cards_idle", "cards_free")


class Report(Tables):
    format: int
    generated: str
    summary: dict[str, object]
    attention: list[Item]
    cases: list[CaseRow]


def build(
    fleet: Sequence[Facts], now: datetime, machines: Machines, providers: Providers, newest_k3s: str | None = None
) -> Report:
    tables = tables_of(fleet, machines, providers, newest_k3s)
    attention, cases = flag(tables, now)
    return {
        "format": FORMAT,
        "generated": now.isoformat(timespec="seconds"),
        "summary": _summary(tables, attention),
        "attention": attention,
        "cases": cases,
        **tables,
    }


def tables_of(fleet: Sequence[Facts], machines: Machines, providers: Providers, newest_k3s: str | None) -> Tables:
    """`newest_k3s` is that of clusters beyond these."""

    def rows(table: Table[AnyRow], sources: Callable[[Facts], Iterable[Source]]) -> list[AnyRow]:
        return [row for facts in fleet for row in table.rows(sources(facts), cluster=facts.cluster["name"])]

    def with_stocks(sources: Callable[[Facts, list[Stock]], Iterable[Source]]) -> Callable[[Facts], Iterable[Source]]:
        return lambda facts: sources(facts, stocks_of[facts.cluster["name"]])

    stocks_of = {facts.cluster["name"]: [*stocks(facts)] for facts in fleet}
    latest = newest([newest_k3s, *map(k3s_version, fleet)])
    profiles = [
        {**each, "provider": each["name"], "zones": [zone["name"] for zone in each["zones"]]}
        for each in providers.profiles
    ]
    return {
        "clusters": rows(CLUSTERS, lambda facts: _cluster_rows(facts, latest)),
        "sites": SITES.rows(site_rows(providers, fleet)),
        "providers": PROVIDERS.rows(profiles, cluster=""),
        "nodes": rows(NODES, with_stocks(node_rows)),
        "gpu_faults": rows(GPU_FAULTS, gpu_fault_rows),
        "addons": rows(ADDONS, addon_rows),
        "system_pods": rows(SYSTEM_PODS, lambda facts: facts.live.failing_pods),
        "machines": MACHINES.rows(machine_rows(machines, fleet)),
        "cards": rows(CARDS, card_rows),
        "gpus": rows(GPUS, gpu_rows),
        "flavors": rows(FLAVORS, with_stocks(flavor_rows)),
        "timeline": rows(TIMELINE, lambda facts: facts.history),
        "capacity": rows(CAPACITY, capacity_rows),
        "grants": rows(GRANTS, grant_rows),
        "pool_use": rows(POOL_USE, pool_use_rows),
        "violations": rows(VIOLATIONS, violation_rows),
        "usage": rows(USAGE, usage_rows),
        "workloads": rows(WORKLOADS, with_stocks(workload_rows)),
        "namespaces": rows(NAMESPACES, namespace_rows),
        "quotas": rows(QUOTAS, quota_rows),
        "pull_secrets": rows(PULL_SECRETS, _pull_secret_rows),
        "models": rows(MODELS, lambda facts: facts.models),
        "gaps": rows(GAPS, gap_rows) + GAPS.rows(map(vars, machines.gaps), cluster=""),
    }


def gpu_costs(tables: Tables) -> dict[str, dict[str, float]]:
    """By month and currency."""
    months = sorted({row["month"] for row in tables["usage"] if row["cost"]})
    return {month: cost_by_currency(row for row in tables["usage"] if row["month"] == month) for month in months}


def incomplete_months(tables: Tables) -> list[str]:
    """Those whose cost is a lower bound, as samples or prices are missing."""
    return sorted(
        {
            row["month"]
            for row in tables["usage"]
            if row["uncovered_hours"] >= 1 or row["unwatched_hours"] or (row["device_hours"] and row["cost"] is None)
        }
    )


def _summary(tables: Tables, attention: Sequence[Item]) -> dict[str, object]:
    """A sum is over the clusters that have the figure, and None if none has."""
    return {
        "clusters": len(tables["clusters"]),
        **{name: total(row[name] for row in tables["clusters"]) for name in _SUMMED},
        **{name: total((row[name] for row in tables["clusters"]), 3) for name in _IN_CARDS},
        "utilization_percent": weighted_mean(
            (row["utilization_percent"], row["cards_measured"]) for row in tables["clusters"]
        ),
        "cards_available": cards_available(tables["flavors"]),
        "gpu_hourly_cost": held_hourly_cost(tables["flavors"]),
        "gpu_cost": gpu_costs(tables),
        "gpu_cost_incomplete": incomplete_months(tables),
        "machines": len(tables["machines"]),
        "machines_unpriced": sum(row["hourly_cost"] is None for row in tables["machines"]),
        "hourly_cost": hourly_costs(tables["machines"]),
        **{severity: sum(item["severity"] == severity for item in attention) for severity in SEVERITIES},
    }


def _cluster_rows(facts: Facts, newest_k3s: Release | None) -> Iterator[Source]:
    live, registry, failure = facts.live, facts.registry, facts.live.failure or facts.live.login_failure
    attempt = (facts.internet and facts.internet["not_started"]) or {}
    yield {
        **facts.cluster,
        **({} if live.nodes is None else {"status": CONNECTED, "message": "", **totals(live.nodes)}),
        **({"status": status_for(failure), "message": str(failure)} if failure else {}),
        **cluster_health(facts, newest_k3s),
        "managed_nodes": len(facts.ledger.pool),
        **live_figures(live),
        **grant_figures(facts),
        **{f"internet_{name}": value for name, value in (facts.internet or {}).items()},
        "internet_not_started_at": attempt.get("at"),
        "internet_not_started": attempt.get("reason"),
        "registry": registry and registry["address"],
        "registry_tested_at": registry and (registry["last_test"] or {}).get("at"),
        "pull_secrets_up_to_date": registry and registry["up_to_date"],
    }


def _pull_secret_rows(facts: Facts) -> Iterator[Source]:
    if registry := facts.registry:
        yield from ({**each, "live": registry["live"]} for each in registry["pull_secrets"])
