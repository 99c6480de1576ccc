"""SkyCluster's ProviderProfile documents, whole or bare, as our records."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import folded, label_value, plain_name, shown
from ..._input.fields import Fields, ListOf, Nested, Rule, flag
from ..._input.locations import Findings, Place
from ..._input.manifests import ENVELOPE, PREFIX, UNUSED_METADATA
from ..._input.options import as_texts
from .model import Profile, Zone
from .settings import SETTINGS

_NEEDS = ("platform", "region", "zones")
ZONE_RULES: dict[str, Rule] = {"name": label_value, "defaultZone": flag, "enabled": flag}
ZONE_DETAILS = ("locationName", "borderGroup", "type")


def _settings(data: Any) -> dict[str, Any]:
    """An annotation holds only text, so a list or a mapping may be written as JSON."""
    if not isinstance(data, dict):
        raise InvalidInput("must map names to values.")
    settings = {key[len(PREFIX) :]: value for key, value in data.items() if key.lower().startswith(PREFIX)}
    for key, value in settings.items():
        try:
            if isinstance(value, str) and value.startswith(("{", "[")):
                settings[key] = as_texts(json.loads(value))
        except (ValueError, RecursionError):
            raise InvalidInput(f"has {shown(PREFIX + key)}, which is not valid JSON. Check its quotes.") from None
    return settings


def _forms(*, whole: bool) -> dict[bool, Fields]:
    """By whether the document is bare. The inventory passes over what only the store keeps."""
    detail = str if whole else None
    spec: dict[str, Rule] = {
        "platform": plain_name,
        "region": label_value,
        "zones": ListOf(Fields(ZONE_RULES | dict.fromkeys(ZONE_DETAILS, detail), required=("name",))),
        "enabled": flag,
        "regionAlias": detail,
        "continent": detail,
        "egressCosts": Nested(lambda data: data),
    }
    metadata = {"name": plain_name, **UNUSED_METADATA, "annotations": Nested(_settings) if whole else None}
    full = {**ENVELOPE, "metadata": Fields(metadata, ("name",)), "spec": Fields(spec, _NEEDS)}
    bare = {**spec, "name": plain_name, "metadata": Fields(metadata)}
    return {False: Fields(full, required=("metadata", "spec")), True: Fields(bare, _NEEDS)}


_FORMS = {whole: _forms(whole=whole) for whole in (False, True)}


def is_bare_profile(document: dict[str, Any]) -> bool:
    # Two of the three, so that a profile with one misspelt is reported rather than passed over.
    return sum(folded(key) in _NEEDS for key in document) >= 2


def read_profile(document: dict[str, Any], place: Place, findings: Findings, *, bare: bool, whole: bool) -> Profile:
    """A bare profile may come back without a name."""
    problems: list[str] = []
    values = _FORMS[whole][bare].read(document, problems)
    metadata = values.pop("metadata", {})
    name = values.pop("name", "")
    name = metadata.get("name") or name
    spec = {"platform": "", "region": "", **(values if bare else values.get("spec", {}))}
    zones = zones_from(spec.pop("zones", ()), problems)
    settings = SETTINGS.read(metadata.get("annotations", {}), problems, PREFIX)
    findings.faults_of(place, name, problems)
    return Profile(place, name, zones=zones, settings=settings, **spec)


def zones_from(items: Iterable[Mapping[str, Any]], problems: list[str]) -> tuple[Zone, ...]:
    zones = tuple(
        Zone(**{"default" if key == "default_zone" else key: value for key, value in item.items()})
        for item in items
        if "name" in item
    )
    if len({zone.name.lower() for zone in zones}) < len(zones):
        problems.append("two zones have one name. Rename or remove one.")
    return zones
