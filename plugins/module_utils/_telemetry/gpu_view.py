"""A cluster's GPU telemetry as plain data, with how much of it could be read."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from .._clusters.records import Node
from .exporters import Answer
from .gpus import by_namespace, gpu_rows, summary_of
from .statuses import NO_ANSWER, NO_EXPORTER, NO_PERMISSION, OK, PARTIAL, lacking

_NAMED = 5


def gpu_view(answers: Sequence[Answer] | None, nodes: Sequence[Node], idle_below: float) -> dict[str, Any]:
    """`answers` is None if the login may not look for exporters."""
    status, message = _status(answers)
    gpus = gpu_rows(answers or (), nodes, idle_below)
    covered = {answer.exporter.node for answer in answers or ()}
    bare = [node["name"] for node in nodes if node["gpu_manufacturer"] == "NVIDIA" and node["name"] not in covered]
    return {
        "status": status,
        "message": message,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "summary": summary_of(gpus or None),
        "gpus": gpus,
        "namespaces": by_namespace(gpus),
        "exporters": None if answers is None else len(answers),
        "silent_exporters": [_silent(answer) for answer in answers or () if answer.reason],
        "nodes_without_exporter": [] if answers is None else bare,
    }


def _silent(answer: Answer) -> dict[str, Any]:
    where = {name: getattr(answer.exporter, name) for name in ("namespace", "pod", "node")}
    return {**where, "reason": answer.reason, "message": answer.message}


def _status(answers: Sequence[Answer] | None) -> tuple[str, str]:
    if answers is None:
        return NO_PERMISSION, lacking("list pods", "telemetry")
    if not answers:
        return NO_EXPORTER, "No DCGM exporter runs. Switch on the GPU Operator's dcgmExporter, or install its chart."
    silent = [answer for answer in answers if answer.reason]
    if not silent:
        return OK, ""
    forbidden = any(answer.reason == NO_PERMISSION for answer in silent)
    advice = lacking("get pods/proxy", "telemetry") if forbidden else "silent_exporters has the details."
    if len(silent) == len(answers) and forbidden:
        return NO_PERMISSION, advice
    names = ", ".join(
        f"{each.exporter.namespace}/{each.exporter.pod} on {each.exporter.node or 'no node'} ({each.reason})"
        for each in silent[:_NAMED]
    ) + (f" and {len(silent) - _NAMED} more" if len(silent) > _NAMED else "")
    if len(silent) == len(answers):
        return NO_ANSWER, f"No exporter gave metrics: {names}. Check that the API server can reach pods. {advice}"
    return PARTIAL, f"{len(silent)} of {len(answers)} exporters gave no metrics, and are left out: {names}. {advice}"
