"""What the store keeps of a cluster's internet access, and how that compares with what was declared."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TypedDict

from ..._clusters.records import settings_of, write_dependant
from ..._store.backends.contract import Content
from ..._store.store import Kind, Record, Store
from ..._store.wrapper import retrying
from .probe import NO_ROUTE_OUT, NOT_STARTED, REACHED, Probe, Result

AIR_GAPPED, CONNECTED, NEVER_CHECKED = "air_gapped", "connected", "never_checked"


class InternetView(TypedDict):
    cluster: str
    declared: str
    measured: str
    checked_at: str | None
    url: str | None
    proxy: str | None
    namespace: str | None
    node: str | None
    saw: str | None
    not_started: dict[str, str] | None
    disagreement: str | None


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
        write_dependant(store, INTERNET, cluster, old, {**(old.body if old else {}), "cluster": cluster, **fields})

    retrying(attempt)


def internet_view(store: Store, cluster: Record) -> InternetView:
    """From the store alone."""
    found = record.body if (record := store.get(INTERNET, cluster.name)) else {}
    view: InternetView = {
        "cluster": cluster.name,
        "declared": AIR_GAPPED if settings_of(cluster).get("air_gapped") else CONNECTED,
        "measured": found.get("measured", NEVER_CHECKED),
        "checked_at": found.get("checked_at"),
        "url": found.get("url"),
        "proxy": found.get("proxy"),
        "namespace": found.get("namespace"),
        "node": found.get("node"),
        "saw": found.get("saw"),
        "not_started": found.get("not_started"),
        "disagreement": None,
    }
    return {**view, "disagreement": disagreement(view["declared"], view)}


def disagreement(declared: str, found: InternetView) -> str | None:
    target = f"{found['url']} through {found['proxy']}" if found["proxy"] else found["url"]
    if (declared, found["measured"]) == (CONNECTED, NO_ROUTE_OUT):
        return (
            f"{found['cluster']} is declared connected, but a pod did not reach {target}. Workloads that download "
            "models or data will fail, often only after a timeout. Open the way, or set air_gapped on the cluster."
        )
    if (declared, found["measured"]) == (AIR_GAPPED, REACHED):
        return (
            f"{found['cluster']} is declared air-gapped, but a pod reached {target}. It has a route out that the "
            "declaration does not account for. Close that, or set air_gapped: false on the cluster."
        )
    return None
