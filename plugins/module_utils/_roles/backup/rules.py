"""The rules that the role backup calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import certificates, steps, summary, unadopted

RULES: dict[str, Callable[..., Any]] = {
    "expiring_certificates": certificates.expiring,
    "backup_states": unadopted.states,
    "backup_steps": steps.plan,
    "backup_summary": summary.summarise,
}
