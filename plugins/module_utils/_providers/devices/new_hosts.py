"""Stored devices as hosts, for a job whose inventory was read before they existed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ..._input.locations import Findings
from ..._store.store import Store
from ..records import SECRET
from ..snapshot import Snapshot
from .hosts import host_groups, host_variables
from .sites import Access, settle


def hosts_of(store: Store, names: Collection[str], location: str, master_key_file: str) -> list[dict[str, Any]]:
    snapshot = Snapshot(store)
    sites = {device.provider for name, device in snapshot.devices.items() if name in names}
    devices = [device for device in snapshot.devices.values() if device.provider in sites]
    secrets = {
        device.secret: replace(device.secret, store=location, master_key_file=master_key_file)
        for device in devices
        if device.secret and snapshot.record(SECRET, device.secret.name)
    }
    # The store has checked its devices. That their cluster's server is in another site, or in files, is no fault.
    members = settle(list(snapshot.profiles.values()), devices, Access(secrets), Findings())
    return [
        {"name": member.device.name, "groups": host_groups(member), "variables": host_variables(member)}
        for member in members
        if member.device.name in names
    ]
