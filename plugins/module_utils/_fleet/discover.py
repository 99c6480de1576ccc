"""cluster_discovery: many clusters at once. Threads only talk to clusters; the store stays with the caller."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from datetime import UTC, datetime

from .._base.errors import FleetError, Refused
from .._clusters.access.accounts import request_token
from .._clusters.access.tokens import claims
from .._clusters.connect import REQUEST_SECONDS, Connector, connector_for
from .._clusters.discovery import Reading, read_cluster, save_failure, save_reading
from .._clusters.fields import Edit
from .._clusters.records import CLUSTER
from .._kube.client import Client
from .._store.store import Record, Store
from .registration import save_cluster

_THREADS = 32


@dataclass(frozen=True)
class _Visit:
    reading: Reading
    new_token: str | None = field(default=None, repr=False)
    warning: str | None = None


def discover(store: Store, records: Sequence[Record], timeout: float) -> dict[str, FleetError]:
    """Returns the failures. Each result is saved as it comes, so a cluster that does not answer holds up no other."""
    failures: dict[str, FleetError] = {}

    def note(name: str, error: FleetError) -> None:
        failures[name] = error
        save_failure(store, name, error)

    # Without the master key nothing can be said about any cluster.
    secrets = {record.name: store.secrets(record) for record in records}
    with ThreadPoolExecutor(_THREADS) as threads:
        visits: dict[Future[_Visit], Record] = {}
        for record in records:
            try:
                connect = connector_for(store, record.body, secrets[record.name], min(timeout, REQUEST_SECONDS))
            except FleetError as error:
                note(record.name, error)
                continue
            renew = False if store.check_mode else record.body.get("renew_token")
            visits[threads.submit(_visit, connect, timeout, secrets[record.name].get("token", ""), renew)] = record
        for future in as_completed(visits):
            record = visits.pop(future)
            try:
                _save(store, record, future.result())
            except FleetError as error:
                note(record.name, error)
    return failures


def _visit(connect: Connector, timeout: float, token: str, renew: bool | None) -> _Visit:
    """With `renew` unset, a token is renewed if it may be."""
    try:
        with connect() as client:
            reading = read_cluster(client, timeout, token)
            renew = reading.facts["renewable"] if renew is None else renew
            try:
                return _Visit(reading, _renewed(client, token) if renew else None)
            except FleetError as error:
                return _Visit(reading, warning=f"its token was not renewed. That needs the purpose renewal. {error}")
    except (OSError, KeyError, TypeError, AttributeError) as error:
        raise Refused(f"It could not be read ({error!r}). Check that api_url leads to a Kubernetes API.") from None


def _renewed(client: Client, token: str) -> str | None:
    """A token that has lived half its life gets a successor with as long a one."""
    old = claims(token)
    if not (old.account and old.issued and old.expires):
        return None
    life = old.expires - old.issued
    return request_token(client, old.account, int(life.total_seconds())) if _now() > old.issued + life / 2 else None


def _save(store: Store, record: Record, visit: _Visit) -> None:
    current = store.get(CLUSTER, record.name)
    if not current or current.body["api_url"] != record.body["api_url"]:
        return  # Removed or pointed elsewhere in the meantime.
    save_reading(store, record.name, visit.reading)
    if visit.new_token and store.secrets(current) == store.secrets(record):
        save_cluster(store, record.name, Edit({}, {"token": visit.new_token}))
    if visit.warning:
        store.warnings.append(f"{record.name}: {visit.warning}")


def _now() -> datetime:
    return datetime.now(UTC)
