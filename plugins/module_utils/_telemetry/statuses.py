"""How much of a view could be read. Users branch on these values."""

from __future__ import annotations

OK = "ok"
PARTIAL = "partial"
NO_EXPORTER = "no_exporter"
NO_METRICS_API = "no_metrics_api"
NO_PERMISSION = "no_permission"
NO_ANSWER = "no_answer"
NOT_MEASURABLE = "not_measurable"
# cluster_access takes away the purposes that its list leaves out.
ADD_PURPOSE = (
    "Add that to the purposes that it has: in cluster_access, or in onboard_purposes for an onboarded cluster."
)


def lacking(right: str, purpose: str) -> str:
    return f"The login may not {right}. It needs the purpose {purpose}. {ADD_PURPOSE}"
