"""SkyCluster's Image and InstanceType documents."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..._base.names import plain_name, secret_name
from ..._input.fields import Fields, Nested
from ..._input.locations import Findings, Place
from ..._input.manifests import ENVELOPE, UNUSED_METADATA
from .fields import read_entries
from .model import IMAGES, INSTANCE_TYPES, Entry

PART_OF_KIND = {"image": IMAGES, "instancetype": INSTANCE_TYPES}
_LIST_FIELD = {IMAGES: "images", INSTANCE_TYPES: "offerings"}
_DOCUMENTS = {
    part: Fields(
        {
            **ENVELOPE,
            "metadata": Fields({"name": secret_name, **UNUSED_METADATA}, required=("name",)),
            "spec": Fields({"providerRef": plain_name, name: Nested(lambda data: data)}, required=("providerRef",)),
        },
        required=("metadata", "spec"),
    )
    for part, name in _LIST_FIELD.items()
}


@dataclass(frozen=True)
class Listing:
    """Entries for one part of one provider's catalog, under the name of their document."""

    place: Place
    source: str
    provider: str
    part: str
    entries: list[Entry]


def read_listing(document: dict[str, Any], kind: str, place: Place, findings: Findings) -> Listing:
    part, problems = PART_OF_KIND[kind], list[str]()
    values = _DOCUMENTS[part].read(document, problems)
    name, spec = values.get("metadata", {}).get("name", ""), values.get("spec", {})
    entries = read_entries(part, spec.get(_LIST_FIELD[part]), problems, f"spec.{_LIST_FIELD[part]}")
    findings.faults_of(place, name, problems)
    return Listing(place, name, spec.get("provider_ref", ""), part, entries)
