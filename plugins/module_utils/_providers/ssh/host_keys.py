"""SSH host keys in the store, for the jobs of AWX, which have no known_hosts that lasts.

They are records of their own, since a job also meets hosts that the store has no device for. A key is filed under
the name that ssh knows its host by.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial

from ..._base.errors import Conflict, InvalidInput
from ..._store.store import Kind, Store
from ..._store.wrapper import retrying
from ..devices.model import Device
from . import values
from .routes import Hop

HOST_KEY = Kind("host_key")


def name_of(device: Device) -> str:
    return Hop(device.name, device.provider, device.private_ip, device.username, instance_id=device.instance_id).alias


def stored_keys(store: Store, names: Iterable[str]) -> dict[str, str]:
    records = store.each(partial(store.get, HOST_KEY), sorted(set(names)))
    return {record.name: record.body["key"] for record in records if record}


def as_known_hosts(keys: Mapping[str, str]) -> str:
    return "".join(f"{name} {key}\n" for name, key in keys.items())


def from_known_hosts(text: str) -> dict[str, str]:
    """Logins side by side each add their gateway's line, and one may be half written."""
    keys: dict[str, str] = {}
    for line in text.splitlines():
        with suppress(InvalidInput):
            keys.setdefault(line.partition(" ")[0], values.host_key(line))
    return keys


def record_first_contacts(store: Store, seen: Mapping[str, str]) -> None:
    def attempt(name: str) -> None:
        record = store.get(HOST_KEY, name)
        if not record:
            store.write(HOST_KEY, name, None, {"key": seen[name]})
        elif record.body["key"] != seen[name]:
            raise Conflict(
                f"{name} showed this job another host key than the one that was stored for it meanwhile. "
                "Run the job again, which accepts only the stored one."
            )

    store.each(lambda name: retrying(partial(attempt, name)), list(seen))


def set_key(store: Store, name: str, key: str) -> None:
    retrying(lambda: store.write(HOST_KEY, name, store.get(HOST_KEY, name), {"key": key}))


def forget(store: Store, names: Iterable[str]) -> None:
    def attempt(name: str) -> None:
        if record := store.get(HOST_KEY, name):
            store.remove(HOST_KEY, record)

    for name in names:
        retrying(partial(attempt, name))
