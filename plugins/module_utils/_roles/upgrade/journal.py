"""What an upgrade notes in the cluster, so that any later run can finish it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._base.dig import dig
from ..._base.plain import plain
from ..._k3s.skew import parse
from ..._kube.holds import journal_fields

# On a Node it holds a Journal, and on the namespace kube-system a Roll.
ANNOTATION = "accelfleet.io/upgrade"
_UNREADABLE = (TypeError, ValueError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Journal:
    """A node as it was found. It rides in the patch that holds the node, and in the one that lets it go."""

    before: str
    accelerators: dict[str, int]


@dataclass(frozen=True)
class Roll:
    """An upgrade that has begun. `snapshot` is the path, on its controller, of the one from before it."""

    target: str
    snapshot: str | None = None


def noting(note: Journal | Roll | None) -> dict[str, Any]:
    return {"annotations": {ANNOTATION: json.dumps(plain(note), separators=(",", ":")) if note else None}}


def journal_of(node: Mapping[str, Any]) -> Journal | None:
    try:
        journal = Journal(**journal_fields(dig(node, "metadata", "annotations", ANNOTATION)))
        has_counts = all(isinstance(count, int) for count in journal.accelerators.values())
        return journal if has_counts and parse(journal.before) else None
    except _UNREADABLE:
        return None


def roll_of(namespace: Mapping[str, Any]) -> Roll | None:
    try:
        roll = Roll(**json.loads(dig(namespace, "metadata", "annotations", ANNOTATION)))
        return roll if parse(roll.target) and isinstance(roll.snapshot, str | None) else None
    except _UNREADABLE:
        return None
