"""From the report's tables and rules to each cluster's state. What was not read just now counts for nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, TypedDict

from ..._base.errors import InvalidInput
from ..._base.names import shown, suggestion
from ..report import attention, parts
from ..report.columns import (
    ADDONS,
    CAPACITY,
    CLUSTERS,
    GPU_FAULTS,
    GRANTS,
    HOSTS,
    MACHINES,
    NODES,
    SYSTEM_PODS,
    VIOLATIONS,
    ClusterRow,
    NodeRow,
    Table,
    Tables,
)
from ..report.document import tables_of
from ..report.facts import Facts, Machines, Providers
from ..report.hosts import host_rows
from ..report.rule import CRITICAL, NOTICE, SEVERITIES, WARNING
from ..report.site_rules import HOST_UNREACHABLE, HOST_UNREAD

# In place of a cluster's name, for what belongs to none of the run's.
FLEET = ""
# Every run finds these, whichever clusters it has. So that all runs tell of one alike, it is never a cluster's.
_OF_A_STRAY = "machine_unclaimed"
_OF_REACH = ("cluster_down", "cluster_refused")
_OF_PODS = (parts.WORKLOADS_PART, parts.USE_PART)
# By table, the parts that its rows come from.
_SOURCES = {
    ADDONS.name: (parts.ADDONS_PART,),
    CLUSTERS.name: (parts.GRANTS_PART,),
    GRANTS.name: (parts.GRANTS_PART,),
    VIOLATIONS.name: _OF_PODS,
    SYSTEM_PODS.name: _OF_PODS,
}


class Problem(TypedDict):
    kind: str
    severity: str
    subject: str
    cause: str
    remedy: str


class ClusterStatus(TypedDict):
    """`healthy` is None if nothing is known to be critical, but the cluster's nodes could not be read."""

    name: str
    healthy: bool | None
    reached: bool | None
    version: str | None
    nodes: int | None
    nodes_ready: int | None
    gpus: int | None
    gpus_expected: int | None
    last_backup: str | None
    token_expires: str | None
    problems: list[Problem]


class Results(TypedDict):
    """`problems` belong to none of the clusters, as those of a cloud machine that no record claims."""

    clusters: list[ClusterStatus]
    problems: list[Problem]
    ignored: int


Ignores = Callable[[str, str, str], bool]


@dataclass(frozen=True)
class Judgement:
    results: Results
    tables: Tables
    ignores: Ignores
    is_whole: bool

    def problems(self) -> dict[str, list[Problem]]:
        return {
            **{each["name"]: each["problems"] for each in self.results["clusters"]},
            FLEET: self.results["problems"],
        }

    def could_see(self, cluster: str, kind: str, subject: str) -> bool:
        """Whether this run would have found that problem. Only then does its absence mean that it is over."""

        def rows(table: Table[Any], column: str) -> list[Any]:
            return [row for row in table.of(self.tables) if (row["cluster"], row[column]) == (cluster, subject)]

        rule = attention.rules_by_kind().get(kind)
        unread = {gap["part"] for gap in self.tables["gaps"] if gap["cluster"] == cluster}
        is_read = any(each["name"] == cluster and each["nodes"] is not None for each in self.results["clusters"])
        if not rule or cluster == FLEET:
            return bool(rule and not unread) and (self.is_whole or kind == _OF_A_STRAY)
        if rule.table is MACHINES and any(gap["part"] == parts.UNCLAIMED_PART for gap in self.tables["gaps"]):
            return False
        if rule.table is HOSTS:
            is_tried = kind in (HOST_UNREACHABLE, HOST_UNREAD) and any(row["unread"] for row in rows(HOSTS, "host"))
            return is_tried or (any(row["asked"] for row in rows(HOSTS, "host")) and (is_read or kind != "k3s_down"))
        if rule.table is GPU_FAULTS:
            return is_read and all(row["gpu_healthy"] is not None for row in rows(NODES, "node"))
        if rule.table is NODES:
            return is_read and not any(row["not_ready"] for row in rows(NODES, "node"))
        return is_read and (kind in _OF_REACH or not unread.intersection(_SOURCES.get(rule.table.name, ())))


def read_ignored(patterns: Sequence[str]) -> Ignores:
    """Each is KIND, KIND:CLUSTER or KIND:CLUSTER/SUBJECT, with wildcards."""
    known, read = attention.rules_by_kind(), []
    for pattern in patterns:
        kind, _, place = pattern.lower().partition(":")
        cluster, _, subject = place.partition("/")
        if not any(fnmatchcase(each, kind) for each in known):
            raise InvalidInput(
                f"status_ignore has {shown(kind)}, which is no kind of problem. {suggestion(kind, known)}"
            )
        read.append((kind, cluster or "*", subject or "*"))
    return lambda cluster, kind, subject: any(
        all(map(fnmatchcase, (kind, cluster.lower(), subject.lower()), each)) for each in read
    )


