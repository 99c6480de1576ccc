"""The store as custom resources in one namespace of a cluster, with resourceVersion as the compare-and-swap.

Every write is conditional, so of several tries at most one lands. Each also leaves its id in the object, by which a
writer that is told of a conflict sees whether the other writer was itself.
"""

from __future__ import annotations

import random
import time
import uuid
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

from ..._base.errors import Conflict, FleetError, NotFound, Unreachable
from ..._kube.client import Client, NotSent, Untrusted, is_forbidden
from ..faults import Damaged, Fault, StoreUnreachable, Unusable, damaged, noting
from ..locations import SCHEME
from ..wrapper import envelope, readable
from .contract import SET_ASIDE, Backend, Content, Item, Result, Stale, Stored
from .hub_objects import (
    GROUP,
    KIND_LABEL,
    OTHERS,
    OWN_RESOURCES,
    RESOURCES,
    VERSION,
    Resource,
    as_object,
    as_stored,
    has_landed,
    identity,
    object_name,
    resource_of,
    with_new_write,
)

READER, WRITER = "accelfleet-reader", "accelfleet-writer"
# A hub that has answered before gets time to restart. One that never has is more likely a wrong address.
_FIRST_CONTACT_SECONDS, _OUTAGE_SECONDS = 10.0, 90.0
_AT_ONCE = 16
_NAMES_A_PAGE = 2000
_MOST_SET_ASIDE = 900_000
_CLOCK_GOOD_FOR_SECONDS = 60
# No object has this revision, so a write that starts from it is stale.
_OVERTAKEN = "1"


class NotSetUp(NotFound, Fault):
    """The cluster lacks the definitions or the namespace."""


