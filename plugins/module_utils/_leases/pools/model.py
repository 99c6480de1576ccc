"""A pool of resources, and what it is made of. No I/O, and no clock."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import is_subdomain, secret_name, shown

FREE, DIRTY = STATES = ("free", "dirty")
MOST_RESOURCES = 50_000


@dataclass(frozen=True)
class PoolSpec:
    """With None for `names`, the pool makes up its own members, between the two counts."""

    type: str
    names: Sequence[str] | None = None
    min_count: int = 0
    max_count: int = 0
    initial_state: str = FREE
    on_expiry: str | None = None
    of_devices: bool = False


@dataclass(frozen=True)
class Claim:
    """A place in the queue, and a lease once it has `names`. It ends at `expires` unless it is renewed."""

    id: int
    request: str
    owner: str
    # The state of the resources that it wants.
    state: str
    count: int
    ttl: int
    expires: float
    # Until its holder has seen it, a lease lasts only as long as its place in the queue would have.
    seen: bool = False
    dirty_if_lost: bool = False
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pool:
    """Each member is in `free`, in `dirty` or in one claim. Both lists start with the one that has rested longest.

    A claim can also hold a former member. `claims` are in the order of their arrival. `lost` has digests of requests
    whose leases have expired, and `latest` tells the audit trail of the last acquisition or release.
    """

    type: str
    members: Sequence[str] = ()
    free: Sequence[str] = ()
    dirty: Sequence[str] = ()
    claims: Sequence[Claim] = ()
    min_count: int = 0
    max_count: int = 0
    initial_state: str = FREE
    on_expiry: str = FREE
    of_devices: bool = False
    next_id: int = 1
    lost: Sequence[str] = ()
    latest: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_dynamic(self) -> bool:
        return self.max_count > 0

    @property
    def largest_size(self) -> int:
        return self.max_count or len(self.members)

    @property
    def held(self) -> list[str]:
        return [name for claim in self.claims for name in claim.names]

    def claim_of(self, request: str) -> Claim | None:
        return next((claim for claim in self.claims if claim.request == request), None)

    def idle(self, state: str) -> Sequence[str]:
        return self.free if state == FREE else self.dirty

    def with_idle(self, state: str, names: Sequence[str]) -> Pool:
        return replace(self, free=names) if state == FREE else replace(self, dirty=names)


def lease_type(text: str) -> str:
    return secret_name(text).lower()


def resource_name(text: str) -> str:
    if not (text.isascii() and is_subdomain(text.lower())):
        raise InvalidInput(
            f"{shown(text)} cannot name a resource. "
            "Use at most 253 letters, digits, '-' and '.', with a letter or digit at each end."
        )
    return text.lower()


def check_spec(spec: PoolSpec) -> None:
    size = spec.max_count if spec.names is None else len(spec.names)
    if size > MOST_RESOURCES:
        raise InvalidInput(f"The pool {spec.type} would have {size:,} resources. Keep to {MOST_RESOURCES:,}.")
    if spec.names is None and not (spec.max_count > 0 and 0 <= spec.min_count <= spec.max_count):
        raise InvalidInput(
            f"The pool {spec.type} has min_count {spec.min_count} and max_count {spec.max_count}. "
            "Give names, or a max_count of 1 or more that is no less than min_count."
        )


def reshaped(old: Pool | None, spec: PoolSpec) -> Pool:
    """Members that stay keep their state. One that is taken out while it is held stays with its holder."""
    old = old or Pool(spec.type)
    made_up = old.members if old.is_dynamic else ()
    members = list(dict.fromkeys(made_up if spec.names is None else spec.names))
    kept, known = set(members), {*old.members, *old.held}
    pool = replace(
        old,
        members=members,
        free=[name for name in old.free if name in kept],
        dirty=[name for name in old.dirty if name in kept],
        min_count=spec.min_count if spec.names is None else 0,
        max_count=spec.max_count if spec.names is None else 0,
        initial_state=spec.initial_state,
        on_expiry=spec.on_expiry or old.on_expiry,
        of_devices=spec.of_devices,
    )
    new = [name for name in members if name not in known]
    pool = pool.with_idle(pool.initial_state, [*pool.idle(pool.initial_state), *new])
    return within_counts(pool)


def within_counts(pool: Pool) -> Pool:
    """A dynamic pool that is too large loses idle members, and the rest as they come back."""
    if not pool.is_dynamic:
        return pool
    if surplus := set([*pool.free, *pool.dirty][: max(len(pool.members) - pool.max_count, 0)]):
        members, free, dirty = (
            [it for it in part if it not in surplus] for part in (pool.members, pool.free, pool.dirty)
        )
        return replace(pool, members=members, free=free, dirty=dirty)
    return grown(pool, pool.min_count - len(pool.members))


def grown(pool: Pool, by: int) -> Pool:
    if not (new := [str(uuid.uuid4()) for _ in range(min(by, pool.max_count - len(pool.members)))]):
        return pool
    return replace(pool, members=[*pool.members, *new]).with_idle(
        pool.initial_state, [*pool.idle(pool.initial_state), *new]
    )
