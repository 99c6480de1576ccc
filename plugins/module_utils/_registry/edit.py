"""image_registry: the test, then the store, then the pull secrets. A run that is cut short is mended by the next."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any, TypedDict

from .._base.errors import FleetError
from .._capacity.records import stored_ledger
from .._capacity.registered_cluster import RegisteredCluster
from .._clusters.access.purposes import ADD_PURPOSE
from .._clusters.connect import reach
from .._clusters.records import registered, write_dependant
from .._kube.client import Client, is_forbidden
from .._kube.objects import Difference
from .._store.backends.contract import Content
from .._store.decoding import refuse_unknown
from .._store.store import Record, Store
from .._store.wrapper import retrying
from .address import parse_address
from .fields import edited_registry, read_registry
from .pull_secrets import (
    MISSING,
    NO_NAMESPACE,
    NOT_OURS,
    OUTDATED,
    SECRET_NAME,
    UNWANTED,
    UP_TO_DATE,
    FoundSecrets,
    Placement,
    SecretStatus,
    Wanted,
    look,
    place,
)
from .records import FIELDS, PULL, PUSH, REGISTRY, account_of
from .sign_in import ANONYMOUS, SignIn

_TESTED = ("address", "username", "push_username", "ca_cert", "plain_http")
_WARNINGS = {
    NOT_OURS: f"A secret {SECRET_NAME} that is not ours was left alone in: {{}}. Delete it to get the pull secret.",
    NO_NAMESPACE: "These namespaces do not exist: {}. Once they do, project_sync gives them the pull secret.",
}


class PullSecretView(SecretStatus):
    namespace: str
    project: bool
    up_to_date: bool


class RegistryView(TypedDict):
    cluster: str
    address: str
    username: str | None
    push_username: str | None
    ca_cert: str | None
    plain_http: bool
    test_connection: bool
    namespaces: list[str]
    last_test: dict[str, str | None] | None
    removing: bool
    secret_name: str
    pull_secrets: list[PullSecretView]
    up_to_date: bool
    live: bool


def set_registry(cluster: RegisteredCluster, options: Mapping[str, Any]) -> list[Difference]:
    store, name, edit = cluster.store, cluster.name, read_registry(options)

    def edited(old: Record | None) -> tuple[Content, dict[str, str]]:
        refuse_unknown(f"image registry of {name}", old.body if old else (), FIELDS)
        return edited_registry(old.body if old else {}, store.secrets(old) if old else {}, edit)

    planned = edited(stored := store.get(REGISTRY, name))
    test = _tested(store, name, *planned) if planned[0]["test_connection"] else None
    if (
        stored
        and not test
        and edit.values.get("test_connection") is None
        and not _is_as_tested(store, stored, *planned)
    ):
        store.warnings.append(
            f"The change to the registry of {name} is untested, as test_connection is stored as false. "
            "Set it to true to test it, or to false to go without this warning."
        )

    def save() -> None:
        settings, secrets = edited(old := store.get(REGISTRY, name))
        kept = _still_true(store, old, settings, secrets) if old else {}
        tested = {"last_test": test} if test and (settings, secrets) == planned else {}
        if not write_dependant(store, REGISTRY, name, old, {"cluster": name, **settings, **kept, **tested}, secrets):
            registered(store, name)

    with reach(store, cluster.record) as client:
        found = cluster.check_owner(client)
        # What the cluster would refuse is found before the store changes.
        _raise_failure(cluster, _placed(client, _wanted(store, name, *planned), None, dry=True), "Nothing was saved.")
        cluster.claim(client, found)
        retrying(save)
        return _settle(cluster, client, None)


def remove_registry(cluster: RegisteredCluster, *, force: bool) -> list[Difference]:
    """The record goes last, so that whatever a killed run leaves is still known to be unwanted."""
    store, name = cluster.store, cluster.name

    def mark() -> None:
        if record := store.get(REGISTRY, name):
            store.write(REGISTRY, name, record, {**record.body, "removing": True})

    def forget() -> None:
        if record := store.get(REGISTRY, name):
            store.remove(REGISTRY, record)
            store.warnings.append(f"The pull secrets stay on {name}. Without force, this task removes them later.")

    if force:
        retrying(forget)
        return []
    with reach(store, cluster.record) as client:
        try:
            cluster.check_owner(client)
            _raise_failure(cluster, _placed(client, Wanted(), None, dry=True), "Nothing was removed.")
        except FleetError as error:
            if not store.get(REGISTRY, name):
                store.warnings.append(f"{name} has no registry, but was not searched for pull secrets. {error}")
                return []
            remedy = "force forgets the registry without touching the cluster."
            raise type(error)(f"{str(error).rstrip('.')}. Or: {remedy}") from None
        retrying(mark)
        return _settle(cluster, client, None)


def sync_pull_secrets(
    cluster: RegisteredCluster, client: Client, only: Collection[str] | None = None
) -> list[Difference]:
    """For runs whose own job is the projects. A login that may not write secrets does not fail those."""
    if not cluster.store.get(REGISTRY, cluster.name):
        return []
    return _settle(cluster, client, only, for_projects=True)


def registry_view(store: Store, cluster: str, statuses: FoundSecrets | None = None) -> RegistryView | None:
    """From the store alone, with no master key. Without `statuses`, each namespace is as it was last seen."""
    record = store.get(REGISTRY, cluster)
    if not record:
        return None
    body = record.body
    seen = _last_seen(body, _namespaces(store, cluster, body)) if statuses is None else statuses
    projects = stored_ledger(store, cluster).quotas
    pull_secrets: list[PullSecretView] = [
        {"namespace": name, "project": name in projects, "up_to_date": each["state"] == UP_TO_DATE, **each}
        for name, each in sorted(seen.items())
    ]
    return {
        "cluster": body["cluster"],
        "address": body["address"],
        "username": body["username"],
        "push_username": body["push_username"],
        "ca_cert": body["ca_cert"],
        "plain_http": body["plain_http"],
        "test_connection": body["test_connection"],
        "namespaces": body["namespaces"],
        "last_test": body.get("last_test"),
        "removing": body.get("removing", False),
        "secret_name": SECRET_NAME,
        "pull_secrets": pull_secrets,
        "up_to_date": all(each["up_to_date"] for each in pull_secrets),
        "live": statuses is not None,
    }


def live_registry_view(store: Store, record: Record) -> RegistryView | None:
    """A cluster that cannot be read gives the stored view, and a warning."""
    if not store.get(REGISTRY, record.name):
        return None
    wanted, statuses = stored_wanted(store, record.name), None
    connection = reach(store, record)
    try:
        with connection as client:
            statuses = look(client, wanted)
    except FleetError as error:
        store.warnings.append(f"The pull secrets are as they were last seen. {_explained(record.name, error)}")
    return registry_view(store, record.name, statuses)


def _tested(store: Store, cluster: str, settings: Content, secrets: Mapping[str, str]) -> Content:
    sign_in = SignIn(parse_address(settings["address"]), settings["ca_cert"], plain_http=settings["plain_http"])
    methods = {}
    for role, which in (("pull", PULL), ("push", PUSH)):
        account = account_of(settings, secrets, which)
        try:
            methods[role] = sign_in.attempt(account) if account or role == "pull" else None
        except FleetError as error:
            message = f"The registry of {cluster} was not saved: the test of {role} access failed. {error}"
            raise type(error)(message, **error.details, account=role) from None
        if account and methods[role] == ANONYMOUS:
            store.warnings.append(f"{settings['address']} asks for no sign-in, so the {role} account is untested.")
    return {"at": datetime.now(UTC).isoformat(timespec="seconds"), **methods}


def _still_true(store: Store, old: Record, settings: Content, secrets: Mapping[str, str]) -> Content:
    """What the old record knows of the test and of the namespaces, as far as it holds for the new settings."""
    had, seen = store.secrets(old), old.body.get("pull_secrets", {})
    if any(old.body[name] != settings[name] for name in ("address", "username")) or (
        had.get("password") != secrets.get("password")
    ):
        seen = {
            name: each | {"state": OUTDATED} if each["state"] == UP_TO_DATE else each for name, each in seen.items()
        }
    same = _is_as_tested(store, old, settings, secrets)
    return {"pull_secrets": seen, "last_test": old.body.get("last_test") if same else None}


def _is_as_tested(store: Store, old: Record, settings: Content, secrets: Mapping[str, str]) -> bool:
    return store.secrets(old) == secrets and all(old.body[name] == settings[name] for name in _TESTED)


def _last_seen(body: Content, namespaces: Collection[str]) -> FoundSecrets:
    """What is wanted where may have changed since."""
    seen: FoundSecrets = {name: {"state": MISSING, "last_written": None} for name in namespaces}
    for name, each in body.get("pull_secrets", {}).items():
        if name in namespaces:
            seen[name] = each | {"state": OUTDATED} if each["state"] == UNWANTED else each
        elif each["state"] in (UP_TO_DATE, OUTDATED, UNWANTED):
            seen[name] = each | {"state": UNWANTED}
    return seen


def _namespaces(store: Store, cluster: str, body: Content) -> frozenset[str]:
    return frozenset(() if body.get("removing") else (*body["namespaces"], *stored_ledger(store, cluster).quotas))


def _wanted(store: Store, cluster: str, body: Content, secrets: Mapping[str, str]) -> Wanted:
    """The push account ends here: a Wanted has no room for it."""
    return Wanted(_namespaces(store, cluster, body), parse_address(body["address"]), account_of(body, secrets, PULL))


def stored_wanted(store: Store, cluster: str) -> Wanted:
    record = store.get(REGISTRY, cluster)
    return _wanted(store, cluster, record.body, store.secrets(record)) if record else Wanted()


def _placed(client: Client, wanted: Wanted, only: Collection[str] | None, **how: Any) -> Placement:
    try:
        return place(client, wanted, only, **how)
    except FleetError as error:
        return Placement(failures=[error])


def _settle(
    cluster: RegisteredCluster, client: Client, only: Collection[str] | None, *, for_projects: bool = False
) -> list[Difference]:
    """Another run may have written an older password after ours, so this ends only when the store has stood still."""
    store, differences = cluster.store, []
    imagined = cluster.ledger().quotas if for_projects and store.check_mode else ()
    while True:
        wanted = stored_wanted(store, cluster.name)
        placement = _placed(client, wanted, only, dry=store.check_mode, imagined=imagined)
        differences += placement.differences
        if _note(store, cluster.name, wanted, only, placement):
            break
    for state, warning in _WARNINGS.items():
        if names := [name for name, each in placement.statuses.items() if each["state"] == state]:
            store.warnings.append(f"{cluster.name}: {warning.format(', '.join(names[:20]))}")
    # A namespace that is being deleted, or whose quota is full, fails the projects no more than a missing right.
    if for_projects and all(error.details.get("http_status") == 403 for error in placement.failures):
        store.warnings += [
            f"Pull secrets are not as they should be. {_explained(cluster.name, error)}"
            for error in placement.failures[:5]
        ]
    else:
        behind = "The store has the change, but not every namespace does yet. Run again to mend it."
        _raise_failure(cluster, placement, "Pull secrets were not written." if for_projects else behind)
    return differences


def _note(store: Store, cluster: str, wanted: Wanted, only: Collection[str] | None, placement: Placement) -> bool:
    """Keep what was seen, or finish a removal. False if the store wants something else by now."""

    def attempt() -> bool:
        record = store.get(REGISTRY, cluster)
        if stored_wanted(store, cluster) != wanted:
            return False
        if record and record.body.get("removing") and only is None and not placement.failures:
            store.remove(REGISTRY, record)
        elif record:
            unseen = {
                name: each
                for name, each in record.body.get("pull_secrets", {}).items()
                if placement.failures or (only is not None and name not in only)
            }
            store.write(REGISTRY, cluster, record, {**record.body, "pull_secrets": unseen | placement.statuses})
        return True

    return retrying(attempt)


def _raise_failure(cluster: RegisteredCluster, placement: Placement, consequence: str) -> None:
    if failures := placement.failures:
        said = " ".join(_explained(cluster.name, error) for error in failures[:5])
        raise type(failures[0])(f"{consequence} {said}")


def _explained(cluster: str, error: FleetError) -> str:
    forbidden = is_forbidden(error) and 'resource "secrets"' in str(error)
    advice = f" The login of {cluster} needs the purpose secrets. {ADD_PURPOSE}" if forbidden else ""
    return f"{str(error).rstrip('.')}.{advice}"
