"""The rows that only a live cluster can give, and those that say what could not be read."""

from __future__ import annotations

from collections.abc import Iterator

from ..._telemetry.allocation import in_words
from ..._telemetry.statuses import NO_EXPORTER, NO_PERMISSION, NOT_MEASURABLE, OK
from .facts import Facts, Live, Row, View

EXPORTER, TELEMETRY, WHOLE_CLUSTER = "exporter", "telemetry", "cluster"
ALLOCATION, LIVE_PARTS = "allocation", "telemetry, workloads, namespaces and partitioning"


def live_figures(live: Live) -> Row:
    """Of the cluster's own row. `live` says whether the cluster was read at all."""
    row: Row = {"live": not (live.failure or any(gap.part == LIVE_PARTS for gap in live.gaps))}
    if telemetry := live.telemetry:
        row |= telemetry["summary"]
        row |= {f"gpu_{name}": len(telemetry[name]) for name in ("nodes_left_out", "nodes_not_measurable")}
    for name, view in (("workloads", live.workloads), ("namespaces", live.namespaces)):
        row[name] = len(view[name]) if view and view["status"] != NO_PERMISSION else None
    return row


def gpu_rows(facts: Facts) -> Iterator[Row]:
    for gpu in facts.live.telemetry["gpus"] if facts.live.telemetry else ():
        yield {**gpu, "use": _use(gpu), "pods": [f"{pod['namespace']}/{pod['pod']}" for pod in gpu["pods"]]}


def workload_rows(facts: Facts) -> Iterator[Row]:
    for workload in facts.live.workloads["workloads"] if facts.live.workloads else ():
        devices = (f"{each['count']} x {each['flavor'] or each['resource']}" for each in workload["requests"])
        yield {**workload, "requests": [*devices, *(f"claim {name}" for name in workload["claims"])]}


def namespace_rows(facts: Facts) -> Iterator[Row]:
    live = facts.live
    of_gpus = {each["namespace"]: each for each in live.telemetry["namespaces"]} if live.telemetry else {}
    for row in live.namespaces["namespaces"] if live.namespaces else ():
        quota, use = facts.ledger.quotas.get(row["namespace"]), of_gpus.get(row["namespace"], {})
        figures = {"gpu_utilization_percent": use.get("utilization_percent"), "vram_used_mib": use.get("vram_used_mib")}
        yield {**row, "tenant": quota and quota.tenant, **figures}


def gap_rows(facts: Facts) -> Iterator[Row]:
    live = facts.live
    if live.failure:
        message = f"Only what the store has is shown. {live.failure}"
        yield {"part": WHOLE_CLUSTER, "reason": live.failure.code, "message": message}
    yield from map(vars, live.gaps)
    if live.telemetry:
        yield from _telemetry_gaps(live.telemetry)
    for part, view, prefix in (
        ("workloads", live.workloads, ""),
        ("namespaces", live.namespaces, ""),
        ("live CPU and memory", live.namespaces, "live_"),
    ):
        if view and view[f"{prefix}status"] != OK:
            yield {"part": part, "reason": view[f"{prefix}status"], "message": view[f"{prefix}message"]}


def _telemetry_gaps(telemetry: View) -> Iterator[Row]:
    for name in telemetry["nodes_not_measurable"]:
        yield {"part": TELEMETRY, "node": name, "reason": NOT_MEASURABLE, "message": "DCGM cannot measure a Jetson."}
    if telemetry["status"] in (NO_PERMISSION, NO_EXPORTER):
        if telemetry["nodes_left_out"]:
            yield {"part": TELEMETRY, "reason": telemetry["status"], "message": telemetry["message"]}
        return
    for each in telemetry["silent_exporters"]:
        yield {**each, "part": EXPORTER, "message": f"{each['namespace']}/{each['pod']}: {each['message']}"}
    for name in telemetry["nodes_without_exporter"]:
        yield {"part": EXPORTER, "node": name, "reason": NO_EXPORTER, "message": "It has no exporter pod."}
    for each in telemetry["unattributed"]:
        yield {"part": ALLOCATION, "node": each["node"], "reason": "not_attributed", "message": in_words(each)}


def _use(gpu: View) -> str | None:
    if not gpu["allocated"]:
        return None if gpu["allocated"] is None else "free"
    return "allocated" if gpu["idle"] is None else "idle" if gpu["idle"] else "busy"
