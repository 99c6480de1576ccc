"""Refreshing the discovered part of a catalog, without ever trading a good one for a worse."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ..._base.errors import FleetError, InvalidInput, NotFound
from ..._base.names import some_of, suggestion
from ..._store.store import Store
from ..clouds import adapters
from ..clouds.contract import Discovery
from ..profiles.model import Profile
from .model import INSTANCE_TYPES, Catalog, Discovered, offering_from, scope_of

REFRESH = "Once that is mended, the playbook refresh_catalogs fetches them."
_FAILED = "Discovery of {} failed."
_KEPT = "The catalog is as it was."


def discover(store: Store, profile: Profile) -> Discovery:
    if not profile.open_zones:
        raise InvalidInput(f"{profile.name} is disabled, or all its zones are. Enable it, or leave discover out.")
    try:
        found = adapters.discoverer(profile)(adapters.account_of(store, profile))
    except FleetError as error:
        raise type(error)(f"{_FAILED.format(profile.name)} {error} {_KEPT}", **error.details) from None
    return accepted(store, profile, found)


def cause_of(profile: Profile, error: FleetError) -> str:
    """Of a failure of `discover`."""
    return str(error).removeprefix(_FAILED.format(profile.name)).removesuffix(_KEPT).strip()


def accepted(store: Store, profile: Profile, found: Discovery) -> Discovery:
    if not found.offerings:
        zones = ", ".join(profile.open_zones)
        raise NotFound(f"{profile.name} has no instance type for you in {zones}. Check the region and zones. {_KEPT}")
    store.warnings += found.warnings
    store.warnings += [
        f"No {name} prices for {profile.name}: {error} {REFRESH}" for name, error in found.unread.items()
    ]
    return found


def refreshed(profile: Profile, catalog: Catalog, found: Discovery, *, allow_partial: bool = False) -> Catalog:
    last = catalog.found_for(profile)
    if last and not allow_partial:
        remedy = f"{_KEPT} Set allow_partial to store this one all the same."
        for name, error in found.unread.items():
            if name not in last.unread:
                raise type(error)(f"The {name} prices of {profile.name} could not be read. {error} {remedy}")
        if last.images and not found.images:
            raise NotFound(f"Discovery found no image on {profile.name}, which had some. {remedy}")
    now = datetime.now(UTC).isoformat(timespec="seconds")
    discovered = Discovered(now, scope_of(profile), found.offerings, found.images, tuple(sorted(found.unread)))
    return replace(catalog, discovered=discovered, failure=None)


def covers(scope: Mapping[str, Any] | None, profile: Profile) -> bool:
    """Whether a discovery of that scope still serves. Zones that were disabled since need no new one."""
    if not scope:
        return False
    now = scope_of(profile)
    return {**scope, "zones": []} == {**now, "zones": []} and set(now["zones"]) <= set(scope["zones"])


def catalog_warnings(profile: Profile, catalog: Catalog) -> list[str]:
    offerings, found = catalog.offerings(profile), catalog.found_for(profile)
    known = {offering.name for offering in (*offerings, *(found.offerings if found else ()))}
    warnings = [
        f"The entry {entry['name']} counts for nothing: no such type was discovered, and it gives no hardware. "
        + suggestion(entry["name"], sorted(known))
        for entry in catalog.entries(INSTANCE_TYPES)
        if found and entry["name"] not in known and not offering_from(entry).has_hardware
    ][:5]
    if names := sorted({offering.name for offering in offerings if offering.price is None}):
        listed = some_of(names)
        remedy = "provider_catalog's instance_types can give one."
        warnings.append(f"{profile.name} has no price for {listed}, so they sort last. {remedy}")
    return warnings
