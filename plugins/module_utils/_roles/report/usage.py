"""The rows that only a live cluster can give, and those that say what could not be read."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

from ..._telemetry.allocation import in_words
from ..._telemetry.model import Gpu, Telemetry
from ..._telemetry.resources import SLICE, kind_of
from ..._telemetry.statuses import NO_EXPORTER, NO_PERMISSION, NOT_MEASURABLE, OK
from .asks import DeviceAsk
from .facts import Facts, Live, Source
from .flavors import Stock
from .parts import WORKLOADS_PART
from .quotas import nearest_limit

EXPORTER, TELEMETRY, WHOLE_CLUSTER = "exporter", "telemetry", "cluster"
ALLOCATION, LIVE_PARTS = "allocation", "telemetry, workloads, namespaces and partitioning"
SEVERAL, UNDIVIDED, NODE_DOWN = "several_exporters", "not_divided", "node_not_ready"


def live_figures(live: Live) -> Source:
    """Of the cluster's own row. `live` says whether the cluster was read at all."""
    row: dict[str, object] = {"live": not (live.failure or any(gap.part == LIVE_PARTS for gap in live.gaps))}
    if telemetry := live.telemetry:
        row |= telemetry["summary"]
        row["gpu_nodes_left_out"] = len(telemetry["nodes_left_out"])
        row["gpu_nodes_not_measurable"] = len(telemetry["nodes_not_measurable"])
    if live.workloads and live.workloads["status"] != NO_PERMISSION:
        row["workloads"] = len(live.workloads["workloads"])
    if live.namespaces and live.namespaces["status"] != NO_PERMISSION:
        row["namespaces"] = len(live.namespaces["namespaces"])
    return row


def gpu_rows(facts: Facts) -> Iterator[Source]:
    for gpu in facts.live.telemetry["gpus"] if facts.live.telemetry else ():
        yield {**gpu, "use": _use(gpu), "pods": [f"{pod['namespace']}/{pod['pod']}" for pod in gpu["pods"]]}


def workload_rows(facts: Facts, stocks: Iterable[Stock]) -> Iterator[Source]:
    live, roomiest = facts.live, {each.flavor: each for each in sorted(stocks, key=_room)}
    for workload in live.workloads["workloads"] if live.workloads else ():
        asks = live.asks.by_pod.get((workload["namespace"], workload["pod"]), ()) if live.asks else ()
        yield {
            **workload,
            "requests": [
                *(f"{ask.count} x {ask.flavor}" for ask in asks),
                *(f"claim {it}" for it in workload["claims"]),
            ],
            "flavors": [flavor for ask in asks for flavor in ask.flavors or [ask.resource]],
            "borrows": any(ask.borrows for ask in asks) if live.asks else None,
            "no_room": next(filter(None, (_no_room(ask, roomiest) for ask in asks if not ask.node)), None),
        }


def namespace_rows(facts: Facts) -> Iterator[Source]:
    live = facts.live
    of_gpus = {each["namespace"]: each for each in live.telemetry["namespaces"]} if live.telemetry else {}
    # A claim does not say how many cards it stands for.
    claims = {
        (it["namespace"], bool(it["node"]))
        for it in (live.workloads["workloads"] if live.workloads else ())
        if it["claims"]
    }

    def cards(namespace: str, *, has_node: bool) -> float | None:
        if not live.asks or (namespace, has_node) in claims:
            return None
        return live.asks.cards(ask for ask in live.asks.by_namespace[namespace] if bool(ask.node) is has_node)

    for row in live.namespaces["namespaces"] if live.namespaces else ():
        quota, use = facts.ledger.quotas.get(row["namespace"]), of_gpus.get(row["namespace"])
        figures = {
            "gpu_utilization_percent": use and use["utilization_percent"],
            "vram_used_mib": use and use["vram_used_mib"],
            "cards_held": cards(row["namespace"], has_node=True),
            "cards_waiting": cards(row["namespace"], has_node=False),
        }
        yield {**row, "tenant": quota and quota.tenant, **figures, **nearest_limit(facts, row)}


def gap_rows(facts: Facts) -> Iterator[Source]:
    live = facts.live
    if live.failure:
        message = f"Only what the store has is shown. {live.failure}"
        yield {"part": WHOLE_CLUSTER, "reason": live.failure.code, "message": message}
    yield from map(vars, live.gaps)
    if live.telemetry:
        down = {node["name"] for node in facts.nodes if node["status"] == "Not ready"}
        yield from _telemetry_gaps(live.telemetry, down)
    for part, view in ((WORKLOADS_PART, live.workloads), ("namespaces", live.namespaces)):
        if view and view["status"] != OK:
            yield {"part": part, "reason": view["status"], "message": view["message"]}
    if (usage := live.namespaces) and usage["live_status"] != OK:
        yield {"part": "live CPU and memory", "reason": usage["live_status"], "message": usage["live_message"]}


def _telemetry_gaps(telemetry: Telemetry, down: Collection[str]) -> Iterator[Source]:
    for name in telemetry["nodes_not_measurable"]:
        yield {
            "part": TELEMETRY,
            "node": name,
            "reason": NOT_MEASURABLE,
            "message": "The Jetson has no exporter of ours. onboard installs one.",
        }
    if telemetry["status"] in (NO_PERMISSION, NO_EXPORTER):
        if telemetry["nodes_left_out"]:
            yield {"part": TELEMETRY, "reason": telemetry["status"], "message": telemetry["message"]}
        return
    unmeasured = [
        *(
            (each["node"], each["reason"], f"{each['namespace']}/{each['pod']}: {each['message']}")
            for each in telemetry["silent_exporters"]
        ),
        *((name, NO_EXPORTER, "It has no exporter pod.") for name in telemetry["nodes_without_exporter"]),
    ]
    for node, *why in unmeasured:
        reason, message = (NODE_DOWN, "The node is not ready.") if node in down else why
        yield {"part": EXPORTER, "node": node, "reason": reason, "message": message}
    for name in telemetry["nodes_with_several_exporters"]:
        yield {"part": EXPORTER, "node": name, "reason": SEVERAL, "message": "More than one exporter answers."}
    for case in telemetry["unattributed"]:
        reason = UNDIVIDED if case["namespaces"] else "not_attributed"
        yield {"part": ALLOCATION, "node": case["node"], "reason": reason, "message": in_words(case)}


def _room(stock: Stock) -> float:
    """Where it is unknown, anything may fit."""
    return math.inf if stock.free is None else stock.free


def _no_room(ask: DeviceAsk, roomiest: Mapping[str, Stock]) -> str | None:
    """The scheduler only counts the nodes that it has ruled out, and names no device that is free."""
    best = max((roomiest[name] for name in ask.flavors or [ask.resource] if name in roomiest), key=_room, default=None)
    if not best:
        # Of a TPU, say, we count no stock.
        return f"No node offers {ask.flavor}" if kind_of(ask.resource) == SLICE else None
    if _room(best) >= ask.count:
        return None
    if not best.free:
        return f"No {ask.flavor} is free"
    return f"It needs {ask.count} on one node, and the most free is {best.free} x {best.flavor}, on {best.node}"


def _use(gpu: Gpu) -> str | None:
    if gpu["fault"] and not gpu["allocated"]:
        return "broken"
    if not gpu["allocated"]:
        return "free" if gpu["free"] else "unavailable" if gpu["free"] is gpu["allocated"] is False else None
    return "allocated" if gpu["idle"] is None else "idle" if gpu["idle"] else "busy"
