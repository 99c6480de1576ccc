"""The rules that the role restore calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import plan, steps, summary

RULES: dict[str, Callable[..., Any]] = {
    "restore_confirmed": plan.confirmed_cluster,
    "restore_plan": plan.propose,
    "restore_not_back": steps.not_back,
    "restore_summary": summary.summarise,
}
