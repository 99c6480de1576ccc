"""What an empty result of a filter means: that there is none, that it is not known, or that the name is wrong."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._base.errors import FleetError
from .._base.names import is_subdomain, shown, suggestion
from .._hardware.model import DiscoveredNode
from .._kube.client import Client, is_forbidden
from .gpus import summary_of
from .model import (
    Gpu,
    GpuSummary,
    Telemetry,
)


def no_such(kind: str, name: str, known: Iterable[str]) -> str:
    return f"There is no {kind} {shown(name)}. {suggestion(name, known)}"


def wrong_names(client: Client, nodes: Sequence[DiscoveredNode], node: str | None, namespace: str | None) -> list[str]:
    """A login that may not look gets no warning."""

    def is_absent(kind: str, name: str) -> bool:
        return not (is_subdomain(name) and client.exists(f"/api/v1/{kind}/{name}"))

    warnings = []
    try:
        if node and is_absent("nodes", node):
            warnings.append(no_such("node", node, (each["name"] for each in nodes if each["name"] != node)))
        if namespace and is_absent("namespaces", namespace):
            names = (each["metadata"]["name"] for each in client.items("/api/v1/namespaces"))
            warnings.append(no_such("namespace", namespace, names))
    except FleetError as error:
        if not is_forbidden(error):
            raise
    return warnings


def matched(gpus: Sequence[Gpu], view: Telemetry, filters: Mapping[str, Any]) -> GpuSummary:
    """No match counts as 0 only if none can be among what was not measured."""
    unseen = set(view["nodes_left_out"])
    if filters.get("node"):
        unseen.update(view["nodes_not_measurable"])
    if filters.get("namespace") or filters.get("search") or filters.get("idle"):
        unseen.update(each["node"] for each in view["unattributed"])
    is_unknown = not view["gpus"] or (filters["node"] in unseen if filters.get("node") else unseen)
    return summary_of(None if is_unknown and not gpus else gpus, view["gpus"])
