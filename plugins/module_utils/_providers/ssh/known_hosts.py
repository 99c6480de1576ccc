"""A job's known_hosts file: filled from the store before the first login, and read back for first contacts."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..._base.errors import FleetError, NotFound
from ..._base.files import text_or_empty, write_text
from ..._base.names import shown, suggestion
from ..._store.store import Store
from . import host_keys
from .awx_logins import checked, key_names


def begin(store: Store, path: Path, logins: Mapping[str, Sequence[Any]], forget: Sequence[str]) -> dict[str, Any]:
    """For a play. `logins` has each host's whole ssh command, which is empty for this machine, and its common args."""
    hops = {host: key_names(command[1:]) for host, (command, _) in logins.items() if command}
    needed = {name for names in hops.values() for name in names if name}
    own = {host: names[0] for host, names in hops.items()}
    host_keys.forget(store, filter(None, [_meant(word, own, needed) for word in forget]))
    known = host_keys.stored_keys(store, needed)
    # A play may come again for more hosts, before its first contacts are stored.
    earlier = host_keys.from_known_hosts(text_or_empty(path))
    write_text(path, host_keys.as_known_hosts(earlier | known), 0o600)
    arguments = {
        host: shlex.join(checked(shlex.split(logins[host][1]), name, str(path), known)) for host, name in own.items()
    }
    return {"common_args": arguments, "names": own, "unknown": sorted(needed - known.keys())}


def record(store: Store, path: Path, unknown: Iterable[str]) -> None:
    seen = host_keys.from_known_hosts(text_or_empty(path))
    host_keys.record_first_contacts(store, {name: seen[name] for name in unknown if name in seen})


def _meant(word: str, own: Mapping[str, str | None], needed: set[str]) -> str | None:
    for name in (word, word.lower()):
        if name in own or name in needed:
            return own.get(name, name)
    raise NotFound(f"site_forget_host_keys names {shown(word)}, which is no host of this job. {suggestion(word, own)}")


class ConnectionHostKeys:
    """For a module's own connection to a cluster. Any thread may open that, so the store is written at its end."""

    def __init__(self, store: Store, words: Sequence[str]) -> None:
        self._names = key_names(words)
        self._known = host_keys.stored_keys(store, filter(None, self._names))
        self._seen: dict[str, str] = {}
        store.at_finish.append(lambda: self._record(store))

    @contextmanager
    def checking(self, ssh: Sequence[str], folder: Path) -> Iterator[list[str]]:
        path = folder / "known_hosts"
        write_text(path, host_keys.as_known_hosts(known := self._seen | self._known), 0o600)
        try:
            yield [ssh[0], *checked(ssh[1:], self._names[0], str(path), known)]
        finally:
            self._seen |= host_keys.from_known_hosts(text_or_empty(path))

    def _record(self, store: Store) -> None:
        new = {name: key for name, key in self._seen.items() if name not in self._known}
        events = len(store.events)
        try:
            host_keys.record_first_contacts(store, new)
        except FleetError as error:
            store.warnings.append(f"The host key of {', '.join(new)} was not stored. {error}")
        # The trail gets them, but a module that only reads has changed nothing that it was asked about.
        del store.events[events:]
