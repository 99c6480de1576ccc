"""A node's last outcome of `verify`. It is kept on the Node, so that whoever reads Nodes has it too."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from .._base.dig import dig, text_at
from .._base.errors import NotFound
from .client import Client

ANNOTATION = "accelfleet.io/verified"
# A label, so that discovery keeps it and pods can keep off such a node.
POLICY_LABEL, UNENFORCED = "accelfleet.io/network-policy", "unenforced"

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Verified:
    """`version` is the kubelet's at that `time`. The rest are names of checks."""

    time: str
    version: str | None
    failed: Sequence[str]
    warned: Sequence[str]
    untried: Sequence[str]


def last_outcome(node: Json) -> Verified | None:
    """None if the node was never tried, or has been changed since."""
    try:
        said = json.loads(dig(node, "metadata", "annotations", ANNOTATION))
        found = Verified(said["time"], said["version"], [*said["failed"]], [*said["warned"]], [*said["untried"]])
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return found if found.version == _version(node) else None


def is_due(node: Json) -> bool:
    """What could not be tried asks for no new try."""
    outcome = last_outcome(node)
    return not outcome or bool(outcome.failed)


def record(
    client: Client, node: Json, failed: list[str], warned: list[str], untried: list[str], enforces: bool | None
) -> None:
    """`enforces` is whether a NetworkPolicy took effect there. With None, what was found before stands."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    text = json.dumps(asdict(Verified(now, _version(node), failed, warned, untried)), separators=(",", ":"))
    labels = {} if enforces is None else {POLICY_LABEL: None if enforces else UNENFORCED}
    _patch(client, node["metadata"]["name"], {"annotations": {ANNOTATION: text}, "labels": labels})


def forget(client: Client, names: Iterable[str]) -> None:
    """For nodes that were changed. They are then due, also in the next run if this one is killed."""
    for name in names:
        _patch(client, name, {"annotations": {ANNOTATION: None}})


def _version(node: Json) -> str | None:
    return text_at(node, "status", "nodeInfo", "kubeletVersion")


def _patch(client: Client, name: str, metadata: Json) -> None:
    with suppress(NotFound):
        client.merge_patch(f"/api/v1/nodes/{name}", {"metadata": metadata})
