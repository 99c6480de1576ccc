"""Prometheus' text format, for node_exporter's textfile collector. What is unknown has no sample."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from ..._base.files import replacing, text_or_empty
from ..._providers.machines.costs import hourly_costs
from ..report.rule import CRITICAL, WARNING
from .judging import Judgement, count

Sample = tuple[Mapping[str, str], float | None]
# By the field of a cluster's result: the metric's name, and its help.
_OF_A_CLUSTER = {
    "healthy": ("healthy", "1 if the cluster was read and has no critical problem, and 0 if it has one."),
    "reached": ("up", "Whether its API answered."),
    "nodes": ("nodes", "Its nodes."),
    "nodes_ready": ("nodes_ready", "Its nodes that are Ready."),
    "gpus": ("gpu_cards", "The cards that its Ready nodes offer."),
    "gpus_expected": ("gpu_cards_expected", "The cards that its nodes should offer."),
    "last_backup": ("last_backup_timestamp_seconds", "When it was last backed up."),
    "token_expires": ("login_expiry_timestamp_seconds", "When the store's login to it expires."),
}


def write(path: Path, judgement: Judgement, now: datetime) -> None:
    """The collector runs as another user, and may read at any moment."""
    with replacing(path, 0o644) as stream:
        stream.write(text(judgement, now))


def others_in(path: Path, judgement: Judgement) -> list[str]:
    """The clusters that the file has, and this run has not looked at."""
    named = set(re.findall(r'(?m)^accelfleet_cluster_problems\{cluster="([^"]*)"', text_or_empty(path)))
    return sorted(named - judgement.problems().keys())


def text(judgement: Judgement, now: datetime) -> bytes:
    registry = CollectorRegistry()
    for name, about, samples in _metrics(judgement, now):
        if known := [(labels, value) for labels, value in samples if value is not None]:
            gauge = Gauge(f"accelfleet_{name}", about, [*known[0][0]], registry=registry)
            for labels, value in known:
                (gauge.labels(**labels) if labels else gauge).set(value)
    return generate_latest(registry)


def _metrics(judgement: Judgement, now: datetime) -> Iterator[tuple[str, str, Iterable[Sample]]]:
    clusters, hosts, problems = judgement.results["clusters"], judgement.tables.get("hosts", []), judgement.problems()
    yield "status_timestamp_seconds", "When the playbook status last looked.", [({}, now.timestamp())]
    yield "clusters", "The clusters that it looked at.", [({}, len(clusters))]
    for field, (name, about) in _OF_A_CLUSTER.items():
        yield f"cluster_{name}", about, [({"cluster": each["name"]}, _number(each.get(field))) for each in clusters]
    yield (
        *("cluster_problems", "Its problems."),
        [
            ({"cluster": each["name"], "severity": severity}, count(each["problems"], severity))
            for each in clusters
            for severity in (CRITICAL, WARNING)
        ],
    )
    yield (
        *("problem", "1 for as long as the problem lasts."),
        [
            ({"cluster": cluster, "kind": each["kind"], "severity": each["severity"], "subject": each["subject"]}, 1)
            for cluster, own in problems.items()
            for each in own
        ],
    )
    labelled = [({"cluster": row["cluster"], "host": row["host"]}, row) for row in hosts]
    yield (
        *("host_disk_free_bytes", "The least free space among the host's file systems."),
        [(labels, row["disk_free_bytes"]) for labels, row in labelled],
    )
    yield (
        *("host_certificate_left_seconds", "Until its first certificate expires, in whole days."),
        [(labels, row["certificate_days"] and row["certificate_days"] * 86400) for labels, row in labelled],
    )
    yield (
        *("machines_hourly_cost", "What the cloud machines with a known price cost."),
        [({"currency": currency}, cost) for currency, cost in hourly_costs(judgement.tables["machines"]).items()],
    )


def _number(value: object) -> float | None:
    if isinstance(value, str):
        return datetime.fromisoformat(value).timestamp()
    return value if isinstance(value, int) else None
