"""The store's profiles, devices and catalogs, each read at most once."""

from __future__ import annotations

from functools import cached_property

from .._base.errors import NotFound
from .._base.names import shown, suggestion
from .._store.store import Kind, Record, Store
from .catalog.model import Catalog
from .catalog.offerings import Offering
from .devices.model import Device
from .profiles.model import Profile
from .records import CATALOG, DEVICE, PROFILE, catalog_from, device_from, profile_from


class Snapshot:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._records: dict[str, dict[str, Record]] = {}
        self._catalogs: dict[str, Record | None] = {}
        self._offerings: dict[str, list[Offering]] = {}

    def records(self, kind: Kind) -> dict[str, Record]:
        if kind.name not in self._records:
            self._records[kind.name] = {record.name: record for record in self.store.items(kind)}
        return self._records[kind.name]

    def record(self, kind: Kind, name: str) -> Record | None:
        if kind is not CATALOG:
            return self.records(kind).get(name)
        if name not in self._catalogs:
            self._catalogs[name] = self.store.get(CATALOG, name)
        return self._catalogs[name]

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        location = self.store.backend.location
        return {name: profile_from(record, location) for name, record in self.records(PROFILE).items()}

    @cached_property
    def devices(self) -> dict[str, Device]:
        location = self.store.backend.location
        return {name: device_from(record, location) for name, record in self.records(DEVICE).items()}

    def profile(self, name: str) -> Profile:
        if name not in self.profiles:
            raise NotFound(
                f"The store {self.store.backend.location} has no profile {shown(name)}. "
                f"{suggestion(name, self.profiles)} provider_profile adds one."
            )
        return self.profiles[name]

    def catalog(self, provider: str) -> Catalog:
        record = self.record(CATALOG, provider)
        return catalog_from(record) if record else Catalog()

    def offerings(self, profile: Profile) -> list[Offering]:
        if profile.name not in self._offerings:
            self._offerings[profile.name] = self.catalog(profile.name).offerings(profile)
        return self._offerings[profile.name]
