"""Who uses a node's GPUs, and whether a MIG manager runs there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._base.dig import dig
from .._base.errors import NodeBusy
from .._hardware.offers import GPU, MIG
from .._kube.client import Client
from .._kube.eviction import PodOnNode, drain_command, pod_on_node, running_pods
from .._kube.pod_requests import requests_of
from .results import (
    GpuPodView,
    PodView,
)

_MANAGER = "nvidia-mig-manager"
_LINES_SHOWN = 50


@dataclass
class GpuUsers:
    """`gpu_pods` has what each asks for. `manager_maps` are the ConfigMaps that the running manager mounts."""

    pods: list[PodOnNode] = field(default_factory=list)
    gpu_pods: dict[PodOnNode, dict[str, int]] = field(default_factory=dict)
    # They keep no layout from changing, and are ended before it does.
    borrowers: list[PodOnNode] = field(default_factory=list)
    manager: PodOnNode | None = None
    manager_maps: tuple[str, ...] = ()

    def stopped_by_reboot(self) -> list[PodOnNode]:
        """Users' pods. The cluster's own and the operator's start again by themselves."""
        own = ("kube-system", self.manager.namespace if self.manager else "")
        return [pod for pod in self.pods if pod.is_evictable and pod.namespace not in own and not pod.borrows]

    def workloads(self) -> list[GpuPodView]:
        return [{**_view(pod), "gpus": gpus} for pod, gpus in self.gpu_pods.items()]


def gpu_users_by_node(pods: Iterable[Mapping[str, Any]]) -> defaultdict[str, GpuUsers]:
    by_node: defaultdict[str, GpuUsers] = defaultdict(GpuUsers)
    for pod in pods:
        who = pod_on_node(pod)
        found = by_node[who.node]
        found.pods.append(who)
        if who.borrows and who.is_evictable:
            found.borrowers.append(who)
        elif (gpus := _gpus_of(pod, who)) is not None:
            found.gpu_pods[who] = gpus
        is_running = dig(pod, "status", "phase") == "Running" and "deletionTimestamp" not in pod["metadata"]
        if is_running and dig(pod, "metadata", "labels", "app") == _MANAGER:
            found.manager = who
            found.manager_maps = tuple(dig(volume, "configMap", "name") for volume in pod["spec"].get("volumes", ()))
    return by_node


def read_gpu_users(client: Client, node: str) -> GpuUsers:
    return gpu_users_by_node(running_pods(client, node))[node]


def is_busy(found: GpuUsers, may_reboot: bool) -> bool:
    return bool(found.gpu_pods or (may_reboot and found.stopped_by_reboot()))


def refuse_if_busy(node: str, found: GpuUsers, may_reboot: bool = False) -> None:
    if not is_busy(found, may_reboot):
        return
    harmed = (
        f"{len(found.gpu_pods)} GPU pod(s), which repartitioning would kill"
        if found.gpu_pods
        else f"{len(found.stopped_by_reboot())} pod(s), and this change may reboot it"
    )
    evicted, command = [pod for pod in found.pods if pod.is_evictable], drain_command(node, found.pods)
    lines = [f"{pod}{_marks(pod, found)}" for pod in sorted(evicted, key=lambda pod: pod not in found.gpu_pods)]
    staying = ", ".join(str(pod) for pod in found.gpu_pods if not pod.is_evictable)
    message = [
        f"{node} runs {harmed}. Drain it first, or run the repartition playbook with repartition_drain: {command}",
        *(["A drain evicts:"] if lines else []),
        *(f"- {line}" for line in lines[:_LINES_SHOWN]),
        *([f"- and {len(lines) - _LINES_SHOWN} more"] if len(lines) > _LINES_SHOWN else []),
        *([f"A drain leaves these GPU pods, so take them off the node yourself: {staying}"] if staying else []),
    ]
    raise NodeBusy(
        "\n".join(message),
        node=node,
        workloads=found.workloads(),
        drain_evicts=[_view(pod) for pod in evicted],
        drain_command=command,
    )


def _gpus_of(pod: Mapping[str, Any], who: PodOnNode) -> dict[str, int] | None:
    """None for a pod that has no GPU. It can have one without a request: by a claim, or through the runtime."""
    asked = {name: count for name, count in requests_of(pod).items() if count and name.startswith((GPU, MIG))}
    names_cards = who.is_evictable and any(
        variable["name"] == "NVIDIA_VISIBLE_DEVICES" and variable.get("value") not in (None, "", "void", "none")
        for container in pod["spec"]["containers"]
        for variable in container.get("env", ())
    )
    return asked if asked or names_cards or pod["spec"].get("resourceClaims") else None


def _view(pod: PodOnNode) -> PodView:
    return {"namespace": pod.namespace, "pod": pod.name, "controller": pod.owner, "stateful": pod.is_stateful}


def _marks(pod: PodOnNode, found: GpuUsers) -> str:
    marks = {"GPU": pod in found.gpu_pods, "stateful": pod.is_stateful, "no controller": not pod.owner}
    return f" ({', '.join(mark for mark, holds in marks.items() if holds)})" if any(marks.values()) else ""
