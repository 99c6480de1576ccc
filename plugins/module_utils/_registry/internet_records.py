"""What the store keeps of a cluster's internet access, and how that compares with what was declared."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from .._clusters.records import CLUSTER
from .._store.backends.contract import Content
from .._store.store import Kind, Record, Store
from .._store.wrapper import retrying
from .internet_probe import NO_ROUTE_OUT, NOT_STARTED, REACHED, Probe, Result

AIR_GAPPED, CONNECTED, NEVER_CHECKED = "air_gapped", "connected", "never_checked"
_UNMEASURED = {
    "measured": NEVER_CHECKED,
    **dict.fromkeys(("checked_at", "url", "proxy", "namespace", "node", "saw", "not_started")),
}


def _summary(body: Content) -> Content | None:
    """No time and none of curl's words, so that the same finding again is no change."""
    return {name: body[name] for name in ("cluster", "measured", "url", "proxy")} if "measured" in body else None


INTERNET = Kind("internet-check", _summary)


def save_result(store: Store, cluster: str, probe: Probe, result: Result) -> None:
    """A probe that did not start is noted beside the last measurement."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    fields: Content = {"not_started": {"at": now, "reason": result.saw}}
    if result.outcome != NOT_STARTED:
        asked = {"url": probe.url, "proxy": probe.proxy, "namespace": probe.namespace, "node": result.node}
        fields = {"measured": result.outcome, "checked_at": now, **asked, "saw": result.saw, "not_started": None}

    def attempt() -> None:
        old = store.get(INTERNET, cluster)
        record = store.write(INTERNET, cluster, old, {**(old.body if old else {}), "cluster": cluster, **fields})
        if not store.hold(CLUSTER, cluster):
            store.remove(INTERNET, record)

    retrying(attempt)


def internet_view(store: Store, cluster: Record) -> dict[str, Any]:
    """From the store alone."""
    record = store.get(INTERNET, cluster.name)
    found = {**_UNMEASURED, **(record.body if record else {}), "cluster": cluster.name}
    declared = AIR_GAPPED if cluster.body.get("air_gapped") else CONNECTED
    return {**found, "declared": declared, "disagreement": disagreement(declared, found)}


def disagreement(declared: str, found: Content) -> str | None:
    way = f"{found['url']} through {found['proxy']}" if found["proxy"] else found["url"]
    if (declared, found["measured"]) == (CONNECTED, NO_ROUTE_OUT):
        return (
            f"{found['cluster']} is declared connected, but a pod did not reach {way}. Workloads that download "
            "models or data will fail, often only after a timeout. Open the way, or set air_gapped on the cluster."
        )
    if (declared, found["measured"]) == (AIR_GAPPED, REACHED):
        return (
            f"{found['cluster']} is declared air-gapped, but a pod reached {way}. It has a route out that the "
            "declaration does not account for. Close that, or set air_gapped: false on the cluster."
        )
    return None
