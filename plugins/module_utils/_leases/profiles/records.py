"""Cluster profiles and Konflux groups as the store keeps them. A renamed field here is a new format of the store."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.errors import NotFound
from ..._base.names import shown, suggestion
from ..._base.plain import plain
from ..._store.backends.contract import Content
from ..._store.decoding import decoded
from ..._store.store import Kind, Record, Store
from .model import Caller, Exempt, Groups, Konflux, Owner, Profile, member_named_by
from .owners import check_caller, check_members

CLUSTER_PROFILE = Kind("cluster-profile")
KONFLUX_GROUP = Kind("konflux-group")


def profile_for(store: Store, name: str, caller: Caller) -> Profile:
    profiles = stored_profiles(store)
    profile = profiles.get(name.strip().lower())
    if not profile:
        raise NotFound(
            f"The store {store.backend.location} has no cluster profile {shown(name)}. {suggestion(name, profiles)} "
            "Add one with cluster_profile or fleet_apply."
        )
    groups = stored_groups(store)
    check_caller(profile, caller, groups, sets_by_member(profiles).get(profile.name, ()))
    check_members(profile, caller, groups, profiles)
    return profile


def member_for(store: Store, profile: Profile, lease_name: str) -> Profile:
    """The profile whose secret goes with the lease: this one or, for a set, the member that the lease's name picks."""
    if not profile.set_members:
        return profile
    name = member_named_by(lease_name)
    if not name or name not in profile.set_members:
        raise NotFound(
            f"The resource {lease_name} picks no member of the set {profile.name}. Call each resource of the pool "
            f"{profile.lease_type} MEMBER--REGION--ANYTHING, with one of: {', '.join(profile.set_members[:10])}."
        )
    record = store.get(CLUSTER_PROFILE, name)
    if not record:
        raise NotFound(f"The member {name} of the set {profile.name} is not in the store. Add it with cluster_profile.")
    return profile_from(record)


def stored_profiles(store: Store) -> dict[str, Profile]:
    return {record.name: profile_from(record) for record in store.items(CLUSTER_PROFILE)}


def stored_groups(store: Store) -> Groups:
    return {record.name: tuple(record.body["clusters"]) for record in store.items(KONFLUX_GROUP)}


def sets_by_member(profiles: Mapping[str, Profile]) -> dict[str, list[Profile]]:
    sets: dict[str, list[Profile]] = {}
    for profile in profiles.values():
        for member in profile.set_members:
            sets.setdefault(member, []).append(profile)
    return sets


def profile_body(profile: Profile) -> Content:
    return {name: value for name, value in plain(profile).items() if name != "name" and value}


def profile_from(record: Record) -> Profile:
    fields, where = _with_tuples(record.body), f"cluster profile {record.name}"
    fields["owners"] = tuple(_owner_from(_with_tuples(owner), where) for owner in fields.get("owners", ()))
    fields["tests_exceptions"] = tuple(decoded(Exempt, where, row) for row in fields.get("tests_exceptions", ()))
    return decoded(Profile, where, fields, record.name)


def _owner_from(fields: dict[str, Any], where: str) -> Owner:
    if "konflux" in fields:
        fields = {**fields, "konflux": decoded(Konflux, where, _with_tuples(fields["konflux"]))}
    return decoded(Owner, where, fields)


def _with_tuples(body: Content) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in body.items()}
