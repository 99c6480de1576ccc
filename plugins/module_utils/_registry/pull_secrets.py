"""Pull secrets on a cluster. They stay clear of `converge`, whose diff would show their data."""

from __future__ import annotations

import base64
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypedDict

from .._base.errors import Conflict, FleetError, NotFound
from .._kube.client import Client
from .._kube.objects import Difference, Manifest
from .address import Address
from .records import Account

SECRET_NAME = "accelfleet-registry"
UP_TO_DATE, OUTDATED, MISSING, UNWANTED = "up_to_date", "outdated", "missing", "unwanted"
NOT_OURS, NO_NAMESPACE = "not_ours", "no_namespace"
_LABEL, _WRITTEN = "accelfleet.io/pull-secret", "accelfleet.io/written"
_TYPE, _KEY = "kubernetes.io/dockerconfigjson", ".dockerconfigjson"
_TRIES = 5


class SecretStatus(TypedDict):
    """`state` is None where there is nothing to do or to tell."""

    state: str | None
    last_written: str | None


# By namespace.
FoundSecrets = dict[str, SecretStatus]


@dataclass(frozen=True)
class Wanted:
    """What the secret holds, and where it belongs. By default nowhere."""

    namespaces: frozenset[str] = frozenset()
    address: Address | None = None
    account: Account | None = None

    @property
    def data(self) -> str:
        auths = {}
        if self.address and self.account:
            entry = {"username": self.account.username, "password": self.account.password, "auth": self.account.basic}
            auths = dict.fromkeys(self.address.spellings, entry)
        return base64.b64encode(json.dumps({"auths": auths}).encode()).decode()


@dataclass
class Placement:
    statuses: FoundSecrets = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    failures: list[FleetError] = field(default_factory=list)


def state_of(secret: Manifest | None, namespace: str, wanted: Wanted) -> str | None:
    """None where there is nothing to do or to tell."""
    ours = secret is not None and _LABEL in secret["metadata"].get("labels", {})
    if namespace not in wanted.namespaces:
        return UNWANTED if ours else None
    if secret is None:
        return MISSING
    if not ours:
        return NOT_OURS
    return UP_TO_DATE if (secret.get("type"), secret.get("data", {}).get(_KEY)) == (_TYPE, wanted.data) else OUTDATED


def look(client: Client, wanted: Wanted) -> FoundSecrets:
    found = {name: _status(client, name, secret, wanted) for name, secret in _read(client, wanted, None).items()}
    return {name: status for name, status in found.items() if status["state"]}


def place(
    client: Client, wanted: Wanted, only: Collection[str] | None, *, dry: bool, imagined: Collection[str] = ()
) -> Placement:
    """In `only` those namespaces, or in all. One that fails stops no other. A dry run would have made `imagined`."""
    placement = Placement()
    for namespace, secret in _read(client, wanted, only).items():
        status = _status(client, namespace, secret, wanted)
        if status["state"] == NO_NAMESPACE and namespace in imagined:
            placement.differences.append(_difference(namespace, MISSING, wanted))
            status["state"] = UP_TO_DATE
        try:
            tries_left = _TRIES
            while status["state"] in (MISSING, OUTDATED, UNWANTED):
                try:
                    after = _mend(client, namespace, secret, wanted, dry=dry)
                    placement.differences.append(_difference(namespace, status["state"], wanted))
                    status = after
                except (Conflict, NotFound):
                    if not (tries_left := tries_left - 1):
                        raise
                    # Someone got in between, and what is there now may not be ours.
                    secret = client.find(_path(namespace))
                    status = _status(client, namespace, secret, wanted)
        except FleetError as error:
            placement.failures.append(_without_secrets(error, wanted))
            # With no answer at all, each further namespace would wait as long in vain.
            if "http_status" not in error.details:
                break
        if status["state"]:
            placement.statuses[namespace] = status
    return placement


def _path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/secrets/{SECRET_NAME}"


def _read(client: Client, wanted: Wanted, only: Collection[str] | None) -> dict[str, Manifest | None]:
    if only is not None:
        return {namespace: client.find(_path(namespace)) for namespace in only}
    secrets = client.items("/api/v1/secrets", fieldSelector=f"metadata.name={SECRET_NAME}")
    found = {secret["metadata"]["namespace"]: secret for secret in secrets}
    return {namespace: found.get(namespace) for namespace in sorted({*found, *wanted.namespaces})}


def _status(client: Client, namespace: str, secret: Manifest | None, wanted: Wanted) -> SecretStatus:
    state = state_of(secret, namespace, wanted)
    if state == MISSING:
        home = client.find(f"/api/v1/namespaces/{namespace}")
        state = MISSING if home and "deletionTimestamp" not in home["metadata"] else NO_NAMESPACE
    written = secret["metadata"].get("annotations", {}).get(_WRITTEN, "") if secret and state != NOT_OURS else ""
    return {"state": state, "last_written": _time_or_none(written)}


def _time_or_none(text: str) -> str | None:
    """A project's members can write anything into the annotation."""
    try:
        return datetime.fromisoformat(text).isoformat(timespec="seconds")
    except ValueError:
        return None


def _mend(client: Client, namespace: str, secret: Manifest | None, wanted: Wanted, *, dry: bool) -> SecretStatus:
    """A create, or a patch of the revision that was read: neither can land on a secret that is someone else's."""
    query, now = {"dryRun": "All"} if dry else {}, datetime.now(UTC).isoformat(timespec="seconds")
    labels = {"app.kubernetes.io/managed-by": "accelfleet", _LABEL: "true"}
    metadata = {"name": SECRET_NAME, "labels": labels, "annotations": {_WRITTEN: now}}
    content = {"type": _TYPE, "data": {_KEY: wanted.data}}
    keep = namespace in wanted.namespaces
    if secret and keep and secret.get("type") == _TYPE and not secret.get("immutable"):
        revision = {"resourceVersion": secret["metadata"]["resourceVersion"]}
        client.merge_patch(_path(namespace), {"metadata": metadata | revision, **content}, **query)
        return {"state": UP_TO_DATE, "last_written": now}
    if secret:
        with suppress(NotFound):
            client.delete(_path(namespace), **query)
    if keep and not (secret and dry):
        collection = f"/api/v1/namespaces/{namespace}/secrets{'?dryRun=All' if dry else ''}"
        client.create(collection, {"metadata": metadata, **content})
    return {"state": UP_TO_DATE if keep else None, "last_written": now}


def _difference(namespace: str, state: str, wanted: Wanted) -> Difference:
    holds = f"registry: {wanted.address}\nusername: {wanted.account.username if wanted.account else '(none)'}\n"
    before: Mapping[str, str] = {MISSING: "", OUTDATED: "(an outdated pull secret)\n", UNWANTED: "(a pull secret)\n"}
    return f"Secret/{namespace}/{SECRET_NAME}", before[state], "" if state == UNWANTED else holds


def _without_secrets(error: FleetError, wanted: Wanted) -> FleetError:
    """An admission policy may quote the object that it refuses, whole or cut short."""
    said = str(error)
    for secret in (wanted.data, wanted.account.basic, wanted.account.password) if wanted.account else ():
        before, found, _ = said.partition(secret[:24])
        said = f"{before}(the rest quotes the secret)" if found else said
    return type(error)(said, **error.details)
