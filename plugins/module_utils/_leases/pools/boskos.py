"""Reads Boskos' resource file, bare or inside its ConfigMap."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import shown
from ..._input.fields import Fields, Nested, texts, whole_number
from ..._input.locations import Findings, Place
from ..._input.manifests import lookup
from ..._input.yaml_documents import read_documents
from .model import PoolSpec, lease_type, resource_name

_WITHOUT_EFFECT = ("lifespan", "config", "needs")
_TOP_LEVEL = re.compile(r'^(?:\{\s{0,20}")?resources"?:', re.MULTILINE)
_COUNTED = re.compile(r'\b(?:names|max-count)"?:')


@dataclass
class BoskosConfig:
    """What all the files of one run say. `places` has where each type is first named."""

    pools: dict[str, PoolSpec] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    _type_of: dict[str, str] = field(default_factory=dict)

    def add(self, document: Any, place: Place, findings: Findings) -> None:
        for key, text in _embedded(document).items():
            for at, inner in read_documents(text, f"{place}, data.{key}", findings):
                self._add_file(inner, at, findings)
        if _has_resources(document):
            self._add_file(document, place, findings)

    def _add_file(self, document: Any, place: Place, findings: Findings) -> None:
        items = lookup(document, "resources")
        if not isinstance(items, list):
            findings.fault(place, "resources must be a list, with each type starting with '- '.")
            return
        for index, item in enumerate(items):
            self._add_entry(item, Place(place.file, f"{place.part}, resources[{index}]".removeprefix(", ")), findings)
        if unused := [name for name in _WITHOUT_EFFECT if any(lookup(item, name) for item in items)]:
            findings.warn(place, f"these have no effect, since a pool only lends names: {', '.join(unused)}.")

    def _add_entry(self, item: Any, place: Place, findings: Findings) -> None:
        problems: list[str] = []
        values = _ENTRY.read(item, problems)
        names = self._names(values, problems)
        if not problems:
            least, most = values.get("min_count", 0), values.get("max_count", 0)
            pool = PoolSpec(values["type"], names or None, least, most, values.get("state", "free"))
            try:
                self.pools[pool.type] = self._merged(_checked(pool), self.places.setdefault(pool.type, place), findings)
            except InvalidInput as error:
                problems.append(str(error))
        findings.faults_of(place, values.get("type", ""), problems)

    def _names(self, values: dict[str, Any], problems: list[str]) -> list[str]:
        names = []
        for index, text in enumerate(values.get("names", ())):
            try:
                name = resource_name(text.strip())
            except InvalidInput as error:
                problems.append(f"names[{index}] {error}")
                continue
            if name in self._type_of:
                problems.append(f"names[{index}] {name} is already a resource of {self._type_of[name]}. Keep one.")
            self._type_of.setdefault(name, values.get("type", "another type"))
            names.append(name)
        return names

    def _merged(self, pool: PoolSpec, first_at: Place, findings: Findings) -> PoolSpec:
        first = self.pools.get(pool.type)
        if first is None or first == pool:
            return pool
        if not (first.names and pool.names):
            raise InvalidInput(f"is also declared in {first_at}, and only lists of names can be merged. Keep one.")
        merged = replace(first, names=[*first.names, *pool.names])
        if first.initial_state == pool.initial_state:
            return merged
        findings.warn(first_at, f"{pool.type} is given as free and as dirty, so all its new resources start dirty.")
        return replace(merged, initial_state="dirty")


def is_boskos_config(document: Any) -> bool:
    return _has_resources(document) or bool(_embedded(document))


def _has_resources(document: Any) -> bool:
    """Kustomize and Terraform have a list of that name too."""
    items = lookup(document, "resources")
    return isinstance(items, list) and not lookup(document, "kind") and any(map(_is_entry, items))


def _is_entry(item: Any) -> bool:
    sized = any(lookup(item, name) is not None for name in ("names", "min-count", "max-count"))
    return sized or bool(lookup(item, "type") and lookup(item, "state") in ("free", "dirty"))


def _embedded(document: Any) -> dict[str, str]:
    data = lookup(document, "data")
    if str(lookup(document, "kind")).strip().lower() != "configmap" or not isinstance(data, dict):
        return {}
    return {key: v for key, v in data.items() if isinstance(v, str) and _TOP_LEVEL.search(v) and _COUNTED.search(v)}


def _checked(pool: PoolSpec) -> PoolSpec:
    if pool.names and (pool.min_count or pool.max_count):
        raise InvalidInput("has both names and counts. Keep the names, or min-count and max-count.")
    if not pool.names and not pool.max_count:
        raise InvalidInput("has no resources. Give names, or a max-count of 1 or more.")
    if pool.min_count > pool.max_count:
        raise InvalidInput(f"min-count {pool.min_count} is above max-count {pool.max_count}. Lower it.")
    return pool


def _state(text: str) -> str:
    if text.lower() not in ("free", "dirty"):
        raise InvalidInput(
            f"{shown(text)} is not one that a resource can start in here. "
            "Use free, or dirty to hold it back until a janitor frees it."
        )
    return text.lower()


_ENTRY = Fields(
    {
        "type": lease_type,
        "state": _state,
        "names": Nested(texts),
        "min-count": whole_number,
        "max-count": whole_number,
        **dict.fromkeys(_WITHOUT_EFFECT),
    },
    required=("type",),
)