class Hub:
    has_transactions = False

    def __init__(self, client: Client, namespace: str) -> None:
        self.location = f"{SCHEME}{namespace}"
        self.client = client
        self.namespace = namespace
        self._has_answered = False
        self._has_records = False
        self._has_sound_labels = False
        # What time.monotonic() said when the server's time was taken, and that time.
        self._clock: tuple[float, float] | None = None

    def now(self) -> float:
        if not self._clock or time.monotonic() > self._clock[0] + _CLOCK_GOOD_FOR_SECONDS:
            self._clock = self._patiently(self._read_clock)
        return self._clock[1] + time.monotonic() - self._clock[0]

    def kinds(self) -> list[str]:
        own = [kind for kind, resource in OWN_RESOURCES.items() if self._read(partial(self._first, resource))]
        return sorted({*own, *self._other_kinds()})

    def get(self, kind: str, name: str) -> Stored | None:
        found = self._read(partial(self._find, kind, name))
        return self._stored(found) if found else None

    def items(self, kind: str) -> list[Stored]:
        return sorted(map(self._stored, self._of_kind(kind)), key=lambda stored: stored.name)

    def names(self, kind: str) -> list[str]:
        return sorted(self._decoded(identity, each)[1] for each in self._of_kind(kind, only_metadata=True))

    def snapshot(self, damage: list[Damaged]) -> list[Stored]:
        def attempt() -> list[dict[str, Any]]:
            # All custom resources are in one etcd, and so count their versions together.
            now = self.client.page(self._path(OTHERS), only_metadata=True, limit=1)["metadata"]["resourceVersion"]
            exact = {"resourceVersion": now, "resourceVersionMatch": "Exact"}
            return [each for resource in RESOURCES for each in self._pages(resource, exact)]

        return noting(damage, self._stored, self._read(attempt) or ())

    def create(self, kind: str, name: str, content: Content) -> Stored:
        writes = with_new_write("")
        send = partial(self.client.create, self._path(resource_of(kind)), as_object(kind, name, content, writes))
        return Stored(kind, name, self._write(kind, name, writes, send), content, writes)

    def replace(self, old: Stored, content: Content) -> Stored:
        kind, name, writes = old.kind, old.name, with_new_write(old.writes)
        manifest = as_object(kind, name, content, writes, old.revision)
        send = partial(self.client.replace, self._object_path(kind, name), manifest)
        return Stored(kind, name, self._write(kind, name, writes, send), content, writes)

    def delete(self, old: Stored) -> None:
        lost: list[FleetError] = []
        send = partial(self.client.delete_version, self._object_path(old.kind, old.name), old.revision)
        if self._accepted(old.kind, old.name, send, lost) is False:
            current = self.get(old.kind, old.name) if lost else old
            # After a lost answer, a record that has gone is as this writer wanted it, whoever was first.
            if current and has_landed(old.writes, current.writes):
                raise Stale

    def bulk(self) -> AbstractContextManager[object]:
        return nullcontext()

    def each(self, act: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(min(_AT_ONCE, self.client.connections)) as threads:
            return list(threads.map(act, items))

    def mend(self, fill: Callable[[Backend], None]) -> list[str]:
        """An object that cannot be read becomes the text of a record that no run reads."""
        kept = []
        for resource in RESOURCES:
            for found in self._list(resource):
                try:
                    readable(self, self._stored(found))
                except Damaged:
                    kept.append(self._set_aside(resource, found))
        fill(self)
        return kept

    def is_served(self) -> bool:
        return all(self._read(partial(self._first, resource)) is not None for resource in RESOURCES)

    def _of_kind(self, kind: str, **query: Any) -> list[dict[str, Any]]:
        """A record with a wrong label would be in no list that selects by it."""
        if kind in OWN_RESOURCES:
            return self._list(OWN_RESOURCES[kind], **query)
        if not self._has_sound_labels:
            self._other_kinds()
        return self._list(OTHERS, labelSelector=f"{KIND_LABEL}={kind}", **query)

    def _other_kinds(self) -> set[str]:
        kinds = {self._decoded(identity, each)[0] for each in self._list(OTHERS, only_metadata=True)}
        self._has_sound_labels = True
        return kinds - {SET_ASIDE}

    def _set_aside(self, resource: Resource, found: dict[str, Any]) -> str:
        metadata, name = found["metadata"], uuid.uuid4().hex
        body = {field: metadata.get(field) for field in ("name", "labels", "annotations")}
        self.create(SET_ASIDE, name, envelope(body={**body, "content": found["spec"]["content"][:_MOST_SET_ASIDE]}))
        path = f"{self._path(resource)}/{metadata['name']}"
        self._patiently(partial(self._delete_if_there, path, metadata["resourceVersion"]), writing=True)
        return f"the {OTHERS.kind} {object_name(SET_ASIDE, name)} of {self.location}"

    def _delete_if_there(self, path: str, version: str) -> None:
        with suppress(NotFound, Conflict):
            self.client.delete_version(path, version)

    def _read_clock(self) -> tuple[float, float]:
        """The server tells whole seconds. Our own clock gives the fraction, as far as it agrees with that."""
        asked = time.monotonic()
        earliest = self.client.server_time()
        answered = time.monotonic()
        return answered, min(max(time.time(), earliest), earliest + 1 + answered - asked)

    def _write(self, kind: str, name: str, writes: str, send: Callable[[], Any]) -> str:
        """The new revision."""
        lost: list[FleetError] = []
        try:
            if answer := self._accepted(kind, name, send, lost):
                self._has_records = True
                return str(answer["metadata"]["resourceVersion"])
            # Also with no answer lost: a proxy may have sent the request twice.
            current = self.get(kind, name)
        except FleetError as error:
            raise (self._unknown(kind, name, error) if lost else error) from None
        landed = has_landed(writes, current.writes if current else "")
        if current and landed:
            return current.revision if current.writes == writes else _OVERTAKEN
        if lost and landed is None:
            raise self._unknown(kind, name, f"Others have since removed it, or changed it too often to tell. {lost[0]}")
        raise Stale

    def _accepted(self, kind: str, name: str, send: Callable[[], Any], lost: list[FleetError]) -> Any:
        """The answer, or False if the object is not as the request expects. `lost` gets the tries that may count."""

        def attempt() -> Any:
            try:
                return send()
            except FleetError as error:
                if isinstance(error, Conflict) or _is_missing(error, kind, name):
                    return False
                if _is_passing(error) and not isinstance(error, NotSent) and _status(error) != 429:
                    lost.append(error)
                raise

        return self._patiently(attempt, writing=True)

    def _unknown(self, kind: str, name: str, reason: object) -> FleetError:
        return StoreUnreachable(
            f"It is not known whether the {kind} {name} was written to {self.location}, as the answer was lost. "
            f"Run the same task again, which finds out and does nothing twice. {reason}",
            outcome="unknown",
        )

    def _read(self, request: Callable[[], Result]) -> Result | None:
        """None where there are no definitions: such a hub reads as empty, as a file does that is not there."""
        try:
            return self._patiently(request)
        except NotSetUp:
            if self._has_records:
                raise
            return None

    def _patiently(self, request: Callable[[], Result], *, writing: bool = False) -> Result:
        started, pause, was_ready = time.monotonic(), 0.05, False
        while True:
            try:
                result = request()
            except FleetError as error:
                # A server that is starting knows neither its roles nor its definitions yet.
                doubted = _status(error) in (403, 404) and not was_ready
                unready = self._why_not_ready() if doubted else None
                was_ready = doubted and not unready
                if not (doubted or _is_passing(error)):
                    raise self._explained(error, writing) from None
                patience = _OUTAGE_SECONDS if self._has_answered else _FIRST_CONTACT_SECONDS
                if time.monotonic() > started + patience and not was_ready:
                    raise self._explained(unready if unready and _is_passing(unready) else error, writing) from None
                time.sleep(random.uniform(pause / 2, pause))
                pause = min(pause * 2, 1)
            else:
                self._has_answered = True
                return result

    def _why_not_ready(self) -> FleetError | None:
        try:
            self.client.text("/readyz")
        except FleetError as error:
            return None if isinstance(error, NotFound) else error  # A proxy need not pass that path on.
        return None

    def _explained(self, error: FleetError, writing: bool) -> FleetError:
        hub, said = f"The hub {self.location} at {self.client.url}", f"{str(error).rstrip('.')}."
        check = "Check store_kubeconfig and store_context"
        # No http_status goes on, which callers would take for the answer of the cluster that they work on.
        if _status(error) == 404:
            return NotSetUp(f"{hub} is not set up. Run accelfleet.core.fleet_store with an administrator's login.")
        if is_forbidden(error):
            role = WRITER if writing else READER
            return Unusable(f"{hub} refused. The login needs the role {role} there, which fleet_store installs. {said}")
        if _status(error) == 401:
            return Unusable(f"{hub} does not accept the login, which is wrong or has expired. {check}.")
        if _is_passing(error):
            return StoreUnreachable(f"{hub} cannot be used now. {said} {check}, and the cluster.")
        return Unusable(f"{hub} cannot be used. {said} {check}.")

    def _find(self, kind: str, name: str) -> Any:
        try:
            return self.client.get(self._object_path(kind, name))
        except NotFound as error:
            if _is_missing(error, kind, name):
                return None
            raise

    def _first(self, resource: Resource) -> list[Any]:
        return self.client.page(self._path(resource), only_metadata=True, limit=1)["items"] or []

    def _list(self, resource: Resource, **query: Any) -> list[dict[str, Any]]:
        return self._read(partial(self._pages, resource, {}, **query)) or []

    def _pages(self, resource: Resource, start: dict[str, Any], **query: Any) -> list[dict[str, Any]]:
        """All are of the first one's moment. Once the server has forgotten that, it says 410, and we start again."""
        limit = _NAMES_A_PAGE if query.get("only_metadata") else resource.page_size
        found: list[dict[str, Any]] = []
        while True:
            page = self.client.page(self._path(resource), limit=limit, **start, **query)
            found += page["items"] or ()
            start = {"continue": page["metadata"].get("continue")}
            if not start["continue"]:
                return found

    def _stored(self, found: dict[str, Any]) -> Stored:
        self._has_records = True
        return self._decoded(as_stored, found)

    def _decoded(self, read: Callable[[dict[str, Any]], Result], found: dict[str, Any]) -> Result:
        try:
            return read(found)
        except (KeyError, ValueError, TypeError, zlib.error):
            kind = next((kind for kind, it in OWN_RESOURCES.items() if it.kind == found.get("kind")), "object")
            name = found.get("metadata", {}).get("name")
            raise damaged(self.location, f"the {kind} {name} is not as it was written") from None

    def _path(self, resource: Resource) -> str:
        return f"/apis/{GROUP}/{VERSION}/namespaces/{self.namespace}/{resource.plural}"

    def _object_path(self, kind: str, name: str) -> str:
        return f"{self._path(resource_of(kind))}/{object_name(kind, name)}"


def _status(error: FleetError) -> int:
    return int(error.details.get("http_status", 0))


def _is_passing(error: FleetError) -> bool:
    return (isinstance(error, Unreachable) and not isinstance(error, Untrusted)) or _status(error) >= 500


def _is_missing(error: FleetError, kind: str, name: str) -> bool:
    """Of the object. A definition or a namespace that is missing is a 404 too."""
    return isinstance(error, NotFound) and f'{GROUP} "{object_name(kind, name)}" not found' in str(error)
