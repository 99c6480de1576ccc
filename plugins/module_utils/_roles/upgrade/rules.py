"""The rules that the role upgrade calls, with plain data in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._base.findings import Finding
from . import checks, settings, summary


def _installations(hosts: Sequence[Mapping[str, Any]], servers: Mapping[str, Any]) -> list[Finding]:
    return list(checks.installations([checks.Host(**host) for host in hosts], servers))


RULES: dict[str, Callable[..., Any]] = {
    "upgrade_request": settings.request,
    "upgrade_installations": _installations,
    "upgrade_sequel": summary.sequel,
    "upgrade_summary": summary.summarise,
}
