"""How much of a view could be read. Users branch on these values."""

from __future__ import annotations

from .._clusters.access.purposes import ADD_PURPOSE

OK = "ok"
PARTIAL = "partial"
NO_EXPORTER = "no_exporter"
NO_METRICS_API = "no_metrics_api"
NO_PERMISSION = "no_permission"
NO_ANSWER = "no_answer"
NOT_MEASURABLE = "not_measurable"


def lacking(right: str, purpose: str) -> str:
    return f"The login may not {right}. It needs the purpose {purpose}. {ADD_PURPOSE}"
