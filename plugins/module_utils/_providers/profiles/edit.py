"""provider_profile and provider_catalog: one profile or catalog, edited by options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import label_value, plain_name
from ..._input.fields import Fields, ListOf, flag
from ..._input.locations import Findings, Place
from ..._input.options import as_texts, read_options
from ..._store.store import Store
from ..catalog import applying, discovery
from ..catalog.documents import Listing
from ..catalog.entries import checked_entries, merged, without
from ..catalog.fields import read_entries
from ..catalog.model import IMAGES, INSTANCE_TYPES, scope_of
from ..changes import Changes, commit
from ..devices.fields import with_one_key
from ..records import CATALOG, discovered_scope, failed_scope, lacks_prices
from ..snapshot import Snapshot
from .documents import ZONE_DETAILS, ZONE_RULES, zones_from
from .model import Profile
from .settings import SETTINGS

_ZONE = Fields({**ZONE_RULES, "default": flag, **dict.fromkeys(ZONE_DETAILS, str)}, required=("name",))
_PROFILE = Fields(
    {
        "platform": plain_name,
        "region": label_value,
        "zones": ListOf(_ZONE),
        "enabled": flag,
        "region_alias": str,
        "continent": str,
    }
)
_REQUIRED = ("platform", "region", "zones")
_SOURCES = {IMAGES: "{}-images", INSTANCE_TYPES: "{}-instance-types"}


def save_profile(store: Store, name: str, options: Mapping[str, Any]) -> None:
    """Discovery comes before any write, so that a failed one leaves no profile behind."""

    def plan(snapshot: Snapshot) -> Changes:
        return Changes(profiles={name: _edited(name, snapshot.profiles.get(name), options)})

    if options.get("discover"):
        profile = commit(store.rehearsal(), plan).profiles[name]
        last = store.get(CATALOG, name)
        is_due = profile and (discovered_scope(last) != scope_of(profile) or failed_scope(last) == scope_of(profile))
        if profile and profile.open_zones and is_due:
            found = discovery.discover(store, profile)

            def with_catalog(snapshot: Snapshot) -> Changes:
                return replace(
                    plan(snapshot), catalogs={name: discovery.refreshed(profile, snapshot.catalog(name), found)}
                )

            commit(store, with_catalog)
            store.warnings += discovery.catalog_warnings(profile, Snapshot(store).catalog(name))
            return
        if lacks_prices(last):
            store.warnings.append(f"Some prices of {name} could not be read at its discovery. {discovery.REFRESH}")
    saved = commit(store, plan).profiles[name]
    scope = discovered_scope(store.get(CATALOG, name))
    if saved and scope and not discovery.covers(scope, saved):
        store.warnings.append(f"The catalog of {name} was discovered before this edit. Set discover: true to renew it.")


def save_catalog(store: Store, provider: str, options: Mapping[str, Any]) -> None:
    absent = options["state"] == "absent"
    listings = [_listing(provider, part, options[part]) for part in _SOURCES if part in options]
    if absent and options["discover"]:
        raise InvalidInput("discover fills a catalog, and state: absent empties it. Give only one.")
    if not (absent or listings or options["discover"]):
        raise InvalidInput("There is nothing to do. Give images, instance_types or discover: true.")
    found = applying.refresh(store, Snapshot(store).profile(provider)) if options["discover"] else None

    def plan(snapshot: Snapshot) -> Changes:
        if absent and (not listings or provider not in snapshot.profiles):
            return Changes(catalogs={provider: None})
        profile, catalog, findings = snapshot.profile(provider), snapshot.catalog(provider), Findings()
        if found:
            catalog = discovery.refreshed(profile, catalog, found, allow_partial=options["allow_partial"])
        for listing in listings:
            if absent:
                catalog = without(catalog, listing.part, listing.entries)
            else:
                catalog = merged(catalog, listing.part, checked_entries(profile, [listing], findings))
        return Changes(catalogs={provider: catalog}, findings=findings)

    commit(store, plan)


def _edited(name: str, stored: Profile | None, options: Mapping[str, Any]) -> Profile:
    zones = options.get("zones")
    if zones and not any(isinstance(zone, dict) for zone in zones):
        options = {**options, "zones": [{"name": zone, "default": not index} for index, zone in enumerate(zones)]}
    elif zones:
        options = {**options, "zones": [zone if isinstance(zone, dict) else {"name": zone} for zone in zones]}
    values = read_options(_PROFILE, options)
    if missing := [option for option in _REQUIRED if not values.get(option, stored)]:
        raise InvalidInput(f"The profile {name} needs {', '.join(missing)}. Add {'them' if missing[1:] else 'it'}.")
    if "zones" in values:
        problems: list[str] = []
        values["zones"] = zones_from(values["zones"], problems)
        if problems:
            raise InvalidInput(f"{name}: {problems[0]}")
    settings = {**(stored.settings if stored else {}), **with_one_key(read_options(SETTINGS, options))}
    values |= {"place": Place("provider_profile"), "settings": {k: v for k, v in settings.items() if v is not None}}
    return replace(stored, **values) if stored else Profile(name=name, **values)


def _listing(provider: str, part: str, items: Any) -> Listing:
    problems: list[str] = []
    entries = read_entries(part, as_texts(items), problems, part)
    if problems:
        raise InvalidInput("\n".join(problems))
    return Listing(Place("provider_catalog"), _SOURCES[part].format(provider), provider, part, entries)
