"""What a Grants file changes, in the file's own words: a diff and a line for each tenant and project. No I/O."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._base.names import some_of
from .._capacity.ledger import Ledger
from .._kube.objects import Difference
from .documents import Document, as_yaml
from .grants_file import envelope_options, pool_options, quota_options

# What a setting is where a file leaves it out.
_DEFAULTS = {"member_role": "edit", "isolate": True, "pod_security": "baseline", "borrow": 0, "enforced": True}


class Change(NamedTuple):
    line: str
    difference: Difference


def review(cluster: str, before: Ledger, after: Ledger) -> Iterator[Change]:
    had, has = _entries(before), _entries(after)
    for title in {**has, **had}:
        old, new = had.get(title), has.get(title)
        if old != new:
            verb = "added" if old is None else "removed" if new is None else "changed"
            line = "; ".join(_moves(old or {}, new or {}))
            sides = ("" if side is None else as_yaml([side]) for side in (old, new))
            yield Change(f"{title} is {verb}: {line}".rstrip(": "), (f"{cluster}: {title}", next(sides), next(sides)))


def _entries(ledger: Ledger) -> dict[str, Document]:
    entries = {"the pool": pool_options(ledger)}
    entries |= {f"tenant {tenant}": envelope_options(ledger, tenant) for tenant in sorted(ledger.envelopes)}
    for project, quota in sorted(ledger.quotas.items()):
        lax = {} if quota.enforced else {"enforced": False}
        entries[f"project {project}"] = {"tenant": quota.tenant, **quota_options(quota), **lax}
    return entries


def _moves(old: Document, new: Document, start: str = "") -> Iterator[str]:
    for name in {**new, **old}:
        was, now = old.get(name), new.get(name)
        if was == now:
            continue
        if isinstance(was or now, dict):
            yield from _moves(was or {}, now or {}, start if name in ("gpus", "resources") else f"{start}{name} ")
        elif isinstance(was or now, list):
            gained, lost = (sorted({*(one or ())} - {*(other or ())}) for one, other in ((now, was), (was, now)))
            yield f"{name} " + some_of([*(f"+{each}" for each in gained), *(f"-{each}" for each in lost)], 20, " ")
        else:
            yield f"{start}{name} {_said(name, was)} -> {_said(name, now)}"


def _said(name: str, value: Any) -> str:
    said = _DEFAULTS.get(name) if value is None else value
    return str(said).lower() if said is None or isinstance(said, bool) else str(said)
