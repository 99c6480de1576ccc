"""An upgrade's work on the API. Each step is read off the cluster, so any run can finish another's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ..._base.errors import Conflict, FleetError, NotFound, Timeout, Unreachable
from ..._base.polling import poll
from ..._kube import drains, eviction, holds
from ..._kube.client import Client
from . import checks, plan
from .journal import Journal, Upgrade, noting, upgrade_of
from .nodes import Node, read_node, shortfall

_KUBE_SYSTEM = "/api/v1/namespaces/kube-system"
_API_SECONDS = 60
_POLL_SECONDS = 0.5

Result = TypeVar("Result")


def read_cluster(client: Client, hosts: Sequence[checks.Host], servers: Mapping[str, Any]) -> plan.Cluster:
    def attempt() -> plan.Cluster:
        pods = defaultdict(list)
        for pod in eviction.residents(client):
            pods[pod.node].append(pod)
        return plan.Cluster(hosts, servers, _nodes(client), pods, upgrade_of(client.get(_KUBE_SYSTEM)))

    def has_settled(cluster: plan.Cluster) -> bool:
        """After a run that was killed while a server was down, the other nodes need a moment to report again."""
        nodes = cluster.nodes
        was_cut_short = any(node.is_server and node.journal for node in nodes.values())
        own = (nodes[host.node] for host in hosts if host.node in nodes)
        return not (was_cut_short and any(node.fault and not node.journal for node in own))

    return _patiently(attempt, has_settled)


def begin(client: Client, begun: Upgrade, *, dry: bool) -> bool:
    if _patiently(lambda: upgrade_of(client.get(_KUBE_SYSTEM))) == begun:
        return False
    _note(client, begun, dry)
    return True


def end(client: Client, *, dry: bool) -> bool:
    """The note stays while any node, in this run or not, has yet to get there."""
    begun = upgrade_of(client.get(_KUBE_SYSTEM))
    if not begun or any(node.journal or node.version != begun.target for node in _nodes(client).values()):
        return False
    _note(client, None, dry)
    return True


def hold(client: Client, name: str, drain_seconds: float | None, may_evict: Collection[str], *, dry: bool) -> bool:
    """Hold the node, note how it was found, and drain it unless `drain_seconds` is None."""

    def held(raw: holds.Json) -> holds.Patch:
        node = read_node(raw)
        checks.refuse(checks.occupation(node, (), may_evict))
        if node.is_server:
            _refuse_a_second_server(client, name)
        journal = node.journal or Journal(str(node.version), dict(node.accelerators))
        taken = holds.taking(raw, holds.UPGRADE, f"K3s is being upgraded from {journal.before}")
        return holds.merged(taken, {"metadata": noting(journal)}) if taken else {}

    is_resumed = _patiently(lambda: _node(client, name)).journal
    changed = _patch(client, name, held, dry)
    if dry or drain_seconds is None:
        return changed
    try:
        drains.await_bindings()
        # Pods may have come since the plan, above all from the nodes that were drained before this one.
        checks.refuse(checks.occupation(_node(client, name), eviction.residents(client, name), may_evict))
        return bool(eviction.drain(client, name, drain_seconds)) or changed
    except FleetError:
        # An earlier run's node may have a binary on trial, which only its device can tell. So the role releases that.
        if not is_resumed:
            with suppress(FleetError):
                release(client, name, None, 0, dry=False)
        raise


def release(client: Client, name: str, version: str | None, seconds: float, *, dry: bool) -> bool:
    """Put the cordon back as it was found. With a `version`, only once the node is in service on it."""

    def as_found(raw: holds.Json) -> holds.Patch:
        released = holds.releasing(raw, holds.UPGRADE)
        return holds.merged(released, {"metadata": noting(None)}) if released else {}

    if version and not dry:
        await_service(client, name, version, seconds)
    return _patch(client, name, as_found, dry)


def await_service(client: Client, name: str, version: str, seconds: float) -> None:
    def lacking() -> str | None:
        return shortfall(_node(client, name), version)

    if fault := _patiently(lacking, lambda fault: not fault, seconds):
        raise Timeout(f"After {seconds:g} s {name} is not back in service: {fault.rstrip('.')}.")


def _refuse_a_second_server(client: Client, name: str) -> None:
    servers = map(read_node, client.items("/api/v1/nodes", labelSelector="node-role.kubernetes.io/etcd"))
    if held := [node.name for node in servers if node.journal and node.name != name]:
        raise Conflict(f"Another run is upgrading the server {held[0]}. Run again when that one has ended.")


def _note(client: Client, begun: Upgrade | None, dry: bool) -> None:
    if not dry:
        _patiently(lambda: client.merge_patch(_KUBE_SYSTEM, {"metadata": noting(begun)}))


def _nodes(client: Client) -> dict[str, Node]:
    return {node.name: node for node in map(read_node, client.items("/api/v1/nodes"))}


def _node(client: Client, name: str) -> Node:
    if not (node := client.find(f"/api/v1/nodes/{name}")):
        raise _gone(name)
    return read_node(node)


def _patch(client: Client, name: str, make: Callable[[holds.Json], holds.Patch], dry: bool) -> bool:
    def attempt() -> bool:
        try:
            return holds.swap(client, name, make, dry=dry)
        except NotFound:
            raise _gone(name) from None

    return _patiently(attempt)


def _gone(name: str) -> NotFound:
    return NotFound(f"The Node {name} is gone. Restart K3s on its device, and run again.")


def _patiently(
    act: Callable[[], Result], done: Callable[[Result], bool] = lambda _: True, seconds: float = _API_SECONDS
) -> Result:
    """The API may be the very server that restarts, which refuses even its admin until it has read the roles."""

    def attempt() -> Result:
        try:
            return act()
        except FleetError as error:
            if "http_status" in error.details:
                raise Unreachable(str(error)) from None
            raise

    return poll(attempt, done, seconds, _POLL_SECONDS)
