"""A node that we may be holding: reading it, and patching it together with its journal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._base.errors import NotFound
from ..._base.polling import poll
from ..._hardware.mig.cards import Card
from ..._hardware.nodes import describe
from ..._kube import holds
from ..._kube.client import Client
from ..._kube.holds import Patch
from ..journal import JOURNAL, Journal, as_annotation
from ..nodes import MigNode, mig_node

POLL_SECONDS = 0.2
_API_SECONDS = 60


class HeldNode:
    def __init__(self, client: Client, name: str, entries: Mapping[str, Any], own_cards: Sequence[Card]) -> None:
        self.name = name
        self._client, self._known_entries, self._own_cards = client, entries, own_cards

    def release(self, *, give_up: bool = False) -> None:
        """Put the cordon back, but on a node that is unsettled only to `give_up`.

        The journal stays if the cards may have changed, so that the plan can be tried again.
        """

        def patch(raw: holds.Json) -> Patch:
            node = self._parsed(raw)
            if not node.is_held or (node.is_unsettled and not give_up):
                return {}
            kept = node.journal if node.journal and node.journal.phase else None
            return holds.merged(holds.releasing(raw, holds.MIG), noting(kept))

        self._swap(patch)

    def _settle(self, annotations: Patch | None = None, labels: Patch | None = None) -> None:
        """The node rests on a layout, so the hold and the journal go."""
        self._swap(lambda raw: holds.merged(holds.releasing(raw, holds.MIG), noting(None, annotations, labels)))

    def _read(self) -> MigNode:
        return self._parsed(self._client.get(f"/api/v1/nodes/{self.name}"))

    def _parsed(self, raw: holds.Json) -> MigNode:
        if node := mig_node(raw, describe(raw, self._known_entries.get), self._known_entries, self._own_cards):
            return node
        raise NotFound(f"The labels of {self.name} no longer show a MIG-capable GPU. Check its GPU feature discovery.")

    def _patch(self, make: Callable[[MigNode], Patch]) -> None:
        self._swap(lambda raw: make(self._parsed(raw)))

    def _swap(self, make: Callable[[holds.Json], Patch]) -> None:
        # The node that reboots may be the one that serves the API.
        poll(lambda: holds.swap(self._client, self.name, make), lambda _: True, _API_SECONDS, POLL_SECONDS)


def noting(journal: Journal | None, annotations: Patch | None = None, labels: Patch | None = None) -> Patch:
    return {
        "metadata": {"annotations": {JOURNAL: as_annotation(journal), **(annotations or {})}, "labels": labels or {}}
    }
