"""The audit trail by tenant and project. A ledger's event may concern many, each in fields of its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._store.audit import Event
from .._store.backends.contract import Content
from .records import LEDGER

Holder = tuple[str | None, str | None]


def holders_in(event: Event) -> Iterator[Holder]:
    """Each tenant, with a project of its own or None."""
    for side in (event["before"], event["after"]) if event["kind"] == LEDGER.name else ():
        yield from (_holder(field, value) for field, value in (side or {}).items())


def narrowed(event: Event, tenant: str | None, project: str | None) -> Event | None:
    """With only the fields of that tenant or project, so that it can be shown to them. None if it has none."""
    if event["kind"] != LEDGER.name:
        return None

    def theirs(side: Content | None) -> Content:
        holders = {field: _holder(field, value) for field, value in (side or {}).items()}
        return {
            field: (side or {})[field]
            for field, (its_tenant, its_project) in holders.items()
            if its_tenant and tenant in (None, its_tenant) and project in (None, its_project)
        }

    before, after = theirs(event["before"]), theirs(event["after"])
    if not (fields := dict.fromkeys(sorted(before | after))):
        return None
    return {**event, "before": event["before"] and fields | before, "after": event["after"] and fields | after}


def _holder(field: str, value: Any) -> Holder:
    subject, _, name = field.rpartition(" ")
    if value is None:
        return None, None
    if subject in ("tenant", "burst of"):
        return name, None
    return (value["tenant"], name) if subject.endswith("project") else (None, None)
