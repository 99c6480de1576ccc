"""fleet_export: which documents, and the file that holds them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._base.errors import InvalidInput, NotFound
from .._base.files import text_or_empty, write_text
from .._base.names import folded, shown
from .._base.text import decoded
from .._capacity.records import stored_ledger
from .._clusters.records import selected
from .._input.locations import Findings
from .._input.yaml_documents import parse_documents
from .._providers.catalog.model import IMAGES, INSTANCE_TYPES
from .._providers.rules import by_provider
from .._providers.snapshot import Snapshot
from .._resources.fields import ocean_document
from .._resources.records import stored_definitions
from .._store.store import Store
from . import documents as exports
from .documents import Document
from .grants_file import GRANTS, grants_document

_DEFINITION = "ExtendedResourceDefinition"
RECORD_KINDS = ("ProviderProfile", "Image", "InstanceType", "DeviceNode", _DEFINITION)
CONFIG_MAP = "ConfigMap"
_KINDS = (*RECORD_KINDS, CONFIG_MAP, GRANTS)
_CONFIG_MAP_BYTES = 1 << 20


def documents(
    snapshot: Snapshot, kinds: Sequence[str], provider: str | None, cluster: str | None
) -> Iterator[Document]:
    wanted = set(map(_kind, kinds))
    if cluster and GRANTS not in wanted:
        raise InvalidInput(f"cluster chooses among {GRANTS}. Give kind: {GRANTS}, or leave it out.")
    sites = by_provider(snapshot.devices.values())
    for profile in [snapshot.profile(provider)] if provider else snapshot.profiles.values():
        catalog, devices = snapshot.catalog(profile.name), sites.get(profile.name, [])
        if "ProviderProfile" in wanted:
            yield exports.profile_document(profile)
        for kind, part in (("Image", IMAGES), ("InstanceType", INSTANCE_TYPES)):
            yield from exports.listing_documents(profile, catalog, part) if kind in wanted else ()
        if "DeviceNode" in wanted:
            yield from map(exports.device_document, devices)
        if CONFIG_MAP in wanted:
            yield (config_map := exports.config_map(profile, catalog, devices))
            if sum(map(len, config_map["data"].values())) > _CONFIG_MAP_BYTES:
                snapshot.store.warnings.append(
                    f"The ConfigMap of {profile.name} is above Kubernetes' limit of 1 MiB. Enable fewer zones."
                )
    if _DEFINITION in wanted and not provider:
        yield from map(ocean_document, stored_definitions(snapshot.store))
    yield from _grants(snapshot.store, cluster) if GRANTS in wanted else ()


def _grants(store: Store, cluster: str | None) -> Iterator[Document]:
    for record in selected(store, [cluster] if cluster else None):
        if (ledger := stored_ledger(store, record.name)).pool or ledger.envelopes or cluster:
            yield grants_document(record.name, ledger)


def save(listed: list[Document], dest: Path, *, check_mode: bool) -> list[tuple[str, str, str]]:
    """The diff, which is empty if the file was as it should be."""
    if not dest.absolute().parent.is_dir() or dest.is_dir():
        raise InvalidInput(f"dest {dest} must name a file in a folder that exists.")
    if dest.suffix.lower() == ".csv":
        raise InvalidInput(f"dest {dest} is a spreadsheet's name, but the export is YAML or JSON. Name a .yaml file.")
    if not listed:
        raise NotFound(f"The store holds nothing of that kind, so {dest} was not written. Check store and kind.")
    before, after = text_or_empty(dest), _as_text(listed, dest)
    if before != after and dest.exists() and not _is_an_export(dest):
        raise InvalidInput(
            f"dest {dest} holds something other than an export, which would be lost. Name another file, or remove it."
        )
    if before != after and not check_mode:
        write_text(dest, after, dest.stat().st_mode & 0o777 if dest.exists() else 0o600)
    return [(str(dest), before, after)] if before != after else []


def _is_an_export(path: Path) -> bool:
    """Else it may be the store, its key or a Secret, which the diff would show too."""
    findings = Findings()
    found = [each for _, each in parse_documents(decoded(path.read_bytes()), path.name, findings)]
    return not findings.faults and all(map(_is_exported, found))


def _is_exported(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    if document.get("kind") == "List" and isinstance(document.get("items"), list):
        return all(map(_is_exported, document["items"]))
    return document.get("kind") in _KINDS or "extendedResourceDefinition" in document


def _as_text(listed: list[Document], dest: Path) -> str:
    if dest.suffix.lower() == ".json":
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": listed}, indent=2) + "\n"
    return exports.as_yaml(listed)


def _kind(text: str) -> str:
    spellings = {folded(kind).removesuffix("s"): kind for kind in _KINDS} | {
        "profile": "ProviderProfile",
        "device": "DeviceNode",
    }
    if kind := spellings.get(folded(text).removesuffix("s")):
        return kind
    why = "is never exported" if folded(text).startswith("secret") else "is unknown"
    raise InvalidInput(f"kind {shown(text)} {why}. Use one of: {', '.join(_KINDS)}.")
