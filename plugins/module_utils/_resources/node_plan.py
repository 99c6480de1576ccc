"""What must change on one Node so that it advertises what it should, and which names are not ours to touch."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from .._base.dig import dig, text_at
from .._kube.node_resources import amount
from .names import is_a_plugins, is_extended

# The counts that we last wrote, as JSON. It is on the Node, so that the two are written and lost together.
MARK = "accelfleet.io/extended-resources"
_READY = 'k:{"type":"Ready"}'
# A kubelet with no news reports every five minutes.
_SILENCE = timedelta(minutes=15)


@dataclass(frozen=True)
class NodePlan:
    """`before` is what the node has under our names. `left_alone` has others' counts of the names that we want."""

    before: Mapping[str, int]
    after: Mapping[str, int]
    left_alone: Mapping[str, int]
    patch: Mapping[str, Any] | None


def plan_for(node: Mapping[str, Any], wanted: Mapping[str, int]) -> NodePlan:
    capacity, marked = counts(node, "capacity"), _marked(node)
    # A name that is there at 0 without our mark is how the kubelet keeps the place of a plugin that is down.
    foreign = {name for name in capacity if name not in marked or _taken_by_a_plugin(node, name, marked[name])}
    before = {name: capacity[name] for name in marked if name in capacity and name not in foreign}
    after = {name: count for name, count in wanted.items() if name not in foreign}
    left_alone = {name: capacity[name] for name in sorted(foreign) if name in wanted or name in marked}
    if before == after == marked:
        return NodePlan(before, after, left_alone, None)
    gone = dict.fromkeys(marked.keys() - after.keys() - foreign)
    patch = {
        "metadata": {
            "resourceVersion": node["metadata"]["resourceVersion"],
            "annotations": {MARK: json.dumps(after, sort_keys=True) if after else None},
        },
        # Allocatable is the kubelet's to fill in, but a node that is down must not go on offering what has gone.
        "status": {"capacity": gone | {name: str(count) for name, count in after.items()}, "allocatable": gone},
    }
    return NodePlan(before, after, left_alone, patch)


def counts(node: Mapping[str, Any], part: str) -> dict[str, int]:
    return {name: amount(text) or 0 for name, text in (dig(node, "status", part) or {}).items() if "/" in name}


def has_kubelet(node: Mapping[str, Any], now: datetime) -> bool:
    ready = next((each for each in dig(node, "status", "conditions") or () if each.get("type") == "Ready"), None)
    heard = text_at(ready, "lastHeartbeatTime")
    return bool(heard and text_at(ready, "status") == "True" and now - datetime.fromisoformat(heard) < _SILENCE)


def _marked(node: Mapping[str, Any]) -> dict[str, int]:
    """Anyone can write an annotation, so it is believed only for names that we could have put there."""
    try:
        noted = json.loads(text_at(node, "metadata", "annotations", MARK) or "{}").items()
    except (ValueError, AttributeError, RecursionError):
        return {}
    return {name: count for name, count in noted if is_extended(name) and not is_a_plugins(name)}


def _taken_by_a_plugin(node: Mapping[str, Any], name: str, written: int) -> bool:
    """The kubelet writes a count only for a device plugin. It may write 0 when it restarts, which is drift."""
    if amount(node["status"]["capacity"][name]) in (0, written):
        return False
    return any(
        dig(entry, "fieldsV1", "f:status", "f:capacity", f"f:{name}") is not None and _is_the_kubelets(entry)
        for entry in dig(node, "metadata", "managedFields") or ()
    )


def _is_the_kubelets(entry: Mapping[str, Any]) -> bool:
    """Built into another program, as in K3s, it goes by that one's name. It is still who writes the heartbeat."""
    heartbeat = dig(entry, "fieldsV1", "f:status", "f:conditions", _READY, "f:lastHeartbeatTime")
    return entry.get("manager") == "kubelet" or heartbeat is not None
