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

# On a Node it holds a Journal, and on the namespace kube-system an Upgrade.
ANNOTATION = "accelfleet.io/upgrade"
_UNREADABLE = (TypeError, ValueError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Journal:
    """A node as it was found. It rides in the patch that holds the node, and in the one that lets it go."""

    before: str
    accelerators: dict[str, int]


@dataclass(frozen=True)
class Upgrade:
    """One that has begun. `snapshot` is the path, on its controller, of the one from before it."""

    target: str
    snapshot: str | None = None


def noting(note: Journal | Upgrade | None) -> dict[str, Any]:
    return {"annotations": {ANNOTATION: json.dumps(plain(note), separators=(",", ":")) if note else None}}


def journal_of(node: Mapping[str, Any]) -> Journal | None:
    try:
        journal = Journal(**journal_fields(dig(node, "metadata", "annotations", ANNOTATION)))
        has_counts = all(isinstance(count, int) for count in journal.accelerators.values())
        return journal if has_counts and parse(journal.before) else None
    except _UNREADABLE:
        return None


def upgrade_of(namespace: Mapping[str, Any]) -> Upgrade | None:
    try:
        begun = Upgrade(**json.loads(dig(namespace, "metadata", "annotations", ANNOTATION)))
        return begun if parse(begun.target) and isinstance(begun.snapshot, str | None) else None
    except _UNREADABLE:
        return None