def judge(
    fleet: Sequence[Facts], machines: Machines, newest: str | None, now: datetime, backup_days: float, ignores: Ignores
) -> Judgement:
    """`newest` is the K3s release of clusters beyond these."""
    tables = tables_of(fleet, machines, Providers(), newest)
    tables["hosts"] = [row for each in fleet for row in HOSTS.rows(host_rows(each, now), cluster=each.cluster["name"])]
    by_name = {facts.cluster["name"]: facts for facts in fleet}
    problems: dict[str, dict[object, Problem]] = defaultdict(dict)
    ignored = set()
    for rule, row, subject, found in attention.cases(tables, now, backup_days):
        cluster = row["cluster"] if row["cluster"] in by_name and rule.kind != _OF_A_STRAY else FLEET
        if rule.severity == NOTICE or (cluster and _is_of_an_earlier_time(by_name[cluster], rule.kind, rule.table)):
            continue
        subject = subject or cluster or "fleet"
        if ignores(cluster, rule.kind, subject):
            ignored.add((cluster, rule.kind, subject))
            continue
        cause = " ".join(found.cause.replace(f"{cluster} could not be read. ", "").split()).rstrip(".")
        remedy = found.remedy or rule.remedy
        problem = Problem(kind=rule.kind, severity=rule.severity, subject=subject, cause=cause, remedy=remedy)
        problems[cluster][rule.kind, subject, cause] = problem
    nodes = defaultdict(list)
    for node in tables["nodes"]:
        nodes[node["cluster"]].append(node)
    clusters = [
        _cluster(by_name[name], row, nodes[name], [*problems[name].values()])
        for row in tables["clusters"]
        for name in [row["cluster"]]
    ]
    results = Results(
        clusters=sorted(clusters, key=_urgency), problems=[*problems[FLEET].values()], ignored=len(ignored)
    )
    return Judgement(results, tables, ignores, machines.whole)


def count(problems: Sequence[Problem], severity: str) -> int:
    return sum(each["severity"] == severity for each in problems)


def _is_of_an_earlier_time(facts: Facts, kind: str, table: Table[Any]) -> bool:
    """The report shows what the last discovery found, where it has nothing newer."""
    if kind in _OF_REACH:
        return not (facts.live.failure or facts.live.login_failure)
    return facts.live.nodes is None and (table is NODES or table is CAPACITY)


def _cluster(facts: Facts, row: ClusterRow, nodes: Sequence[NodeRow], problems: list[Problem]) -> ClusterStatus:
    is_read = facts.live.nodes is not None
    gpus = [_cards(node) for node in nodes]
    # What else is known of a cluster that is out of reach, such as a stopped K3s, is likely the cause.
    problems.sort(key=lambda each: (SEVERITIES.index(each["severity"]), each["kind"] in _OF_REACH))
    return {
        "name": row["cluster"],
        "healthy": False if count(problems, CRITICAL) else is_read or None,
        "reached": False if facts.live.failure else row["live"] or None,
        "version": row["version"] if is_read else None,
        "nodes": row["nodes"] if is_read else None,
        "nodes_ready": row["nodes_ready"] if is_read else None,
        "gpus": sum(usable for usable, _ in gpus) if is_read else None,
        "gpus_expected": sum(expected for _, expected in gpus) if is_read else None,
        "last_backup": row["last_backup"],
        "token_expires": row["token_expires"],
        "problems": problems,
    }


def _cards(node: NodeRow) -> tuple[int, int]:
    """Those that a Ready node offers, and those that it should. A slice or share counts as a part of its card."""
    labelled = node["gpu_cards"] or 0
    present = labelled if node["gpu_cards_present"] is None else node["gpu_cards_present"]
    expected, total = max(node["gpu_cards_expected"] or 0, labelled, present), node["total_devices"]
    if node["not_ready"] or not (total or node["dra"] or node["offered_through"]):
        return 0, expected
    offered = (node["schedulable_devices"] or 0) * max(labelled, present)
    return min(present, offered // total if total else present), expected


def _urgency(cluster: ClusterStatus) -> tuple[object, ...]:
    problems = cluster["problems"]
    state = (False, None, True).index(cluster["healthy"])
    return (
        state,
        cluster["reached"] is not False,
        -count(problems, CRITICAL),
        -count(problems, WARNING),
        cluster["name"],
    )
