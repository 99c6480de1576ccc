"""Profiles that the files leave without a name, or leave out altogether."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from .._providers.devices.model import Device
from .._providers.profiles.model import Profile, Zone


def with_names(profiles: Sequence[Profile], references: Mapping[str, set[str]]) -> list[Profile]:
    """Name each bare profile as the documents in its file agree, else those in its folder, else after its file.

    `references` holds the providerRefs of each file.
    """
    unnamed = [PurePath(profile.place.file) for profile in profiles if not profile.name]
    taken = {profile.name for profile in profiles}
    stems = {file.stem.lower() for file in unnamed}
    rivals = Counter(scope for file in unnamed for scope in (file, file.parent))
    wanted = defaultdict(set)
    for file_name, names in references.items():
        for scope in (PurePath(file_name), PurePath(file_name).parent):
            wanted[scope].update(names - taken)

    def name_for(file: PurePath) -> str:
        stem = file.stem.lower()
        for scope in (file, file.parent):
            free = {name for name in wanted[scope] if name == stem or name not in stems}
            if rivals[scope] == 1 and len(free) == 1:
                return free.pop()
        return stem

    return [replace(profile, name=profile.name or name_for(PurePath(profile.place.file))) for profile in profiles]


def implied_by(rows: Iterable[Device], known: Container[str]) -> list[Profile]:
    """A bare-metal profile for each site of a spreadsheet that is not known, with the zones that its rows name."""
    sites: dict[str, tuple[Device, dict[str, str]]] = {}
    for row in rows:
        _, zones = sites.setdefault(row.provider, (row, {"default": "default"}))
        if row.zone:
            zones.setdefault(row.zone.lower(), row.zone)
    return [
        Profile(first.place, site, "baremetal", site, tuple(Zone(name, name == "default") for name in zones.values()))
        for site, (first, zones) in sites.items()
        if site not in known
    ]
