"""A drain must not take away what the change then waits for."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..._base.dig import dig
from ..._base.errors import NodeBusy
from ..._kube.client import Client
from ..._kube.eviction import running_pods
from ..._kube.node_metadata import not_ready_reason, read_nodes
from ..._scaling.matching import equalities, expressions, selects, untolerated
from ..._scaling.model import Taint, Toleration

Json = Mapping[str, Any]


def refuse_stranding(client: Client, drained: Collection[str], cordoned: Collection[str], switches_map: bool) -> None:
    """Only NFD's master turns the new layout into labels, and only the operator hands its managers another map."""
    needed = {
        "Node Feature Discovery's master": _is_nfd_master,
        **({"the GPU Operator": _is_operator} if switches_map else {}),
    }
    pods = [pod for name in drained for pod in running_pods(client, name)]
    going = [(what, pod) for what, is_it in needed.items() for pod in pods if is_it(pod)]
    left = [node for name, node in read_nodes(client).items() if name not in cordoned] if going else []
    for what, pod in going:
        if not any(_admits(node, pod["spec"]) for node in left):
            raise NodeBusy(
                f"A drain of {pod['spec']['nodeName']} would evict {what} "
                f"({pod['metadata']['namespace']}/{pod['metadata']['name']}), which no other node admits, and the "
                "change cannot end without it. Let it tolerate another node's taints, as onboard does. "
                "Or stop the node's pods yourself, and run without repartition_drain."
            )


def _is_nfd_master(pod: Json) -> bool:
    labels = pod["metadata"].get("labels") or {}
    is_of_chart = labels.get("app.kubernetes.io/name") == "node-feature-discovery" and labels.get("role") == "master"
    return is_of_chart or labels.get("app") == "nfd-master"


def _is_operator(pod: Json) -> bool:
    return bool(dig(pod, "metadata", "labels", "app") == "gpu-operator")


def _admits(node: Json, pod: Json) -> bool:
    labels = node["metadata"].get("labels") or {}
    taints = [Taint(each["key"], each.get("value", ""), each["effect"]) for each in node["spec"].get("taints", ())]
    tolerations = [
        Toleration(
            it.get("key", ""), None if it.get("operator") == "Exists" else it.get("value", ""), it.get("effect", "")
        )
        for it in pod.get("tolerations", ())
    ]
    terms = dig(pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    return (
        not (not_ready_reason(node) or node["spec"].get("unschedulable") or untolerated(taints, tolerations))
        and selects(equalities(pod.get("nodeSelector")), labels)
        and any(selects(expressions(term.get("matchExpressions")), labels) for term in terms or [{}])
    )
