"""Reads ci-operator's cluster-profiles-config.yaml: a mapping with `cluster_profiles`, or the older bare list."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import folded, near_miss, plain_name
from ..._input.fields import Fields, MapOf, Nested
from ..._input.locations import Findings, Place
from ..._input.manifests import lookup
from .fields import PROFILE_RULES, names_by, owner_problems, with_owners
from .model import Exempt
from .patterns import pattern

_MOST_EXCEPTIONS = 1000
_TITLE = ("cluster_profiles",)
_TELLING = ("owners", "cluster_type", "lease_type", "secret", "set_members", "config_map")


@dataclass(frozen=True)
class ProfileEntry:
    place: Place
    values: dict[str, Any]


@dataclass
class ProfilesConfig:
    """What all the files of one run say."""

    profiles: dict[str, ProfileEntry] = field(default_factory=dict)
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    exceptions: list[Exempt] = field(default_factory=list)

    def add(self, document: Any, place: Place, findings: Findings) -> None:
        if _is_listed_profile(document, place):
            self._add_profile(document, place, findings)
            return
        problems: list[str] = []
        values = _FILE.read(document, problems)
        for spelling, clusters in values.get("konflux", {}).get("cluster_groups", {}).items():
            name = _GROUP.read({"group": spelling}, problems, "konflux.cluster_groups: the ").get("group")
            if name and self.groups.setdefault(name, clusters) != clusters:
                problems.append(f"the Konflux group {name} is given twice, with other clusters. Keep one.")
        self.exceptions += values.get("cluster_profile_sets_config", {}).get("tests_exceptions", ())
        findings.faults_of(place, "", problems)
        for index, item in enumerate(values.get("cluster_profiles", ())):
            at = Place(place.file, f"{place.part}, cluster_profiles[{index}]".removeprefix(", "))
            self._add_profile(item, at, findings)

    def _add_profile(self, item: Any, place: Place, findings: Findings) -> None:
        problems: list[str] = []
        if isinstance(item, dict):
            older = lookup(item, "name") is None
            item = {"name" if older and folded(key) == "profile" else key: v for key, v in item.items() if v != []}
        values = _PROFILE.read(item, problems)
        problems += owner_problems(values)
        name = values.get("name", "")
        if name in self.profiles:
            problems.append(f"is also declared in {self.profiles[name].place}. Rename or remove one.")
        if values.pop("config_map", None):
            findings.warn(Place(place.file), "config_map has no effect. Put its files in the profile's secret.")
        findings.faults_of(place, name, problems)
        if not problems:
            self.profiles[name] = ProfileEntry(place, with_owners(values))


def is_profiles_config(document: Any, place: Place) -> bool:
    if not isinstance(document, dict):
        return False
    # Ansible's own variables may be called cluster_profile, or list names under cluster_profiles.
    listed = (value for key, value in document.items() if isinstance(value, list) and near_miss(key, _TITLE))
    return (
        any(isinstance(item, dict) for items in listed for item in items)
        or isinstance(lookup(document, *_TITLE), dict)
        or lookup(document, "konflux", "cluster_groups") is not None
        or lookup(document, "cluster_profile_sets_config") is not None
        or _is_listed_profile(document, place)
    )


def _is_listed_profile(item: Any, place: Place) -> bool:
    """Folders hold other files too, so one common word is not enough to go by."""
    if "item" not in place.part:
        return False
    if lookup(item, "profile") is not None:
        return len(item) == 1 or any(near_miss(key, _TELLING) for key in item)
    return lookup(item, "lease_type") is not None or bool(lookup(item, "owners") and lookup(item, "cluster_type"))


def _items(data: Any) -> list[Any]:
    if not isinstance(data, list):
        raise InvalidInput("must be a list, with each profile starting with '- '.")
    return data


def _exceptions(data: Any) -> list[Exempt]:
    rows = [Exempt(*row) for row in islice(_rows(data, 3), _MOST_EXCEPTIONS + 1)]
    if len(rows) > _MOST_EXCEPTIONS:
        raise InvalidInput(f"has over {_MOST_EXCEPTIONS:,} tests. Cover them with fewer expressions.")
    return rows


def _rows(data: Any, levels: int) -> Iterator[tuple[str, ...]]:
    if levels and isinstance(data, dict):
        for key, value in data.items():
            yield from ((pattern(key), *rest) for rest in _rows(value, levels - 1))
    elif not levels and isinstance(data, list) and all(isinstance(test, str) for test in data):
        yield from ((pattern(test),) for test in data)
    elif data is not None:
        raise InvalidInput("must nest regular expressions as in {org/repo: {branch: {variant: [test]}}}.")


_GROUP = Fields({"group": plain_name})
_PROFILE = Fields({**PROFILE_RULES, "config_map": str}, required=("name",))
_FILE = Fields(
    {
        "cluster_profiles": Nested(_items),
        "konflux": Fields({"cluster_groups": MapOf(names_by(plain_name))}),
        "cluster_profile_sets_config": Fields({"tests_exceptions": Nested(_exceptions)}),
    }
)
