"""The one way in which cluster profiles and Konflux groups are written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

from ..._providers.rules import refuse_if_any
from ..._store.store import Store
from .model import Profile, usual_lease_type, usual_secret
from .owners import opened_members, undefined_groups
from .records import CLUSTER_PROFILE, KONFLUX_GROUP, profile_body, profile_from, sets_by_member, stored_groups

# What each name's fields should become. A field of None goes back to its default, and a name with None is removed.
Edits = Mapping[str, Mapping[str, Any] | None]


def edited(name: str, old: Profile | None, values: Mapping[str, Any]) -> Profile:
    stored = {field.name: getattr(old, field.name) for field in fields(Profile)} if old else {}
    given = {key: value for key, value in {**stored, **values, "name": name}.items() if value}
    # What a file opened does not extend to members that are chosen afterwards.
    is_open = values.get("opens_members", old and old.opens_members and given.get("set_members") == old.set_members)
    given["opens_members"] = bool(is_open and "set_members" in given and "owners" not in given)
    usual = {"cluster_type": name, "lease_type": usual_lease_type(name), "secret": usual_secret(name)}
    return Profile(**usual | given | ({"secret": None} if "set_members" in given else {"tests_exceptions": ()}))


class Plan:
    """The store's profiles as the edits would leave them. `write` raises Stale if one has changed since."""

    def __init__(self, store: Store, edits: Edits) -> None:
        self._store, self._edits = store, edits
        self._records = {record.name: record for record in store.items(CLUSTER_PROFILE)}
        self.before = {name: profile_from(record) for name, record in self._records.items()}
        self.after = {name: each for name, each in self.before.items() if name not in edits} | {
            name: edited(name, self.before.get(name), values) for name, values in edits.items() if values is not None
        }
        self._sets = sets_by_member(self.after)

    def problems(self) -> Iterator[tuple[str, str]]:
        """Each with the name of the edited profile that has it."""
        for name, values in self._edits.items():
            if values is None or not (members := self.after[name].set_members):
                continue
            if values.get("secret"):
                yield (
                    name,
                    "a set uses the secret of the member that it leases. Leave out secret, or clear set_members.",
                )
            for member in members:
                if member in self.after and self.after[member].set_members:
                    yield name, f"its member {member} is a set, and sets do not nest. List plain profiles only."
            for outer in self._sets.get(name, ()):
                if outer.name not in self._edits:
                    yield name, f"it is a member of {outer.name}, and sets do not nest. Take it out of that first."

    def write(self) -> None:
        for name in self.before.keys() - self.after.keys():
            users = [each.name for each in self._sets.get(name, ())]
            refuse_if_any(users, f"The cluster profile {name}", "Take it out of those sets first.")
        # Sets are written first: until a profile's set is there, nothing keeps a job from naming it directly.
        for name in sorted(self._edits, key=lambda name: not (name in self.after and self.after[name].set_members)):
            if name in self.after:
                self._store.write(CLUSTER_PROFILE, name, self._records.get(name), profile_body(self.after[name]))
            elif name in self._records:
                self._store.remove(CLUSTER_PROFILE, self._records[name])

    def warnings(self) -> Iterator[str]:
        groups = stored_groups(self._store)
        saved = [self.after[name] for name in self._edits if name in self.after]
        for profile in self.after.values():
            opened = opened_members(profile, self.after)
            if opened and self._edits.keys() & {profile.name, *opened}:
                yield (
                    f"The set {profile.name} has no owners, so by ci-operator's rule any organisation gets these "
                    f"members, whoever owns them: {', '.join(opened)}. To close them, give the set owners."
                )
        for group in sorted({group for profile in saved for group in undefined_groups(profile, groups)}):
            yield (
                f"The Konflux group {group} is not defined, so it admits no cluster. "
                "Define it under konflux.cluster_groups, with fleet_apply."
            )


def write_groups(store: Store, groups: Mapping[str, tuple[str, ...] | None]) -> None:
    for name, clusters in groups.items():
        record = store.get(KONFLUX_GROUP, name)
        if clusters is not None:
            store.write(KONFLUX_GROUP, name, record, {"clusters": sorted(clusters)})
        elif record:
            store.remove(KONFLUX_GROUP, record)
