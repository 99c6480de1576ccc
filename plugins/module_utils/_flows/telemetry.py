"""What a cluster's GPUs, workloads and namespaces are doing now.

The `read_` functions take a client and plain data, so they can run on any thread. They say in `status` what the login
may not read, and raise FleetError only if the API itself fails.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any

from .._base.errors import FleetError, InvalidInput, Refused
from .._clusters.discovery import advice_on
from .._clusters.records import Node
from .._kube.client import Client
from .._store.store import Record, Store
from .._telemetry.exporters import ALL_SECONDS, ANSWER_SECONDS, ask_all, find_exporters
from .._telemetry.gpu_view import gpu_view
from .._telemetry.gpus import IDLE_BELOW_PERCENT
from .._telemetry.history import record_sample
from .._telemetry.live_use import read_live_use
from .._telemetry.namespace_usage import read_accounts, usage_row
from .._telemetry.pod_census import Census, take_census
from .._telemetry.statuses import NO_PERMISSION, OK, PARTIAL, is_forbidden, lacking
from .._telemetry.workloads import with_live_use
from .cluster_ways import Way, way_to

_CLUSTERS_AT_ONCE = 8
TIMEOUT_OPTION = {"timeout": {"type": "float", "default": ANSWER_SECONDS}}
IDLE_OPTIONS = {"idle": {"type": "bool"}, "idle_below": {"type": "float", "default": IDLE_BELOW_PERCENT}}

View = dict[str, Any]


def read_telemetry(
    client: Client, nodes: Sequence[Node], timeout: float = ANSWER_SECONDS, idle_below: float = IDLE_BELOW_PERCENT
) -> View:
    try:
        exporters = find_exporters(client)
    except FleetError as error:
        if not is_forbidden(error):
            raise
        return gpu_view(None, nodes, idle_below)
    return gpu_view(ask_all(client, exporters, timeout), nodes, idle_below)


def read_workloads(
    client: Client, nodes: Sequence[Node], timeout: float = ANSWER_SECONDS, idle_below: float = IDLE_BELOW_PERCENT
) -> View:
    census = take_census(client, nodes)
    return _workloads(census, _telemetry(client, census, nodes, timeout, idle_below))


def read_namespaces(client: Client) -> View:
    """System namespaces too: each row says whether it is one."""
    return _namespaces(client, take_census(client, ()))


def read_everything(
    client: Client, nodes: Sequence[Node], timeout: float = ANSWER_SECONDS, idle_below: float = IDLE_BELOW_PERCENT
) -> dict[str, View]:
    """The three views, from one list of the pods."""
    census = take_census(client, nodes)
    telemetry = _telemetry(client, census, nodes, timeout, idle_below)
    return {
        "telemetry": telemetry,
        "workloads": _workloads(census, telemetry),
        "namespaces": _namespaces(client, census),
    }


def visit(cluster: str, way: Way, read: Callable[[Client], View]) -> View:
    """Takes the way and reads, on any thread. A failure names the cluster, and what to check."""
    try:
        with way() as client:
            return read(client)
    except FleetError as error:
        message = f"{cluster} could not be read. {str(error).rstrip('.')}. {advice_on(error)}".strip()
        raise type(error)(message, status=error.code) from None
    except (OSError, KeyError, TypeError, AttributeError) as error:
        message = f"{cluster} could not be read ({error!r}). Check that api_url leads to a Kubernetes API."
        raise Refused(message, status=Refused.code) from None


def look_at(store: Store, record: Record, read: Callable[[Client], View]) -> View:
    return visit(record.name, way_to(store, record.body, store.secrets(record)), read)


def permitted(cluster: str, view: View) -> View:
    """For a view that has nothing to show without the right."""
    if view["status"] == NO_PERMISSION:
        raise Refused(f"{cluster} could not be read. {view['message']}", status=NO_PERMISSION)
    return view


def limits_from(options: Mapping[str, Any]) -> dict[str, Any]:
    limits = {name: options[name] for name in ("timeout", "idle_below") if name in options}
    if not 0 < limits.get("timeout", ANSWER_SECONDS) <= ALL_SECONDS:
        raise InvalidInput(f"timeout must be more than 0, and at most {ALL_SECONDS} seconds.")
    if not 0 < limits.get("idle_below", IDLE_BELOW_PERCENT) <= 100:
        raise InvalidInput("idle_below must be more than 0, and at most 100 percent.")
    return limits


def record_view(store: Store, cluster: str, telemetry: View) -> bool:
    """Where nothing was measured, the timeline has a gap."""
    if store.check_mode or not telemetry["gpus"]:
        return False
    record_sample(store, cluster, telemetry["time"], telemetry["summary"])
    return True


def record_all(store: Store, records: Sequence[Record], timeout: float = ANSWER_SECONDS) -> dict[str, View]:
    """By cluster, how it went. Threads only talk to clusters; the store stays with the caller."""

    def failed(error: FleetError) -> View:
        return {"status": error.code, "message": str(error), "recorded": False, "summary": None}

    results, visits = {}, {}
    secrets = {record.name: store.secrets(record) for record in records}
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as threads:
        for record in records:
            try:
                way = way_to(store, record.body, secrets[record.name])
            except FleetError as error:
                results[record.name] = failed(error)
                continue
            read = partial(read_telemetry, nodes=(), timeout=timeout)
            visits[threads.submit(visit, record.name, way, read)] = record.name
        for future in as_completed(visits):
            name = visits.pop(future)
            try:
                view = future.result()
            except FleetError as error:
                results[name] = failed(error)
                continue
            recorded = record_view(store, name, view)
            results[name] = {key: view[key] for key in ("status", "message", "summary")} | {"recorded": recorded}
    return dict(sorted(results.items()))


def _telemetry(client: Client, census: Census | None, nodes: Sequence[Node], timeout: float, idle_below: float) -> View:
    return gpu_view(ask_all(client, census.exporters, timeout) if census else None, nodes, idle_below)


def _workloads(census: Census | None, telemetry: View) -> View:
    return {
        "status": OK if census else NO_PERMISSION,
        "message": "" if census else telemetry["message"],
        "workloads": with_live_use(census.workloads if census else (), telemetry),
        "live_status": telemetry["status"],
        "live_message": telemetry["message"],
        "silent_exporters": telemetry["silent_exporters"],
    }


def _namespaces(client: Client, census: Census | None) -> View:
    status, message = OK, ""
    if not census:
        status = PARTIAL
        message = f"Requests are known only where a quota counts them. {lacking('list pods', 'telemetry')}"
    try:
        accounts = read_accounts(client)
    except FleetError as error:
        if not is_forbidden(error):
            raise
        accounts, status, message = {}, NO_PERMISSION, lacking("list namespaces, quotas and volume claims", "discovery")
    requests = census.requests if census else {}
    live = read_live_use(client, {name: counts["pods"] for name, counts in requests.items()})
    rows = [
        usage_row(name, accounts[name], requests.get(name, Counter()) if census else None, live)
        for name in sorted(accounts)
    ]
    return {
        "status": status,
        "message": message,
        "namespaces": rows,
        "live_status": live.status,
        "live_message": live.message,
    }
