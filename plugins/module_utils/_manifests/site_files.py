"""Reads every file of a site into records."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from .._base.errors import InvalidInput
from .._base.names import near_miss, shown
from .._input.ciphertext import first_problem, problem_of
from .._input.files import MANIFESTS, find_files, read_text
from .._input.locations import Findings, Place
from .._input.manifests import Manifest, lookup, read_manifests
from .._leases.pools.boskos import BoskosConfig, is_boskos_config
from .._leases.profiles.ci_operator import ProfilesConfig, is_profiles_config
from .._providers.catalog.documents import PART_OF_KIND, Listing, read_listing
from .._providers.devices.documents import read_device
from .._providers.devices.model import Device
from .._providers.devices.spreadsheet import is_table_of_devices, read_devices
from .._providers.profiles.documents import is_bare_profile, read_profile
from .._providers.profiles.model import Profile
from .._providers.secrets import Secret, read_secret
from .._resources.fields import DefinitionRequest, ocean_items, read_ocean
from .grants_file import Grants, is_meant_as_grants, read_grants
from .unnamed_profiles import implied_by, with_names


@dataclass
class Declared:
    """With `whole`, all that the store keeps is read. Without, only what the inventory needs."""

    whole: bool = False
    profiles: list[Profile] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)
    secrets: dict[str, list[Secret]] = field(default_factory=dict)
    listings: list[Listing] = field(default_factory=list)
    definitions: list[DefinitionRequest] = field(default_factory=list)
    cluster_profiles: ProfilesConfig = field(default_factory=ProfilesConfig)
    boskos: BoskosConfig = field(default_factory=BoskosConfig)
    grants: dict[str, Grants] = field(default_factory=dict)
    # What gave nothing, and does not say that it is something else.
    passed_over: list[Place] = field(default_factory=list)
    rows: list[Device] = field(default_factory=list)
    references: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add_files(self, named: Sequence[Path], passed_over: Iterable[Path], findings: Findings) -> None:
        direct = {os.path.realpath(path) for path in named}
        for path in find_files(named, passed_over, findings):
            if path.suffix.lower() in MANIFESTS:
                self._add_manifest_file(path, findings)
            elif path.suffix.lower() != ".txt" or os.path.realpath(path) in direct:
                table = read_devices(path, findings)
                self.rows += table
                self.devices += table
            elif is_table_of_devices(path):
                problem = "holds devices, but a .txt is read only when it is named. Name it, or rename it to .tsv."
                findings.unreadable(Place(str(path)), problem)
            elif Path(path.stem).suffix.lower() in MANIFESTS:
                self.passed_over.append(Place(str(path)))

    def _add_manifest_file(self, path: Path, findings: Findings) -> None:
        try:
            text = read_text(path)
        except InvalidInput as error:
            findings.unreadable(Place(str(path)), str(error))
        else:
            manifests = read_manifests(text, str(path), findings)
            if first := next(manifests, None):
                self.add_manifests(chain([first], manifests), findings)
            else:
                self.passed_over.append(Place(str(path)))

    def add_manifests(self, manifests: Iterable[Manifest], findings: Findings) -> None:
        for manifest in manifests:
            place, kind, document = manifest
            # A Secret's values are checked when they are used, and what is passed over may hold anything.
            if kind == "secret" or not (problem := first_problem(document)):
                self._add(manifest, findings)
            elif Declared(self.whole)._add(manifest, Findings()) or (
                self.whole and problem_of(lookup(document, "kind"))
            ):
                findings.unreadable(place, problem)
            else:
                self._add(manifest, findings)

    def _add(self, manifest: Manifest, findings: Findings) -> bool:
        """False if it is passed over."""
        place, kind, document = manifest
        if kind == "devicenode":
            self.devices.append(read_device(document, place, findings))
        elif kind == "providerprofile" or (not kind and is_bare_profile(document)):
            self.profiles.append(read_profile(document, place, findings, bare=not kind, whole=self.whole))
        elif kind == "secret":
            secret = read_secret(document, place)
            self.secrets.setdefault(secret.name, []).append(secret)
        elif self.whole and is_meant_as_grants(kind, document):
            read_grants(document, kind, place, self.grants, findings)
        else:
            return self._add_other(manifest, findings)
        return True

    def settle_profiles(self, stored: Container[str]) -> None:
        """Name the bare profiles or, if there are none at all, imply those of a spreadsheet's new sites."""
        for device in self.devices:
            if device.provider:
                self.references[device.place.file].add(device.provider)
        self.profiles = with_names(self.profiles, self.references) or implied_by(self.rows, stored)

    def _add_other(self, manifest: Manifest, findings: Findings) -> bool:
        place, kind, document = manifest
        provider = lookup(document, "spec", "providerRef")
        if isinstance(provider, str):
            self.references[place.file].add(provider.strip().lower())
        if lookup(document, "spec", "deviceSpec") or lookup(document, "deviceSpec"):
            findings.unreadable(place, "has a deviceSpec, but is of another kind or none. Write `kind: DeviceNode`.")
        elif kind and near_miss(kind, ("ProviderProfile",)) and lookup(document, "spec", "zones"):
            findings.unreadable(place, f"unknown kind {shown(kind)}. Did you mean ProviderProfile?")
        elif self.whole and kind in PART_OF_KIND:
            self.listings.append(read_listing(document, kind, place, findings))
        elif self.whole and (items := ocean_items(document)) is not None:
            self.definitions += read_ocean(document, items, place, findings)
        elif self.whole and not kind and is_profiles_config(document, place):
            self.cluster_profiles.add(document, place, findings)
        elif self.whole and is_boskos_config(document):
            self.boskos.add(document, place, findings)
        elif self.whole and provider and (lookup(document, "spec", "images") or lookup(document, "spec", "offerings")):
            findings.unreadable(place, "is a catalog of another kind or none. Write `kind: Image` or InstanceType.")
        else:
            self.passed_over += [] if kind else [place]
            if self.whole:
                findings.warn(
                    place, f"passed over, since {f'its kind is {shown(kind)}' if kind else 'it has no kind'}."
                )
            return False
        return True


def read_site_files(
    named: Iterable[Path], findings: Findings, stored: Container[str], passed_over: Iterable[Path] = ()
) -> Declared:
    declared = Declared()
    declared.add_files(list(named), passed_over, findings)
    declared.settle_profiles(stored)
    return declared
