"""Samples of many clusters at once. Threads only talk to clusters; the store stays with the caller."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from .._base.errors import FleetError
from .._capacity.records import stored_ledger
from .._clusters.connect import connector_for
from .._clusters.records import stored_nodes
from .._clusters.survey import current_nodes
from .._hardware.model import DiscoveredNode
from .._kube.client import Client
from .._store.store import Record, Store
from .collect import read_telemetry, visit
from .exporters import ANSWER_SECONDS
from .gpu_view import warnings_of
from .history import record_sample
from .hours.reading import Reading
from .hours.records import last_version, record_hours
from .model import Recording, Telemetry
from .statuses import NO_EXPORTER

_CLUSTERS_AT_ONCE = 8
_LOST = "GPU hours miss pods that were deleted since the last sample, so the bill is too low."


def record_view(store: Store, cluster: str, telemetry: Telemetry) -> bool:
    """Where nothing was measured, the timeline has a gap."""
    if store.check_mode or not telemetry["gpus"]:
        return False
    record_sample(
        store, cluster, telemetry["time"], {**telemetry["summary"], "partial": bool(telemetry["nodes_left_out"])}
    )
    return True


def record_all(store: Store, records: Sequence[Record], timeout: float = ANSWER_SECONDS) -> dict[str, Recording]:
    """By cluster, how it went."""
    results, visits = {}, {}
    secrets = {record.name: store.secrets(record) for record in records}
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as threads:
        for record in records:
            name = record.name
            try:
                connect = connector_for(store, record.body, secrets[name])
            except FleetError as error:
                results[name] = _failed(store, name, error)
                continue
            ledger = stored_ledger(store, name)
            counts = bool(ledger.pool or ledger.quotas) and not store.check_mode
            read = partial(_sample, stored_nodes(store, name), timeout, counts, last_version(store, name))
            visits[threads.submit(visit, name, connect, read)] = name
        for future in as_completed(visits):
            name = visits.pop(future)
            try:
                view, reading = future.result()
            except FleetError as error:
                results[name] = _failed(store, name, error)
            else:
                results[name] = _recorded(store, name, view, reading)
    return dict(sorted(results.items()))


def _sample(
    stored: Sequence[DiscoveredNode], timeout: float, counts_hours: bool, version: str | None, client: Client
) -> tuple[Telemetry, Reading | None]:
    nodes = current_nodes(client, stored)
    reading = Reading.begin(client, nodes) if counts_hours else None
    view = read_telemetry(client, nodes, timeout, note=reading.note if reading else None)
    if reading:
        reading.note_use(view["gpus"])
        reading.add_deleted(client, version)
    return view, reading


def _recorded(store: Store, name: str, view: Telemetry, reading: Reading | None) -> Recording:
    warnings = warnings_of(view) if view["status"] != NO_EXPORTER else []
    if reading:
        record_hours(store, name, reading, stored_ledger(store, name))
        warnings += [f"{_LOST} {reading.loss}"] if reading.loss else []
    store.warnings += [f"GPU telemetry of {name}: {each}" for each in warnings]
    return {
        "status": view["status"],
        "message": view["message"],
        "summary": view["summary"],
        "recorded": record_view(store, name, view),
        "hours_recorded": bool(reading),
        "hours_complete": not reading.loss if reading else None,
    }


def _failed(store: Store, name: str, error: FleetError) -> Recording:
    store.warnings.append(f"GPU telemetry of {name}: {error}")
    return {
        "status": error.code,
        "message": str(error),
        "recorded": False,
        "hours_recorded": False,
        "hours_complete": None,
        "summary": None,
    }
