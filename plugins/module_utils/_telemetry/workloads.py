"""The pods that ask for devices, and what they use of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

from .._base.dig import dig
from .._kube.pods import condition
from .figures import total, weighted_mean
from .model import (
    Gpu,
    MeasuredWorkload,
    PodUse,
    Telemetry,
    Workload,
    WorkloadUse,
)
from .resources import GPU_KINDS, Offers, kind_of
from .statuses import NO_ANSWER, NO_EXPORTER, NO_PERMISSION, NOT_MEASURABLE

STARTING = ("ContainerCreating", "PodInitializing")
_LONGEST_MESSAGE = 1000


def workload_in(pod: Mapping[str, Any], requests: Mapping[str, int], offers: Offers) -> Workload | None:
    metadata, node = pod["metadata"], pod["spec"].get("nodeName")
    devices = [offers.request(name, count, node) for name, count in sorted(requests.items()) if kind_of(name)]
    claims = [claim["name"] for claim in pod["spec"].get("resourceClaims", ())]
    if not (devices or claims):
        return None
    owner = next((each for each in metadata.get("ownerReferences", ()) if each.get("controller")), None)
    reason, message = _hindrance(pod)
    gpus = sum(device["count"] for device in devices if device["kind"] in GPU_KINDS)
    return {
        "namespace": metadata["namespace"],
        "pod": metadata["name"],
        "owner": owner and f"{owner['kind']}/{owner['name']}",
        "node": node,
        "created": metadata.get("creationTimestamp"),
        "status": "Terminating" if metadata.get("deletionTimestamp") else pod["status"].get("phase", "Pending"),
        "reason": reason,
        "message": message and message[:_LONGEST_MESSAGE],
        "gpus": gpus or (None if claims else 0),
        "requests": devices,
        "claims": claims,
    }


def with_live_use(workloads: Iterable[Workload], telemetry: Telemetry) -> list[MeasuredWorkload]:
    held = defaultdict(list)
    for gpu in telemetry["gpus"]:
        for pod in gpu["pods"]:
            held[gpu["node"], pod["namespace"], pod["pod"]].append((gpu, pod))
    # For a pod that no GPU names, by its node. Each entry overrides those before.
    reasons = {
        each["node"]: NO_PERMISSION if each["reason"] == NO_PERMISSION else NO_ANSWER
        for each in telemetry["silent_exporters"]
    } | dict.fromkeys((gpu["node"] for gpu in telemetry["gpus"]), "not_attributed")
    reasons |= dict.fromkeys(telemetry["nodes_not_measurable"], NOT_MEASURABLE)
    rows: list[MeasuredWorkload] = []
    for workload in sorted(workloads, key=lambda each: (each["namespace"], each["pod"])):
        live = _live(held.get((workload["node"], workload["namespace"], workload["pod"]), ()))
        if live["utilization_percent"] is not None or live["vram_used_mib"] is not None:
            reason = None
        else:
            reason = _why_unmeasured(workload) or reasons.get(workload["node"], NO_EXPORTER)
        rows.append({**workload, **live, "live_reason": reason})
    return rows


def _hindrance(pod: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """Why the scheduler cannot place it, or else why a container waits or has failed. An error comes first."""
    scheduled = condition(pod, "PodScheduled")
    states = (each for key in ("initContainerStatuses", "containerStatuses") for each in pod["status"].get(key, ()))
    waiting: Mapping[str, Any] = min(
        filter(None, map(_halt, states)), key=lambda each: each.get("reason") in STARTING, default={}
    )
    cause = scheduled if scheduled.get("status") == "False" else waiting
    return cause.get("reason"), cause.get("message")


def _halt(container: Mapping[str, Any]) -> Any:
    """Between two back-offs, a container that keeps crashing shows as terminated."""
    return dig(container, "state", "terminated" if dig(container, "state", "terminated", "exitCode") else "waiting")


def _live(held: Sequence[tuple[Gpu, PodUse]]) -> WorkloadUse:
    """A pod's own figure if the exporter has one, and else its GPU's."""
    names: Final = ("utilization_percent", "vram_used_mib")
    busy, used = ([gpu[name] if own[name] is None else own[name] for gpu, own in held] for name in names)
    idle = [gpu["idle"] for gpu, _ in held]
    of_others = (gpu["shared"] and own[name] is None and gpu[name] is not None for gpu, own in held for name in names)
    return {
        "utilization_percent": weighted_mean(zip(busy, (gpu["card_share"] for gpu, _ in held), strict=True)),
        "vram_used_mib": total(used),
        "includes_others": any(of_others) if held else None,
        "idle": False if False in idle else None if None in idle or not idle else True,
    }


def _why_unmeasured(workload: Workload) -> str | None:
    if workload["status"] == "Pending":
        return "not_running"
    is_nvidia = any(request["resource"].startswith("nvidia.com/") for request in workload["requests"])
    return None if is_nvidia or workload["claims"] else "not_nvidia"
