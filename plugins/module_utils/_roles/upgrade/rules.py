"""The rules that the role upgrade calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import summary

RULES: dict[str, Callable[..., Any]] = {"upgrade_summary": summary.summarise}
