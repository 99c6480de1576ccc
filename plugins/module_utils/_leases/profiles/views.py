"""Cluster profiles as the modules return them, with what each still lacks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._base.errors import NotOwner
from ..._base.plain import plain
from ..._providers.records import SECRET
from ..._store.store import Store
from ..pools.records import POOL, pool_from
from .model import Caller, Profile, member_named_by
from .owners import check_caller, check_members, opened_members
from .records import sets_by_member, stored_groups, stored_profiles

# Where ci-operator's steps look for a cloud's credentials, by the first word of the cluster type.
_CREDENTIALS = {"aws": ".awscred", "gcp": "gce.json", "azure4": "osServicePrincipal.json", "openstack": "clouds.yaml"}
_FIELDS = ("name", "cluster_type", "lease_type", "secret", "ip_pool_lease_type", "image_format")
_LISTS = ("owners", "set_members", "tests_exceptions")

Lack = dict[str, str]


class Views:
    """The names of a secret's keys are not sealed, so this needs no master key."""

    def __init__(self, store: Store) -> None:
        self.profiles = stored_profiles(store)
        self._groups = stored_groups(store)
        self._sets = sets_by_member(self.profiles)
        self._keys = {record.name: record.body["keys"] for record in store.items(SECRET)}
        self._pools = {record.name: record for record in store.items(POOL)}

    def of(self, profile: Profile, caller: Caller | None = None) -> dict[str, Any]:
        lacks = [*self._pool_lacks(profile), *self._member_lacks(profile), *self._secret_lacks(profile)]
        view = {name: plain(getattr(profile, name)) for name in (*_FIELDS, *_LISTS)}
        view["member_of"] = [each.name for each in self._sets.get(profile.name, ())]
        view["opens"] = opened_members(profile, self.profiles)
        view |= {"ready": not lacks, "lacks": lacks}
        if caller:
            refusal = self._refusal(profile, caller)
            view |= {"allowed": not refusal, "refusal": refusal}
        return view

    def _refusal(self, profile: Profile, caller: Caller) -> str | None:
        try:
            check_caller(profile, caller, self._groups, self._sets.get(profile.name, ()))
            check_members(profile, caller, self._groups, self.profiles)
        except NotOwner as error:
            return str(error)
        return None

    def _pool_lacks(self, profile: Profile) -> Iterator[Lack]:
        name = profile.lease_type
        if name not in self._pools:
            yield _lack("pool", name, f"Make the pool {name} with lease_pool, or apply Boskos' file with fleet_apply.")
            return
        pool = pool_from(self._pools[name])
        if not pool.largest_size:
            yield _lack("pool", name, f"The pool {name} is empty. Give it resources with lease_pool.")
        elif profile.set_members:
            stray = next((each for each in pool.members if member_named_by(each) not in profile.set_members), None)
            if stray or pool.is_dynamic:
                which = "A dynamic pool's resources pick" if pool.is_dynamic else f"The resource {stray} picks"
                yield _lack("pool", name, f"{which} no member. Call each resource of {name} MEMBER--REGION--ANYTHING.")

    def _member_lacks(self, profile: Profile) -> Iterator[Lack]:
        """A member needs no pool of its own."""
        for name in profile.set_members:
            if name in self.profiles:
                yield from self._secret_lacks(self.profiles[name])
            else:
                yield _lack("member", name, f"Add the profile {name} with cluster_profile, or take it out of the set.")

    def _secret_lacks(self, profile: Profile) -> Iterator[Lack]:
        name, key = profile.secret, _CREDENTIALS.get(profile.cluster_type.lower().partition("-")[0])
        if name and name not in self._keys:
            yield _lack("secret", name, f"Add the secret {name} with fleet_secret.")
        if name and key and key not in self._keys.get(name, ()):
            yield _lack("key", key, f"Put the cloud's credentials in the key {key} of {name}, with fleet_secret.")


def _lack(what: str, name: str, remedy: str) -> Lack:
    return {"what": what, "name": name, "remedy": remedy}
