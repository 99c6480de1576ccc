"""Nodes as hosts, and how far each machine that we made has come towards being one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from .._base.dig import dig
from .._kube.holds import Hold, hold_of
from .._kube.node_resources import amount, is_fpga
from .._resources.names import is_a_plugins
from .model import CPU, Host, NodeTemplate, Taint, Why, devices_in

JOINED, JOINING, FAILED, LOST = "joined", "joining", "failed", "lost"
_CORDON = "node.kubernetes.io/unschedulable"
_KEEP = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
# A node loses these by itself as it starts.
_STARTUP_TAINTS = (
    *("node.kubernetes.io/not-ready", "node.kubernetes.io/network-unavailable"),
    *("node.cloudprovider.kubernetes.io/uninitialized", "startup-taint.cluster-autoscaler.kubernetes.io/"),
)


@dataclass(frozen=True, kw_only=True)
class Node(Host):
    """`ready` is the status of that condition: True, False or Unknown. It has had it `since`, if that is known."""

    ready: str
    cordoned: bool
    pinned: Why | None
    since: float | None = None
    hold: Hold | None = None


@dataclass(frozen=True)
class CloudNode:
    """`template` is what it was bought to be. `age` is in seconds. Unless it is `priced`, its price is unknown."""

    name: str
    provider: str
    template: NodeTemplate
    age: float
    is_server: bool = False
    removable: bool = True
    priced: bool = True


@dataclass(frozen=True)
class NodeState:
    """`host` is the room that it counts as, if any."""

    state: str
    host: Host | None
    reason: str = ""


def read_node(node: Mapping[str, Any]) -> Node:
    metadata, offered = node["metadata"], dig(node, "status", "allocatable") or {}
    conditions = dig(node, "status", "conditions") or ()
    condition: Any = next((each for each in conditions if each.get("type") == "Ready"), {})
    ready, since = condition.get("status", "False"), condition.get("lastTransitionTime")
    cordoned = bool(dig(node, "spec", "unschedulable"))
    is_pinned = dig(metadata, "annotations", _KEEP) == "true"
    taints = dig(node, "spec", "taints") or ()
    return Node(
        name=metadata["name"],
        labels=metadata.get("labels", {}),
        taints=tuple(Taint(each["key"], each.get("value", ""), each["effect"]) for each in taints),
        allocatable={name: amount(text, 1000 if name == CPU else 1) or 0 for name, text in offered.items()},
        open=ready == "True" and not cordoned,
        ready=ready,
        cordoned=cordoned,
        pinned=Why("do_not_evict", f"It has the annotation {_KEEP}=true.") if is_pinned else None,
        since=datetime.fromisoformat(since).timestamp() if since else None,
        hold=hold_of(node),
    )


def as_if_released(node: Node) -> Node:
    """For the plan that confirms a removal. It still counts as cordoned, and so is the first to go."""
    if not node.hold or node.hold.was_cordoned:
        return replace(node, hold=None)
    taints = tuple(taint for taint in node.taints if taint.key != _CORDON)
    return replace(node, hold=None, taints=taints, open=node.ready == "True")


def node_state(machine: CloudNode, node: Node | None, is_busy: bool, join_seconds: float) -> NodeState:
    """`is_busy` says that it has pods other than those of DaemonSets."""
    is_young, waited = machine.age < join_seconds, f"{machine.age // 60:.0f} minutes after it was asked for"
    if not node:
        if is_young:
            return NodeState(JOINING, replace(machine.template, name=machine.name), "It has no Node yet.")
        return NodeState(FAILED, None, f"It has no Node, {waited}.")
    if node.ready == "Unknown" or (node.ready != "True" and not is_young):
        return NodeState(LOST, None, f"Its Node's condition Ready is {node.ready}.")
    awaited = {name: count for name, count in devices_in(machine.template.allocatable).items() if _lacks(node, name)}
    lasting = tuple(taint for taint in node.taints if not taint.key.startswith(_STARTUP_TAINTS))
    if is_young and (awaited or node.ready != "True" or lasting != node.taints):
        host = replace(
            node,
            labels={**machine.template.labels, **node.labels},
            taints=lasting,
            allocatable={**machine.template.allocatable, **node.allocatable, **awaited},
            open=not node.cordoned,
        )
        lack = f"does not advertise {', '.join(awaited)}" if awaited else "is not ready"
        return NodeState(JOINING, host, f"Its Node {lack} yet.")
    # The kubelet keeps the name of a device that it once had, so one whose plugin is only down has not failed.
    if (never := [name for name in awaited if name not in node.allocatable]) and not is_busy:
        return NodeState(FAILED, None, f"Its Node does not advertise {', '.join(never)}, {waited}.")
    return NodeState(JOINED, node)


def _lacks(node: Node, resource: str) -> bool:
    """A card may be advertised under another name than was expected: as slices, as shares, or by its shell."""
    offered = devices_in(node.allocatable)
    if is_fpga(resource):
        return not any(map(is_fpga, offered))
    if is_a_plugins(resource):
        return not any(name.partition("/")[0] == resource.partition("/")[0] for name in offered)
    return resource not in offered
