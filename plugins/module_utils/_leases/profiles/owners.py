"""Who may use a profile. A job says itself who it is, so this guards against mistakes only."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import astuple

from ..._base.errors import NotOwner
from ..._base.names import shown, some_of
from .model import Caller, Groups, Konflux, Owner, Profile
from .patterns import any_row_matches

_MIRROR_ORG = "openshift-priv"
# Their mirrors keep the repository's name. Any other organisation's are called `org-repo`.
_UNPREFIXED_ORGS = ("openshift", "openshift-eng", "operator-framework", "redhat-cne", "openshift-assisted", "ViaQ")
_MOST_NAMED = 10


def check_caller(profile: Profile, caller: Caller, groups: Groups, sets: Sequence[Profile]) -> None:
    """`sets` are those that have the profile as a member."""
    if any(each.konflux and _is_tenant(each.konflux, caller, groups) for each in profile.owners):
        return
    if not caller.org or (profile.owners and not any(_is_repository(each, caller) for each in profile.owners)):
        raise NotOwner(_refusal(profile, caller, groups))
    job = (f"{caller.org}/{caller.repo or ''}", caller.branch or "", caller.variant or "", caller.test or "")
    if sets and not any_row_matches([astuple(row) for each in sets for row in each.tests_exceptions], job):
        names = [each.name for each in sets]
        raise NotOwner(
            f"The cluster profile {profile.name} is a member of a set, and {_called(caller)} may not name it directly. "
            f"Use {' or '.join(names[:_MOST_NAMED])}, or list the test in the set's tests_exceptions.",
            sets=names,
        )


def check_members(profile: Profile, caller: Caller, groups: Groups, profiles: Mapping[str, Profile]) -> None:
    """In a set with no owners, each member's own apply: the lease may pick any of them."""
    for member in () if profile.opens_members else _restricted_members(profile, profiles):
        if not _is_owner(member, caller, groups):
            raise NotOwner(
                f"The set {profile.name} has no owners, so those of each member apply. "
                f"{_refusal(member, caller, groups)} Or give the set owners, which then count alone."
            )


def opened_members(profile: Profile, profiles: Mapping[str, Profile]) -> list[str]:
    """Those that have owners, and that any organisation gets through this set."""
    return [member.name for member in _restricted_members(profile, profiles) if profile.opens_members]


def undefined_groups(profile: Profile, groups: Groups) -> list[str]:
    named = {group for each in profile.owners if each.konflux for group in each.konflux.cluster_groups}
    return sorted(named - groups.keys())


def _restricted_members(profile: Profile, profiles: Mapping[str, Profile]) -> list[Profile]:
    members = () if profile.owners else profile.set_members
    return [profiles[name] for name in members if name in profiles and profiles[name].owners]


def _is_owner(profile: Profile, caller: Caller, groups: Groups) -> bool:
    return any(
        _is_tenant(each.konflux, caller, groups) if each.konflux else _is_repository(each, caller)
        for each in profile.owners
    )


def _clusters(owner: Konflux, groups: Groups) -> list[str]:
    return sorted({*owner.clusters, *(cluster for name in owner.cluster_groups for cluster in groups.get(name, ()))})


def _is_tenant(owner: Konflux, caller: Caller, groups: Groups) -> bool:
    return owner.tenant == caller.tenant and caller.cluster in _clusters(owner, groups)


def _is_repository(owner: Owner, caller: Caller) -> bool:
    repo = caller.repo
    if owner.org and caller.org == _MIRROR_ORG != owner.org:
        prefix = "" if owner.org in _UNPREFIXED_ORGS else f"{owner.org}-"
        if not repo or not repo.startswith(prefix):
            return False
        repo = repo.removeprefix(prefix)
    elif owner.org != caller.org:
        return False
    return owner.repos is None or repo in owner.repos


def _refusal(profile: Profile, caller: Caller, groups: Groups) -> str:
    refused = f"The cluster profile {profile.name} is not for {_called(caller)}."
    if not profile.owners:
        return f"{refused} It has no owners, so any organisation may use it, but no Konflux tenant. Give org."
    for owner in profile.owners:
        if owner.repos and owner.org == caller.org and not caller.repo:
            return (
                f"{refused} Only some of its repositories may use it ({some_of(owner.repos, _MOST_NAMED)}), "
                "so the repository must be named. Give repo, which is profile_run_repo in the role."
            )
    # The entry that the caller just misses must not be lost in a long list.
    own = {name.lower() for name in (caller.org, caller.tenant) if name}
    owners = sorted(profile.owners, key=lambda each: _name(each).lower() not in own)
    names = {_name(each) for each in owners}
    miscased = own & {name.lower() for name in names} and not names & {caller.org, caller.tenant}
    return (
        f"{refused} Its owners are: {some_of((_described(each, groups) for each in owners), _MOST_NAMED, '; ')}. "
        f"{'Letter case counts. ' if miscased else ''}Name one of those, or add an owner with cluster_profile."
    )


def _name(owner: Owner) -> str:
    return owner.konflux.tenant if owner.konflux else owner.org or ""


def _described(owner: Owner, groups: Groups) -> str:
    if owner.konflux:
        undefined = [f"the undefined group {name}" for name in owner.konflux.cluster_groups if name not in groups]
        clusters = some_of([*_clusters(owner.konflux, groups), *undefined], _MOST_NAMED) or "no cluster"
        return f"the Konflux tenant {owner.konflux.tenant} (on {clusters})"
    repos = "every repository" if owner.repos is None else some_of(owner.repos, _MOST_NAMED) or "no repository"
    return f"{owner.org} ({repos})"


def _called(caller: Caller) -> str:
    if caller.org:
        return shown(f"{caller.org}/{caller.repo}" if caller.repo else caller.org)
    if caller.tenant:
        return (
            f"the Konflux tenant {shown(caller.tenant)} on {shown(caller.cluster) if caller.cluster else 'no cluster'}"
        )
    return "a job that names no org"
