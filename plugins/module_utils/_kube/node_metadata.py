"""Making nodes' labels and taints follow the inventory, without touching anyone else's."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._base.errors import Conflict
from .._base.polling import poll
from .client import Client
from .pods import condition

_ATTEMPTS = 5
_NOTE = "accelfleet.io/set-by-"


@dataclass(frozen=True)
class Wanted:
    """Taints are key=value:Effect. `default_labels` never replace what someone else has set."""

    labels: Mapping[str, str]
    taints: Sequence[str]
    default_labels: Mapping[str, str] = field(default_factory=dict)


def patch_for(node: Mapping[str, Any], wanted: Wanted, owner: str) -> dict[str, Any] | None:
    """A merge patch, or None if the node is right. An annotation remembers what `owner` set, and so may remove."""
    annotation = _NOTE + owner
    metadata = node["metadata"]
    noted = metadata.get("annotations", {}).get(annotation)
    owned = json.loads(noted or "{}")
    present = metadata.get("labels", {})
    others = present.keys() - owned.get("labels", [])
    own_labels = {key: value for key, value in wanted.default_labels.items() if key not in others} | {**wanted.labels}
    labels: dict[str, str | None] = {key: None for key in owned.get("labels", []) if key in present}
    labels = {key: value for key, value in {**labels, **own_labels}.items() if present.get(key) != value}

    ours = {_identity(taint): taint for taint in map(_parse_taint, wanted.taints)}
    old_taints = node["spec"].get("taints", [])
    taints = [taint for taint in old_taints if _identity(taint) not in {*ours, *owned.get("taints", [])}]
    taints += ours.values()

    record = {"labels": sorted(own_labels), "taints": sorted(ours)}
    note = json.dumps(record) if any(record.values()) else None
    if not labels and note == noted and _texts(taints) == _texts(old_taints):
        return None
    # Taints are replaced as one list, so the patch must fail if someone changed it meanwhile.
    return {
        "metadata": {
            "resourceVersion": metadata["resourceVersion"],
            "labels": labels,
            "annotations": {annotation: note},
        },
        "spec": {"taints": taints},
    }


def not_ready_reason(node: Mapping[str, Any] | None) -> str | None:
    if node is None:
        return "it has not registered with the cluster (if its Node was deleted, restart K3s on it)"
    ready = condition(node, "Ready")
    return None if ready.get("status") == "True" else f"it is not Ready: {ready.get('message', 'no status yet')}"


def _without_cni(nodes: Mapping[str, Any]) -> set[str]:
    """The nodes that lack only a CNI, while no node has one: nobody can have installed it yet."""
    conditions = {name: condition(node, "Ready") for name, node in nodes.items()}
    if any(ready.get("status") == "True" for ready in conditions.values()):
        return set()
    return {name for name, ready in conditions.items() if "NetworkPluginNotReady" in ready.get("message", "")}


def read_nodes(client: Client) -> dict[str, dict[str, Any]]:
    return {node["metadata"]["name"]: node for node in client.items("/api/v1/nodes")}


@dataclass(frozen=True)
class Converged:
    """`not_ready` has a reason for each node, and leaves out those in `without_cni`."""

    not_ready: dict[str, str]
    without_cni: list[str]
    owners: list[str]
    differences: list[tuple[str, str, str]]
    nodes: Mapping[str, Any]


def converge(
    client: Client, wanted: Mapping[str, Wanted], owner: str, timeout: int, check_mode: bool, own_cni: bool = False
) -> Converged:
    """Wait for the nodes to be Ready, or for as much as they can be before the user's CNI runs, and patch them."""

    def excused(nodes: Mapping[str, Any]) -> set[str]:
        return _without_cni(nodes) & wanted.keys() if own_cni else set()

    def not_ready(nodes: Mapping[str, Any]) -> dict[str, str]:
        names = sorted(wanted.keys() - excused(nodes))
        return {name: reason for name in names if (reason := not_ready_reason(nodes.get(name)))}

    nodes = poll(lambda: read_nodes(client), lambda nodes: not not_ready(nodes), 0 if check_mode else timeout)
    notes = {key for name in wanted.keys() & nodes.keys() for key in nodes[name]["metadata"].get("annotations", {})}
    owners = sorted(key.removeprefix(_NOTE) for key in notes if key.startswith(_NOTE))
    differences = patch_nodes(client, nodes, wanted, owner, check_mode)
    return Converged(not_ready(nodes), sorted(excused(nodes)), owners, differences, nodes)


def patch_nodes(
    client: Client, nodes: Mapping[str, Any], wanted: Mapping[str, Wanted], owner: str, check_mode: bool
) -> list[tuple[str, str, str]]:
    differences = []
    for name in sorted(wanted.keys() & nodes.keys()):
        if patch := patch_for(nodes[name], wanted[name], owner):
            differences.append(_difference(nodes[name], patch))
            if not check_mode:
                _apply(client, name, patch, wanted[name], owner)
    return differences


def _apply(client: Client, name: str, patch: dict[str, Any] | None, wanted: Wanted, owner: str) -> None:
    path = f"/api/v1/nodes/{name}"
    for _ in range(_ATTEMPTS):
        try:
            if patch:
                client.merge_patch(path, patch)
            return
        except Conflict:
            patch = patch_for(client.get(path), wanted, owner)
    raise Conflict(f"Node {name} kept changing while its labels were being set. Run again.")


def _difference(node: Mapping[str, Any], patch: Mapping[str, Any]) -> tuple[str, str, str]:
    def shown(labels: Mapping[str, str | None], taints: Sequence[Mapping[str, str]]) -> str:
        lines = [f"label {key}={value}" for key, value in sorted(labels.items()) if value is not None]
        return "".join(f"{line}\n" for line in lines + [f"taint {text}" for text in _texts(taints)])

    labels = node["metadata"].get("labels", {})
    before = shown(labels, node["spec"].get("taints", []))
    after = shown({**labels, **patch["metadata"]["labels"]}, patch["spec"]["taints"])
    return f"node/{node['metadata']['name']}", before, after


def _parse_taint(text: str) -> dict[str, str]:
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


def _identity(taint: Mapping[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _texts(taints: Sequence[Mapping[str, str]]) -> list[str]:
    return sorted(f"{taint['key']}={taint.get('value', '')}:{taint['effect']}" for taint in taints)
