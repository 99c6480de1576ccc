"""What each project was granted over a period, from the ledger as it is and the audit trail's way back from there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from ..._base.dig import dig
from ..._capacity.amounts import BASIC
from ..._capacity.records import LEDGER
from ..._store.audit import RESTORED, Event, read_trail
from ..._store.store import Store
from .series import Holder, Moves

_PROJECT = "project "


def events_since(store: Store, since: datetime) -> list[Event]:
    """Those that change a grant, of all clusters."""

    def choose(event: Event) -> Event | None:
        return event if event["kind"] == LEDGER.name or event["action"] == RESTORED else None

    return read_trail(store.backend, choose, since, None)


def granted_seconds(
    store: Store, cluster: str, events: Iterable[Event], since: float, until: float
) -> dict[Holder, float]:
    """Times devices. `events` are the oldest first, and reach back to `since`."""
    record = store.get(LEDGER, cluster)
    current = _projects(LEDGER.summary(record.body) if record else None)
    ends: dict[str, float] = {}
    seconds: dict[Holder, float] = defaultdict(float)

    def close(project: str, start: float, quota: Mapping[str, Any] | None) -> None:
        """It had that quota from then to the next change."""
        length = min(ends.get(project, until), until) - max(start, since)
        ends[project] = start
        for name, count in quota["amounts"].items() if quota and length > 0 else ():
            if quota and count and _is_flavor(name):
                seconds[Holder(quota["tenant"], project, name)] += count * length

    restores: list[float] = []
    for event in reversed(list(events)):
        time = datetime.fromisoformat(event["time"]).timestamp()
        if event["action"] == RESTORED:
            restores.append(time)
        elif event["name"] == cluster:
            before, after = _projects(event["before"]), _projects(event["after"])
            for project in before.keys() | after.keys():
                # A restore takes a change back with no event of the ledger's.
                if restores and restores[-1] < ends.get(project, float("inf")):
                    close(project, restores[-1], current.get(project))
                close(project, time, after.get(project))
                current[project] = before.get(project)
    for project, quota in current.items():
        close(project, since, quota)
    return seconds


def former_tenants(cluster: str, events: Iterable[Event]) -> Moves:
    """Of the projects that have moved to another tenant, or were removed."""
    moves = defaultdict(list)
    for event in (each for each in events if each["action"] != RESTORED and each["name"] == cluster):
        after = _projects(event["after"])
        for project, quota in _projects(event["before"]).items():
            if quota and quota["tenant"] != dig(after, project, "tenant"):
                moves[project].append((datetime.fromisoformat(event["time"]).timestamp(), quota["tenant"]))
    return moves


def _projects(summary: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key.removeprefix(_PROJECT): each for key, each in (summary or {}).items() if key.startswith(_PROJECT)}


def _is_flavor(name: str) -> bool:
    """The trail has the names alone. An extended resource's starts with a domain, which is in lower case."""
    domain, slash, _ = name.partition("/")
    return name not in BASIC and not (slash and domain == domain.lower())
