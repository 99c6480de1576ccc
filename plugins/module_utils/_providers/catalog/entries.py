"""Checks entries made by hand against their profile, and puts them into its catalog or takes them out."""

from __future__ import annotations

from collections.abc import Sequence

from ..._input.locations import Findings, Place
from ..profiles.model import BAREMETAL, Profile
from .documents import Listing
from .model import IMAGES, Catalog, Entry, offering_from, title
from .offerings import AMD64


def checked_entries(profile: Profile, listings: Sequence[Listing], findings: Findings) -> list[Entry]:
    """The entries of listings of one part, each with its source and with its zone as the profile spells it."""
    entries: list[Entry] = []
    first_seen: dict[str, Place] = {}
    for listing in listings:
        problems = []
        if profile.platform == BAREMETAL and listing.entries:
            problems.append(f"{profile.name} is bare metal: it has devices, and no catalog. Name another profile.")
        for entry in listing.entries:
            zone = profile.zone(entry["zone"]) if "zone" in entry else None
            if "zone" in entry and not zone and profile.zones:
                known = ", ".join(each.name for each in profile.zones)
                problems.append(f"the zone {entry['zone']} is unknown. Use one of profile {profile.name}'s: {known}.")
            entries.append({**entry, **({"zone": zone.name} if zone else {}), "source": listing.source})
            name = title(listing.part, entries[-1])
            if name in first_seen:
                where = "" if first_seen[name] == listing.place else f", also in {first_seen[name]}"
                problems.append(f"{name} is listed twice{where}. Keep one.")
            first_seen[name] = listing.place
        findings.faults_of(listing.place, listing.source, list(dict.fromkeys(problems)))
    return entries


def merged(catalog: Catalog, part: str, entries: Sequence[Entry]) -> Catalog:
    """A field that an entry leaves out keeps its stored value, and the entry its document."""
    stored = {title(part, entry): entry for entry in catalog.entries(part)}
    in_zones: dict[str, list[Entry]] = {}
    for old in (old for old in stored.values() if "zone" in old):
        in_zones.setdefault(title(part, {key: value for key, value in old.items() if key != "zone"}), []).append(old)
    edited = []
    for entry in entries:
        # An entry for all zones also edits those for single zones, which would otherwise hide it.
        olds = in_zones.get(name := title(part, entry), [])
        only_edits = olds and not (part == IMAGES or catalog.discovered or offering_from(entry).has_hardware)
        own = [] if only_edits and name not in stored else [stored.get(name, {})]
        edited += [{**old, **entry, "source": old.get("source", entry["source"])} for old in (*olds, *own)]
    return catalog.with_entries(part, [*stored.values(), *edited])


def without(catalog: Catalog, part: str, unwanted: Sequence[Entry]) -> Catalog:
    """An unwanted entry with no zone or architecture stands for all."""
    by_name: dict[str, list[Entry]] = {}
    for entry in unwanted:
        by_name.setdefault(entry["name_label" if part == IMAGES else "name"].lower(), []).append(entry)

    def is_unwanted(entry: Entry) -> bool:
        names = {entry.get("name", ""), entry["name_label"]} if part == IMAGES else {entry["name"]}
        return any(_covers(other, entry) for name in names for other in by_name.get(name.lower(), ()))

    return catalog.with_entries(part, (entry for entry in catalog.entries(part) if not is_unwanted(entry)))


def _covers(pattern: Entry, entry: Entry) -> bool:
    has = {"zone": None, "architecture": AMD64, **entry}
    return all(pattern.get(key, has[key]) == has[key] for key in ("zone", "architecture"))
