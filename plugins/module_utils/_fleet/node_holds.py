"""node_hold: a person takes nodes out of service, or gives them back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypedDict

from .._base.errors import InvalidInput, NodeBusy, NotFound
from .._base.names import shown, suggestion
from .._kube import drains, eviction, holds, operands
from .._kube.client import Client
from .._kube.holds import BY_HAND, Json, Patch
from .._kube.losses import Drain
from .._kube.node_metadata import read_nodes

_NO_REASON = "no reason given"


class HeldNode(TypedDict):
    name: str
    cordoned: bool
    holder: str | None
    reason: str | None
    since: str | None
    evicted: list[str]


@dataclass(frozen=True)
class Request:
    """`holder` is whose hold may be lifted or taken over, if not a person's. No drain if `drain_seconds` is None."""

    names: Sequence[str]
    held: bool
    reason: str | None = None
    holder: str | None = None
    drain_seconds: float | None = None
    force: bool = False


@dataclass
class Result:
    nodes: list[HeldNode] = field(default_factory=list)
    changed: bool = False
    diff: list[tuple[str, str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def converge(client: Client, request: Request, *, dry: bool) -> Result:
    """All that can be refused is refused before the first node is touched."""
    before = _named(client, request)
    patch = partial(_holding if request.held else _lifting, request)
    patches = {name: patch(node) for name, node in before.items()}
    emptied = list(before) if request.held and request.drain_seconds is not None else []
    for name in before:
        holds.check_right(client, name)
    _refuse_losses(client, emptied, request)
    if dry:
        after = {name: holds.merged(node, patches[name]) for name, node in before.items()}
        evicted = {name: [str(pod) for pod in eviction.residents(client, name) if pod.is_evictable] for name in emptied}
    else:
        new = [name for name, node in before.items() if request.held and not holds.hold_of(node)]
        with holds.released_on_failure(client, BY_HAND, *new):
            for name in before:
                holds.swap(client, name, patch)
            evicted = _drain(client, emptied, request)
        after = {name: client.get(f"/api/v1/nodes/{name}") for name in before}
    views = {name: _view(node, evicted.get(name, [])) for name, node in after.items()}
    changed = [name for name in before if patches[name] or evicted.get(name)]
    return Result(
        list(views.values()),
        bool(changed),
        [(f"node {name}", _text(_view(before[name], [])), _text(views[name])) for name in changed],
        [_still_cordoned(view) for view in views.values() if view["cordoned"] and not request.held],
    )


def _named(client: Client, request: Request) -> dict[str, Json]:
    names, nodes = dict.fromkeys(" ".join(request.names).lower().split()), read_nodes(client)
    if not names:
        raise InvalidInput("nodes is empty. Name at least one.")
    if unknown := [name for name in names if name not in nodes]:
        raise NotFound(f"The cluster has no node {shown(unknown[0])}. {suggestion(unknown[0], nodes)}")
    return {name: nodes[name] for name in names}


def _holding(request: Request, node: Json) -> Patch:
    hold = _allowed_hold(request, node)
    reason = request.reason or (hold.reason if hold else _NO_REASON)
    if not hold:
        return holds.taking(node, BY_HAND, reason)
    patch = holds.restating(node, BY_HAND, reason)
    is_anothers = hold.holder == BY_HAND != request.holder and hold.reason != _NO_REASON
    if is_anothers and (holds.hold_of(holds.merged(node, patch)) or hold).reason != hold.reason:
        # Else the second person's `absent` would give back a node that the first still needs.
        raise NodeBusy(
            f"{node['metadata']['name']} is held by {hold}. Ask whoever set that. To keep their reason, leave reason "
            f"out. To replace it, set holder to {BY_HAND}.",
            held_by=BY_HAND,
        )
    return holds.merged(patch, _tidying(node))


def _lifting(request: Request, node: Json) -> Patch:
    hold = _allowed_hold(request, node)
    if hold and request.holder not in (None, hold.holder):
        raise NodeBusy(
            f"{node['metadata']['name']} is held by {hold}, and not by {shown(request.holder or '')}. "
            "To lift that, leave holder out.",
            held_by=hold.holder,
        )
    return holds.merged(holds.releasing(node, hold.holder) if hold else {}, _tidying(node))


def _tidying(node: Json) -> Patch:
    """After a killed run. The node offers no GPU while NVIDIA's pods are paused."""
    has_notes = holds.TURN in (node["metadata"].get("annotations") or {})
    return holds.merged(operands.resuming(node), {"metadata": {"annotations": {holds.TURN: None}}} if has_notes else {})


def _allowed_hold(request: Request, node: Json) -> holds.Hold | None:
    hold = holds.hold_of(node)
    if hold and hold.holder not in (BY_HAND, request.holder):
        deed = "take the node over" if request.held else "lift its hold"
        raise NodeBusy(
            f"{node['metadata']['name']} is held by {hold}. Let that finish, or run it again if it was stopped. "
            f"To {deed} all the same, set holder to {hold.holder}.",
            held_by=hold.holder,
        )
    return hold


def _refuse_losses(client: Client, names: Sequence[str], request: Request) -> None:
    if names and not request.force:
        found = drains.read_losses(client, dict.fromkeys(names, Drain()))
        drains.refuse_losses(found, "Move them yourself, or set force")


def _drain(client: Client, names: Sequence[str], request: Request) -> dict[str, list[str]]:
    """All are cordoned by now, so no pod moves from one of them to the next."""
    if names:
        drains.await_bindings()
    _refuse_losses(client, names, request)
    return {name: drains.drain_while_ready(client, name, request.drain_seconds or 0) for name in names}


def _view(node: Json, evicted: list[str]) -> HeldNode:
    # In check mode the patch's nulls are still there.
    annotations = {key: value for key, value in (node["metadata"].get("annotations") or {}).items() if value}
    hold = holds.hold_of({"metadata": {"annotations": annotations}})
    return {
        "name": node["metadata"]["name"],
        "cordoned": bool(node["spec"].get("unschedulable")),
        "holder": hold.holder if hold else None,
        "reason": hold.reason if hold else None,
        "since": hold.since if hold else None,
        "evicted": evicted,
    }


def _text(view: HeldNode) -> str:
    held = f"held by {view['holder']}: {view['reason']}" if view["holder"] else "not held"
    lines = [held, "cordoned" if view["cordoned"] else "schedulable", *(f"evicts {pod}" for pod in view["evicted"])]
    return "".join(f"{line}\n" for line in lines)


def _still_cordoned(view: HeldNode) -> str:
    if view["holder"]:
        return f"{view['name']} stays cordoned, and is now held by {view['holder']}: {view['reason']}."
    return f"{view['name']} stays cordoned, since no hold made that cordon. `kubectl uncordon {view['name']}` lifts it."
