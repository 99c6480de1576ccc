"""What we note on a Node while we change it, and afterwards. Each note rides in the patch that it describes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

from .._base.plain import plain
from .._kube.holds import journal_fields
from .layouts import Layouts, from_texts

JOURNAL, APPLIED = "accelfleet.io/mig-change", "accelfleet.io/mig-applied"
APPLYING, RESTORING = "applying", "restoring"
_UNREADABLE = (KeyError, TypeError, ValueError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Journal:
    """It outlives a killed run, and a failure that left the cards neither as they were nor as planned."""

    plan: str
    product: str
    count: int
    # As the node was found. `before` is None if the layout of each card was not known.
    before: list[str] | None = None
    config: str | None = None
    state: str | None = None
    phase: str | None = None
    # The entry that we selected last.
    selected: str | None = None
    # Whether an earlier selection may have changed the cards.
    retried: bool = False
    # Whether a run has given up waiting for the manager.
    stalled: bool = False

    @property
    def layouts_before(self) -> Layouts | None:
        return None if self.before is None else from_texts(self.before)


@dataclass(frozen=True)
class Applied:
    plan: str
    cards: list[str]

    @property
    def layouts(self) -> Layouts:
        return from_texts(self.cards)


def as_annotation(note: Journal | Applied | None) -> str | None:
    return json.dumps(plain(note), separators=(",", ":")) if note else None


def journal_in(annotations: Mapping[str, str]) -> Journal | None:
    try:
        journal = Journal(**journal_fields(annotations[JOURNAL]))
        return journal if len(journal.layouts_before or range(journal.count)) == journal.count else None
    except _UNREADABLE:
        return None


def applied_in(annotations: Mapping[str, str]) -> Applied | None:
    try:
        applied = Applied(**json.loads(annotations[APPLIED]))
        return applied if applied.layouts else None
    except _UNREADABLE:
        return None
