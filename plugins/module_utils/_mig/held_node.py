"""A node that we may be holding: reading it, and patching it together with its journal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._base.errors import Conflict
from .._base.mig_cards import Card
from .._base.polling import poll
from .._kube.client import Client
from .journal import JOURNAL, Journal, as_annotation
from .nodes import MigNode
from .survey import read_node

POLL_SECONDS = 0.2
_API_SECONDS = 60

Patch = dict[str, Any]


class HeldNode:
    def __init__(self, client: Client, name: str, entries: Mapping[str, Any], own_cards: Sequence[Card]) -> None:
        self.name = name
        self._client, self._known_entries, self._own_cards = client, entries, own_cards

    def release(self) -> None:
        """Put the cordon back. The journal stays if the cards may have changed, so that the plan can be tried again."""
        self._patch(lambda node: released(node, keep=bool(node.journal and node.journal.phase)))

    def _read(self) -> MigNode:
        return read_node(self._client, self.name, self._known_entries, self._own_cards)

    def _patch(self, make: Callable[[MigNode], Patch]) -> None:
        """Only onto the Node that `make` saw."""

        def attempt() -> bool:
            node = self._read()
            if not (patch := make(node)):
                return True
            patch["metadata"]["resourceVersion"] = node.revision
            try:
                self._client.merge_patch(f"/api/v1/nodes/{self.name}", patch)
            except Conflict:
                return False
            return True

        if not poll(attempt, bool, _API_SECONDS, POLL_SECONDS):
            raise Conflict(f"Others kept changing the node {self.name}. Run again.")


def noting(journal: Journal | None, annotations: Patch | None = None, labels: Patch | None = None) -> Patch:
    return {
        "metadata": {"annotations": {JOURNAL: as_annotation(journal), **(annotations or {})}, "labels": labels or {}}
    }


def released(node: MigNode, *, keep: bool, annotations: Patch | None = None, labels: Patch | None = None) -> Patch:
    journal = node.journal
    if not (journal or annotations):
        return {}
    patch = noting(replace(journal, was_cordoned=None) if journal and keep else None, annotations, labels)
    return {**patch, "spec": {"unschedulable": None}} if journal and journal.was_cordoned is False else patch
