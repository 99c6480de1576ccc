"""Putting the resources on a cluster's nodes. With nothing to change, it is one listing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from .._base.errors import Conflict, NotFound
from .._base.polling import poll
from .._kube.client import Client
from .._kube.objects import Difference
from .definitions import Definition, resources_for
from .instance_types import InstanceType
from .node_plan import MARK, NodePlan, counts, has_kubelet, plan_for

_NODES = "/api/v1/nodes"
_ATTEMPTS = 5
_FEW = 25

Node = Mapping[str, Any]


@dataclass(frozen=True)
class Synced:
    name: str
    type: InstanceType
    plan: NodePlan
    allocatable: Mapping[str, int]
    has_kubelet: bool

    @property
    def pending(self) -> list[str]:
        """What the scheduler does not see yet."""
        return sorted(name for name, count in self.plan.after.items() if self.allocatable.get(name) != count)


def sync_nodes(
    client: Client,
    definitions: Sequence[Definition],
    type_of: Callable[[Node], InstanceType],
    check: Callable[[Sequence[Synced]], None],
    *,
    dry: bool,
) -> list[Synced]:
    """`check` sees all the plans before any is carried out."""
    wanted, now = cache(lambda instance_type: resources_for(definitions, instance_type)), datetime.now(UTC)

    def planned(node: Node) -> Synced:
        found = type_of(node)
        plan = plan_for(node, wanted(found.name))
        return Synced(node["metadata"]["name"], found, plan, counts(node, "allocatable"), has_kubelet(node, now))

    nodes = [planned(node) for node in client.items(_NODES)]
    changing = [node for node in nodes if node.plan.patch]
    if changing:
        check(nodes)
    with ThreadPoolExecutor(client.connections) as threads:
        # The first goes alone, so that a missing right costs one request. It is all that a dry run sends.
        done = {node.name: _patched(client, node, planned, dry) for node in changing[:1]}
        rest = [] if dry else changing[1:]
        results = threads.map(lambda node: _patched(client, node, planned, dry), rest)
        done |= {node.name: result for node, result in zip(rest, results, strict=True)}
    return [synced for node in nodes if (synced := done.get(node.name, node))]


def await_allocatable(client: Client, nodes: Sequence[Synced], timeout: float) -> list[Synced]:
    """Only for what has just been written, so that a node which is stuck does not slow every later run."""
    latest = {node.name: node for node in nodes}
    waiting = {node.name for node in nodes if node.plan.patch and node.has_kubelet and node.pending}

    def look() -> set[str]:
        found = (client.find(f"{_NODES}/{name}") for name in waiting) if len(waiting) <= _FEW else client.items(_NODES)
        still = set()
        for node in filter(None, found):
            if (name := node["metadata"]["name"]) in waiting:
                latest[name] = replace(latest[name], allocatable=counts(node, "allocatable"))
                # A count that has been overwritten will never become allocatable.
                if latest[name].pending and latest[name].plan.after.items() <= counts(node, "capacity").items():
                    still.add(name)
        waiting.intersection_update(still)
        return waiting

    poll(look, lambda left: not left, timeout)
    return list(latest.values())


def difference(node: Synced) -> Difference:
    before, after = (
        "".join(f"{name}: {count}\n" for name, count in sorted(side.items()))
        for side in (node.plan.before, node.plan.after)
    )
    return f"node/{node.name}", before, after if after != before else f"{after}# {MARK} is brought up to date\n"


def _patched(client: Client, node: Synced, planned: Callable[[Node], Synced], dry: bool) -> Synced | None:
    """None if the node has gone."""
    path = f"{_NODES}/{node.name}"
    try:
        for _ in range(_ATTEMPTS):
            try:
                if node.plan.patch:
                    client.merge_patch(f"{path}/status", node.plan.patch, **({"dryRun": "All"} if dry else {}))
                return node
            except Conflict:
                node = planned(client.get(path))
    except NotFound:
        return None
    raise Conflict(f"Node {node.name} kept changing while its extended resources were being set. Run again.")
