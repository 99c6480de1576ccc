"""A cluster profile: the credentials and the type of lease that a job gets by naming it, and who may do so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Konflux:
    tenant: str
    clusters: tuple[str, ...] = ()
    cluster_groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Owner:
    """An organisation or a Konflux tenant. `repos` of None is the whole organisation, and an empty one is nobody."""

    org: str | None = None
    repos: tuple[str, ...] | None = None
    konflux: Konflux | None = None


@dataclass(frozen=True)
class Exempt:
    """Regular expressions for the jobs that may name a set's member directly. `repo` is matched with `org/repo`."""

    repo: str
    branch: str
    variant: str
    test: str


@dataclass(frozen=True)
class Profile:
    name: str
    cluster_type: str
    lease_type: str
    secret: str | None = None
    ip_pool_lease_type: str | None = None
    set_members: tuple[str, ...] = ()
    owners: tuple[Owner, ...] = ()
    image_format: str | None = None
    tests_exceptions: tuple[Exempt, ...] = ()
    # A set with no owners, as ci-operator reads it: any organisation gets its members, whoever owns them.
    opens_members: bool = False


@dataclass(frozen=True)
class Caller:
    """Who a job says it is: a repository's test, or a Konflux tenant on a cluster."""

    org: str | None = None
    repo: str | None = None
    branch: str | None = None
    variant: str | None = None
    test: str | None = None
    tenant: str | None = None
    cluster: str | None = None


Groups = Mapping[str, tuple[str, ...]]


def usual_lease_type(name: str) -> str:
    return f"{name}-quota-slice"


def usual_secret(name: str) -> str:
    return f"cluster-secrets-{name}"


def member_named_by(lease_name: str) -> str | None:
    """A set's resources are called `member--region--anything`."""
    parts = lease_name.split("--")
    return parts[0] if len(parts) >= 3 else None
