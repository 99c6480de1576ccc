"""Making the changes that a cluster's objects need."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress

from .._base.dig import dig
from .._base.errors import Conflict, FleetError, NotFound
from .._capacity.drift import Change
from .._kube.client import Client
from .._kube.objects import Manifest, path_of
from .._kube.tenancy import FENCE, OURS

# What the server lets nobody change.
_FIXED = (("roleRef",), ("value",), ("preemptionPolicy",), ("spec", "scopes"))
# Creating costs the server less than applying, but a later apply takes away only the fields that an apply has set.
_LOSE_NO_FIELD = ("NetworkPolicy", "RoleBinding")
# The fence learns a moment late that a namespace has become a project.
_PAUSES = (0.05, 0.2, 1, 3)


def rehearse(client: Client, changes: Iterable[Change], *, is_project: bool = True) -> None:
    """The server checks each request and stores nothing. It cannot check what goes into a project that is yet to be."""
    for change in changes:
        if is_project or change.subject["kind"] == "Namespace":
            _make(client, change, dryRun="All")


def make(client: Client, change: Change) -> bool:
    """False for a node that has gone since it was discovered."""
    for pause in _PAUSES:
        try:
            return _make(client, change)
        except FleetError as error:
            if FENCE not in str(error) and not isinstance(error, NotFound):
                raise
            time.sleep(pause)
    return _make(client, change)


def _make(client: Client, change: Change, **query: str) -> bool:
    wanted, found, path = change.wanted, change.found, path_of(change.subject)
    if wanted and found and wanted["kind"] == "Node":
        labels = dict.fromkeys(found["metadata"]["labels"]) | wanted["metadata"]["labels"]
        try:
            client.merge_patch(path, {"metadata": {"labels": labels}}, **query)
        except NotFound:
            return False
        return True
    if wanted and not found and (query or wanted["kind"] in _LOSE_NO_FIELD):
        with suppress(Conflict):
            client.create(path.rpartition("/")[0], wanted, fieldManager=OURS, **query)
            return True
    is_replaced = found and any(dig(found, *field) != dig(wanted, *field) for field in _FIXED)
    if not wanted or is_replaced:
        with suppress(NotFound):
            client.delete(path, **query)
    if wanted and not (is_replaced and query):
        rest = Change(wanted, client.apply(path, wanted, **query))
        # An apply leaves what others have added, such as a scope that empties a quota.
        if found and not query and rest.is_due():
            client.merge_patch(path, _undoing(*rest.sides()))
    return True


def _undoing(before: Manifest, after: Manifest) -> dict[str, object]:
    """A merge patch from one to the other."""
    return {
        key: _undoing(before[key], after.get(key, {})) if _is_merged(key, before, after) else after.get(key)
        for key in {*before, *after}
        if before.get(key) != after.get(key)
    }


def _is_merged(key: str, before: Manifest, after: Manifest) -> bool:
    """Labels and annotations are taken away one by one, as others have some too."""
    return isinstance(before.get(key), dict) and (key in after or key in ("labels", "annotations"))
