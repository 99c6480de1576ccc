"""How onboard ends: a service account on the cluster, its token in the store, and the store's mark on the cluster."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._base.errors import Conflict, FleetError
from .._base.names import registered_name
from .._base.polling import poll
from .._capacity.records import stored_ledger
from .._clusters import identity
from .._clusters.access import accounts
from .._clusters.access.purposes import purposes_from
from .._clusters.connect import CONNECTION, connector_for
from .._clusters.discovery import LIST_SECONDS, Reading, read_cluster, take_over
from .._clusters.fields import Edit, read_edit
from .._clusters.records import CLUSTER
from .._kube.client import Client, is_forbidden
from .._kube.kubeconfig import merge
from .._kube.kubeconfig.client import client_for
from .._kube.objects import Difference
from .._resources.instance_types import note_models
from .._resources.records import ATTACHED
from .._resources.sync import PURPOSE, WAIT_SECONDS, is_due, sync_cluster
from .._store.store import Record, Store
from .._store.upkeep import set_up
from .account_tokens import TOKEN_SECONDS, grant_purposes
from .discover import discover
from .registration import edited, save_cluster

# Not the account of cluster_access, whose tokens others hold.
_ACCOUNT = accounts.Account(name="accelfleet-onboard")
# A new role binding reaches the API server's authorizer a moment after it is written.
_RIGHTS_SECONDS = 10


@dataclass
class Enrolment:
    name: str
    new_key_file: str | None = None
    differences: list[Difference] = field(default_factory=list)

    @property
    def diff(self) -> list[Difference]:
        """A new object takes one line. In full they have hundreds, which would bury the rest of a run's diff."""
        new = [it for it in self.differences if not it[1] and it[2].startswith("apiVersion:")]
        listed = [(f"new objects in {self.name}", "", "".join(f"{title}\n" for title, _, _ in new))] if new else []
        return listed + [it for it in self.differences if it not in new]


def enrol(store: Store, options: Mapping[str, Any]) -> Enrolment:
    purposes = purposes_from(["discovery", "renewal", *options["purposes"]])
    admin = client_for(Path(options["kubeconfig"]))
    enrolment = _register(store, admin, purposes, options)
    if record := store.get(CLUSTER, enrolment.name):
        note_models(store, record.name, options.get("devices", {}))
        try:
            if is_due(store, record):
                enrolment.differences += sync_cluster(store, record.name, admin, WAIT_SECONDS).differences
        except FleetError as error:
            store.warnings.append(f"The extended resources of {record.name} were not synced. {error}")
    return enrolment


def _register(store: Store, admin: Client, purposes: tuple[str, ...], options: Mapping[str, Any]) -> Enrolment:
    found = identity.read_identity(admin)
    enrolment = Enrolment(identity.name_of(store, found.uid) or registered_name(options["cluster"]))
    old = store.get(CLUSTER, enrolment.name)
    values = _connection(admin, options)
    rebuilt = bool(old and old.body.get("uid") != found.uid)
    if old and rebuilt:
        _refuse_a_namesake(store, old, values)
    if "keyring" not in store.head().body and set_up(store):
        enrolment.new_key_file = str(store.key.file)
    store.rehearsal().keyring()

    # A login that the user registered stays as it is.
    ours = not old or "onboarded_on" in old.body
    if old and old.body.get(ATTACHED):
        purposes = purposes_from([*purposes, PURPOSE])
    if ours:
        granted = grant_purposes(
            admin, _ACCOUNT, purposes, lambda: nullcontext(store), exclusive=False, dry=store.check_mode
        )
        enrolment.differences += granted.differences
        store.warnings += granted.warnings
        old = store.get(CLUSTER, enrolment.name) if granted.renewed else old
    if found.granted_from is None or options["take_over"]:
        enrolment.differences += take_over(store, enrolment.name, admin, found)
    if old and not rebuilt and (not ours or all(old.body.get(name) == values[name] for name in CONNECTION)):
        failure = discover(store, [old], LIST_SECONDS).get(old.name)
        if not (ours and failure and failure.details.get("http_status") == 401):
            store.warnings += [f"{old.name} was not discovered. {failure}"] if failure else []
            return enrolment
    if store.check_mode:
        enrolment.differences.append((f"cluster {enrolment.name}", "", "registered with a new token\n"))
    else:
        token = accounts.request_token(admin, _ACCOUNT, TOKEN_SECONDS)
        edit = Edit(values, {"token": token, "client_pem": None, "proxy": None})
        save_cluster(store, enrolment.name, edit, _first_reading(store, enrolment.name, old, edit), replace=True)
    return enrolment


def _connection(admin: Client, options: Mapping[str, Any]) -> dict[str, Any]:
    """The connection that this run used, without the temporary parts: its tunnel's port and its key files."""
    direct = admin.url == options.get("direct_url")
    ca_cert = merge.read_admin(Path(options["kubeconfig"])).ca
    values = read_edit({"api_url": admin.url if direct else options["local_url"], "ca_cert": ca_cert}).values
    ssh = {"ssh_route": options["route"]} if options.get("route") else {"ssh_command": options["ssh"] or None}
    own = {"onboarded_on": options["server"], "renew_token": True}
    return {**dict.fromkeys(CONNECTION), **values, **own, **({} if direct or not options["ssh"] else ssh)}


def _refuse_a_namesake(store: Store, old: Record, values: Mapping[str, Any]) -> None:
    """On the same server it is the same cluster rebuilt. Grants move to it only if it has the same connection, too."""
    ledger = stored_ledger(store, old.name)
    same_connection = all(old.body.get(name) == values[name] for name in CONNECTION if name != "ca_cert")
    same_server = old.body.get("onboarded_on") == values["onboarded_on"]
    if not same_server or ((ledger.pool or ledger.envelopes) and not same_connection):
        raise Conflict(
            f"The store has another cluster called {old.name}. Give this one another k3s_cluster, or remove that one."
        )


def _first_reading(store: Store, name: str, old: Record | None, edit: Edit) -> Reading:
    with connector_for(store, *edited(store, name, old, edit))() as client:

        def attempt() -> Reading | FleetError:
            try:
                return read_cluster(client, LIST_SECONDS, edit.secrets["token"])
            except FleetError as error:
                if not is_forbidden(error):
                    raise
                return error

        result = poll(attempt, lambda result: isinstance(result, Reading), _RIGHTS_SECONDS, 0.3)
    if isinstance(result, FleetError):
        raise result
    return result
