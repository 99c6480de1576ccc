"""The store as a source of the `devices` inventory. It opens no secret."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._base.errors import FleetError
from .._base.names import shown
from .._input.files import path_from
from .._input.locations import Findings, Place
from .._providers.devices.model import SERVER, Device, SecretKey, with_founders
from .._providers.profiles.model import Profile
from .._providers.records import SECRET, device_body
from .._providers.rules import with_zone
from .._providers.snapshot import Snapshot
from .._store.locations import is_url, with_login
from .._store.opening import open_store
from .site_files import Declared


@dataclass(frozen=True)
class StoreSource:
    location: str | None = None
    master_key_file: str = ""

    @classmethod
    def beside(cls, config: Path, option: Callable[[str], Any], master_key_file: str | None = None) -> StoreSource:
        """A hub's login goes into the location only if the file names it: the environment's may be temporary."""

        def path(text: str | None) -> str:
            return str(path_from(config.parent, text)) if text else ""

        given = option("store") or ""
        location = (given if is_url(given) else path(given)) or os.environ.get("ACCELFLEET_STORE")
        login = path(option("store_kubeconfig")), option("store_context")
        return cls(location and with_login(location, *login), path(master_key_file))


@dataclass(frozen=True)
class InStore:
    location: str = ""
    master_key_file: str = ""
    profiles: dict[str, Profile] = field(default_factory=dict)
    devices: dict[str, Device] = field(default_factory=dict)
    secret_keys: dict[str, list[str]] = field(default_factory=dict)

    def add_to(self, declared: Declared, findings: Findings) -> None:
        """Where the files have the same name, theirs counts."""
        if not self.location:
            return
        profiles = {profile.name: profile for profile in declared.profiles}
        declared.profiles += [profile for name, profile in self.profiles.items() if name not in profiles]
        devices = dict(self.devices)
        for device in declared.devices:
            namesake = devices.pop(device.name, None)
            as_stored = with_zone(device, profiles.get(device.provider) or self.profiles.get(device.provider))
            if namesake and device_body(namesake) != device_body(as_stored):
                findings.warn(device.place, f"{device.name} differs from the store's. The file's counts.")
        everyone = with_founders([*declared.devices, *devices.values()])
        served = {device.cluster_name for device in everyone if device.role == SERVER}
        # The store is shared: one cluster that is half entered, or whose server is in other files, must not stop all.
        unserved = {each.cluster_name: each for each in devices.values() if each.cluster_name not in served}
        for cluster, device in unserved.items():
            findings.warn(
                device.place,
                f"the stored devices of cluster {cluster} are left out, since it has no server. "
                "Add a gateway, or set k3s_role to server on one device.",
            )
        declared.devices += [device for device in devices.values() if device.cluster_name in served]

    def locate(self, reference: SecretKey, user: Device, findings: Findings) -> SecretKey | None:
        if reference.name not in self.secret_keys:
            return None
        if reference.key not in self.secret_keys[reference.name]:
            problem = f"the stored secret {reference.name} has no key {shown(reference.key)}"
            findings.fault(user.place, f"the key of {user.name}: {problem}. Add it with fleet_secret.")
        return replace(reference, store=self.location, master_key_file=self.master_key_file)


def read_store(source: StoreSource, here: Place, findings: Findings, *, needed: bool) -> InStore:
    """A playbook may fill the store first and then read the inventory again, so by itself it need not exist."""
    try:
        with open_store(source.location) as store:
            location, snapshot = store.backend.location, Snapshot(store)
            reference = source.location if source.location and is_url(source.location) else location
            if store.exists:
                keys = {name: record.body["keys"] for name, record in snapshot.records(SECRET).items()}
                return InStore(reference, source.master_key_file, snapshot.profiles, snapshot.devices, keys)
        report = findings.unreadable if needed else findings.warn
        report(here, f"there is no store at {location} yet. If there should be, check `store`.")
    except (FleetError, OSError) as error:
        findings.unreadable(here, str(error))
    return InStore()
