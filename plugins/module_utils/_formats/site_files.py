"""Reads every file of a site into records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .._base.errors import InvalidInput
from .._base.names import near_miss, shown
from .._providers.devices import Device
from .._providers.findings import Findings, Place
from .._providers.profiles import Profile
from .device_csv import read_device_table
from .files import read_text
from .manifests import lookup, read_manifests
from .secrets import Secret, read_secret
from .skycluster import is_bare_profile, read_device, read_profile
from .unnamed_profiles import implied_by, with_names


@dataclass
class Declared:
    profiles: list[Profile] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)
    secrets: dict[str, list[Secret]] = field(default_factory=dict)


def read_site_files(files: Iterable[Path], findings: Findings) -> Declared:
    declared = Declared()
    rows: list[Device] = []
    references: dict[str, set[str]] = defaultdict(set)
    for path in files:
        try:
            text = read_text(path)
        except InvalidInput as error:
            findings.unreadable(Place(str(path)), str(error))
            continue
        if path.suffix.lower() == ".csv":
            table = list(read_device_table(text, path, findings))
            rows += table
            declared.devices += table
        else:
            references[str(path)] = _add_manifests(text, str(path), declared, findings)
    for device in declared.devices:
        if device.provider:
            references[device.place.file].add(device.provider)
    declared.profiles = with_names(declared.profiles, references) or implied_by(rows)
    return declared


def _add_manifests(text: str, file: str, declared: Declared, findings: Findings) -> set[str]:
    """Returns the profiles that the file's other kinds refer to."""
    references = set()
    for place, kind, document in read_manifests(text, file, findings):
        if kind == "devicenode":
            declared.devices.append(read_device(document, place, findings))
        elif kind == "providerprofile" or (not kind and is_bare_profile(document)):
            declared.profiles.append(read_profile(document, place, findings, bare=not kind))
        elif kind == "secret":
            secret = read_secret(document, place)
            declared.secrets.setdefault(secret.name, []).append(secret)
        elif lookup(document, "spec", "deviceSpec") or lookup(document, "deviceSpec"):
            findings.unreadable(place, "has a deviceSpec, but is of another kind or none. Write `kind: DeviceNode`.")
        elif kind and near_miss(kind, ("ProviderProfile",)) and lookup(document, "spec", "zones"):
            findings.unreadable(place, f"unknown kind {shown(kind)}. Did you mean ProviderProfile?")
        elif isinstance(provider := lookup(document, "spec", "providerRef"), str):
            references.add(provider.lower())
    return references
