"""Reading a cluster, and keeping the result. A failed reading changes the status and nothing else."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, cast

from .._base.errors import Conflict, FleetError, Unreachable
from .._base.names import some_of
from .._hardware.model import DiscoveredNode
from .._hardware.troubles import troubles
from .._kube.client import Client, Untrusted, is_forbidden
from .._kube.direct import NOTHING_LISTENS
from .._kube.objects import Difference
from .._store.backends.contract import Content
from .._store.store import Kind, Store
from .._store.wrapper import retrying
from .access.permissions import may_renew
from .identity import Identity, claim, mark, read_identity
from .records import CLUSTER, NODES, STATUS, NodeList, write_dependant
from .survey import survey

CONNECTED, DISCONNECTED, ERROR, UNKNOWN = "Connected", "Disconnected", "Error", "Unknown"
LIST_SECONDS = 300
# The ledger is a layer above. Only the flavors in its pool are read here.
_LEDGER = Kind("ledger")


@dataclass(frozen=True)
class Reading:
    identity: Identity
    facts: dict[str, Any]
    nodes: NodeList


def read_cluster(client: Client, timeout: float, token: str | None = None) -> Reading:
    """`token` is the client's own, to learn whether it may renew itself. An empty one stands for another login."""
    nodes, deadline = NodeList(), time.monotonic() + timeout

    def keep(node: DiscoveredNode) -> None:
        if time.monotonic() > deadline:
            raise Unreachable(f"{client.url} did not list its nodes within {timeout:g} s. Raise timeout.")
        nodes.add(node)

    identity, facts = read_identity(client), survey(client, keep)
    return Reading(identity, facts | ({} if token is None else {"renewable": may_renew(client, token)}), nodes)


def status_for(error: FleetError) -> str:
    return DISCONNECTED if error.code == Unreachable.code else ERROR


def save_reading(store: Store, name: str, reading: Reading) -> None:
    """Raises Conflict if it is a reading of another cluster than the one of that name."""
    uid = reading.identity.uid

    def note_uid() -> None:
        record = store.get(CLUSTER, name)
        if record and record.body.get("uid", uid) != uid:
            raise Conflict(
                f"{record.body['api_url']} now leads to another cluster than the one that was registered. "
                "If it was rebuilt, run onboard, or the module cluster with replace: true."
            )
        if record:
            store.write(CLUSTER, name, record, {**record.body, "uid": uid})

    retrying(note_uid)
    claim(store, name, uid)
    facts, nodes = dict(reading.facts), reading.nodes.nodes
    store.warnings += [f"{name}: {warning}" for warning in facts.pop("warnings")]
    if ledger := store.get(_LEDGER, name):
        reading.nodes.keep_pooled_flavors(ledger.body["pool"])
    _save(store, NODES, name, reading.nodes.body(name), merge=False)
    counts = totals(cast("list[DiscoveredNode]", nodes))
    status = {"status": CONNECTED, "message": "", "last_discovered": _now(), "last_tried": _now()}
    _save(store, STATUS, name, {**facts, **counts, **status, "granted_from": reading.identity.granted_from})


def totals(nodes: Sequence[DiscoveredNode]) -> Content:
    """`node_troubles` names the first few nodes of each kind."""
    troubled = defaultdict(list)
    for node in nodes:
        for kind in troubles(node):
            troubled[kind].append(node["name"])
    return {
        "nodes": len(nodes),
        "nodes_ready": sum(node["ready"] for node in nodes),
        "node_troubles": {kind: some_of(names) for kind, names in troubled.items()},
        "gpu_nodes": sum(node["gpu_node"] for node in nodes),
        "gpu_cards": sum(node["gpu_cards"] or 0 for node in nodes),
        "gpu_nodes_with_unknown_cards": sum(node["gpu_cards"] is None for node in nodes),
        "schedulable_devices": sum(node["schedulable_devices"] or 0 for node in nodes),
        "fpgas": sum(node["fpgas"] or 0 for node in nodes),
    }


def take_over(store: Store, name: str, client: Client, found: Identity) -> list[Difference]:
    """Mark the cluster, and let the audit trail show whose it was."""
    differences = mark(store, client, found, dry=store.check_mode)
    for granted_from in (
        (found.granted_from, store.head().body["id"]) if differences and store.get(STATUS, name) else ()
    ):
        _save(store, STATUS, name, {"granted_from": granted_from})
    return differences


def forget_renewable(store: Store, name: str) -> None:
    """For a new login, with which the cluster could not be read."""
    if store.get(STATUS, name):
        _save(store, STATUS, name, {"renewable": None})


def advice_on(error: FleetError) -> str:
    if error.details.get("http_status") == 401:
        return "The token is wrong or has expired: give cluster a new one."
    if is_forbidden(error):
        return "The login needs the purpose discovery."
    if isinstance(error, Untrusted):
        return "Check api_url and ca_cert."
    if NOTHING_LISTENS in str(error):
        return "SSH works, but nothing listens there. See that the API server runs: on K3s, k3s.service."
    return "Check api_url, and the way there." if isinstance(error, Unreachable) else ""


def save_failure(store: Store, name: str, error: FleetError) -> None:
    message = f"{str(error).rstrip('.')}. {advice_on(error)}".strip()
    _save(store, STATUS, name, {"status": status_for(error), "message": message, "last_tried": _now()})


def _save(store: Store, kind: Kind, name: str, fields: Content, *, merge: bool = True) -> None:
    def attempt() -> None:
        old = store.get(kind, name)
        write_dependant(store, kind, name, old, {**(old.body if old and merge else {}), "cluster": name, **fields})

    retrying(attempt)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
