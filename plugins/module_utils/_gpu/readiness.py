"""Waiting for GPU nodes to advertise their devices, and saying what holds one up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from .._base.polling import poll
from .._kube import pods
from .._kube.client import Client
from .._kube.node_metadata import not_ready_reason, read_nodes
from .._kube.node_resources import amount

_WHOLE = ("nvidia.com/gpu", "nvidia.com/gpu.shared")
_SLICE_PREFIX = "nvidia.com/mig-"
_PODS_NAMED = 4


@dataclass(frozen=True)
class Expected:
    cards: int
    namespace: str


class Readiness(TypedDict):
    devices: dict[str, int]
    problem: str | None


def _is_gpu(resource: str) -> bool:
    return resource in _WHOLE or resource.startswith(_SLICE_PREFIX)


def devices(node: Mapping[str, Any] | None, is_wanted: Callable[[str], bool] = _is_gpu) -> dict[str, int]:
    """Names that a plugin no longer serves linger at 0."""
    allocatable = node["status"].get("allocatable", {}) if node else {}
    counts = {name: amount(count) for name, count in allocatable.items() if is_wanted(name)}
    return {name: count for name, count in counts.items() if count}


def advertises_all(advertised: Mapping[str, int], cards: int) -> bool:
    """Slices do not tell how many cards they come from."""
    return any(name.startswith(_SLICE_PREFIX) for name in advertised) or sum(advertised.values()) >= cards


def wait(client: Client, expected: Mapping[str, Expected], timeout: int) -> dict[str, Readiness]:
    def is_done(nodes: Mapping[str, Any], name: str) -> bool:
        return advertises_all(devices(nodes.get(name)), expected[name].cards)

    nodes = poll(lambda: read_nodes(client), lambda nodes: all(is_done(nodes, name) for name in expected), timeout)
    late = {name: wanted for name, wanted in expected.items() if not is_done(nodes, name)}
    pods_in = {
        namespace: list(client.items(f"/api/v1/namespaces/{namespace}/pods"))
        for namespace in {wanted.namespace for wanted in late.values()}
    }
    problems = {
        name: f"it advertises {sum(devices(nodes.get(name)).values())} of {wanted.cards} GPUs after {timeout} s: "
        + (
            not_ready_reason(nodes.get(name))
            or _explain_delay(client, name, wanted.namespace, pods_in[wanted.namespace])
        )
        for name, wanted in late.items()
    }
    return {name: {"devices": devices(nodes.get(name)), "problem": problems.get(name)} for name in expected}


def stuck_pods(client: Client, node: str, candidates: Sequence[Mapping[str, Any]]) -> str:
    """Which of an operator's pods hold up the node, and why. Empty if none does."""
    here = [pod for pod in candidates if pod["spec"].get("nodeName") == node]
    # The operator and its helpers run on any node, and hold up all of them.
    shared = [pod for pod in candidates if pod not in here and not _of_daemon_set(pod)]
    stuck = [pod for pod in here + shared if not pods.is_settled(pod)]
    return "; ".join(pods.explain(client, pod) for pod in stuck[:_PODS_NAMED])


def _explain_delay(client: Client, node: str, namespace: str, candidates: Sequence[Mapping[str, Any]]) -> str:
    if stuck := stuck_pods(client, node, candidates):
        return stuck
    here = [pod for pod in candidates if pod["spec"].get("nodeName") == node]
    if not any("device-plugin" in pod["metadata"]["name"] for pod in here):
        return f"no device plugin pod in {namespace} was given to this node, so its labels or taints keep it away"
    return f"its pods in {namespace} are ready, so a card is unhealthy or in MIG mode with no slices"


def _of_daemon_set(pod: Mapping[str, Any]) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", []))
