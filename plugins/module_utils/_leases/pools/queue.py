"""Who gets what, and when. Whoever writes a pool also ends what has expired and serves the queue. No I/O."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..._base.errors import Conflict, InvalidInput, LeaseLost, LeaseUnavailable, NotOwner
from ..._base.names import shown
from .model import DIRTY, FREE, STATES, Claim, Pool, grown, within_counts
from .requests import is_default

PLACE_SECONDS = 30
MOST_LOST = 1000
_NAMES_NOTED = 3


def place_seconds(ttl: int) -> int:
    """How long a place in the queue lasts without a sign of life."""
    return min(ttl, PLACE_SECONDS)


def settled(pool: Pool, now: float) -> Pool:
    if expired := [claim for claim in pool.claims if claim.expires <= now]:
        lost = [digest for claim in expired if claim.seen for digest in _digests(claim)]
        alive = [claim for claim in pool.claims if claim.expires > now]
        pool = replace(pool, claims=alive, lost=[*pool.lost, *lost][-MOST_LOST:])
        states = [_state_on_expiry(pool, claim) for claim in expired]
        for state in STATES:
            names = [name for claim, its in zip(expired, states, strict=True) if its == state for name in claim.names]
            pool = _taken_back(pool, names, state)
    return _served(_served(pool, FREE), DIRTY)


def asked(
    pool: Pool, now: float, owner: str, request: str, state: str, count: int, ttl: int, dirty_if_lost: bool = False
) -> Pool:
    """With the request in the queue, or holding its lease. Asking again is a sign of life, and takes no more."""
    pool = settled(pool, now)
    claim = _own_claim(pool, owner, request)
    if claim and (claim.state, claim.count) != (state, count):
        raise Conflict(
            f"The request {shown(request)} is already for {claim.count} {claim.state} of {pool.type}. "
            "Release that first, or give this one a request of its own."
        )
    if not (claim and claim.names) and count > pool.largest_size:
        raise LeaseUnavailable(
            f"The pool {pool.type} has at most {pool.largest_size} resource(s), so {count} can never be leased. "
            "Ask for fewer, or add some with lease_pool."
        )
    if not claim:
        claim = Claim(pool.next_id, request, owner, state, count, ttl, now + place_seconds(ttl))
        lost = [each for each in pool.lost if each not in _digests(claim)]
        pool = settled(replace(pool, claims=[*pool.claims, claim], next_id=pool.next_id + 1, lost=lost), now)
        claim = pool.claim_of(request) or claim
    if not claim.names:
        return _with(pool, replace(claim, expires=now + place_seconds(ttl)))
    held = _with(pool, replace(claim, ttl=ttl, expires=now + ttl, seen=True, dirty_if_lost=dirty_if_lost))
    return held if claim.seen else _noted(held, "acquired", claim, claim.names)


def withdrawn(pool: Pool, now: float, request: str) -> Pool:
    """Without a request that has not seen a lease. What was just handed to it goes to the next."""
    claim = pool.claim_of(request)
    if not claim or claim.seen:
        return pool
    return settled(_taken_back(_without(pool, claim), claim.names, claim.state), now)


def renewed(pool: Pool, now: float, owner: str, request: str, ttl: int | None, lease_id: int | None) -> Pool:
    pool = settled(pool, now)
    claim = _own_claim(pool, owner, request)
    if not (claim and claim.seen and lease_id in (None, claim.id)):
        raise _lost(pool, request)
    return _with(pool, replace(claim, ttl=ttl or claim.ttl, expires=now + (ttl or claim.ttl)))


def released(
    pool: Pool, now: float, owner: str, request: str, state: str, names: Collection[str] | None, lease_id: int | None
) -> tuple[Pool, list[str]]:
    """Also returns the names that went back. Releasing again is no fault, but releasing too late is."""
    pool = settled(pool, now)
    claim = _own_claim(pool, owner, request)
    if (claim and lease_id not in (None, claim.id)) or (not claim and _digest(request) in pool.lost):
        raise _lost(pool, request)
    if not claim or not claim.seen:
        return withdrawn(pool, now, request), []
    if names is not None and (unknown := sorted(set(names) - {*pool.members, *pool.held})) and not pool.is_dynamic:
        raise InvalidInput(f"The pool {pool.type} has no resource {shown(unknown[0])}. Give its full name.")
    leaving = set(claim.names if names is None else names)
    back, kept = [it for it in claim.names if it in leaving], tuple(it for it in claim.names if it not in leaving)
    if not back:
        return pool, []
    pool = _with(pool, replace(claim, names=kept)) if kept else _without(pool, claim)
    return _noted(settled(_taken_back(pool, back, state), now), f"released to {state}", claim, back), back


def _state_on_expiry(pool: Pool, claim: Claim) -> str:
    """What nobody saw was never used, and what a janitor did not finish is still dirty."""
    if not claim.seen or claim.state == DIRTY:
        return claim.state
    return DIRTY if claim.dirty_if_lost else pool.on_expiry


def _served(pool: Pool, state: str) -> Pool:
    """Strictly in order: one that needs several is not overtaken, unless the pool has become too small for it."""
    claims = list(pool.claims)
    for index, claim in enumerate(claims):
        if claim.names or claim.state != state or claim.count > pool.largest_size:
            continue
        if pool.is_dynamic and state == FREE:
            # New members that start dirty are on their way through a janitor.
            cleaning = sum(len(each.names) for each in claims if each.state == DIRTY)
            coming = len(pool.dirty) + cleaning if pool.initial_state == DIRTY else 0
            larger = grown(pool, claim.count - len(pool.free) - coming)
            pool = larger if len(larger.free) >= claim.count or pool.initial_state == DIRTY else pool
        idle = pool.idle(state)
        if len(idle) < claim.count:
            break
        claims[index] = replace(claim, names=tuple(idle[: claim.count]))
        pool = pool.with_idle(state, idle[claim.count :])
    return replace(pool, claims=claims)


def _taken_back(pool: Pool, names: Sequence[str], state: str) -> Pool:
    if not names:
        return pool
    members = set(pool.members)
    return within_counts(pool.with_idle(state, [*pool.idle(state), *(name for name in names if name in members)]))


def _own_claim(pool: Pool, owner: str, request: str) -> Claim | None:
    claim = pool.claim_of(request)
    if claim and claim.owner != owner:
        raise NotOwner(f"The request {shown(request)} of {pool.type} is {shown(claim.owner)}'s. Use one of your own.")
    return claim


def _with(pool: Pool, claim: Claim) -> Pool:
    return replace(pool, claims=[claim if each.id == claim.id else each for each in pool.claims])


def _without(pool: Pool, claim: Claim) -> Pool:
    return replace(pool, claims=[each for each in pool.claims if each.id != claim.id])


def _noted(pool: Pool, action: str, claim: Claim, names: Sequence[str]) -> Pool:
    who = {"lease_id": claim.id, "owner": claim.owner, "request": claim.request}
    return replace(pool, latest={"action": action, **who, "count": len(names), "names": list(names[:_NAMES_NOTED])})


def _lost(pool: Pool, request: str) -> LeaseLost:
    has_expired = _digest(request) in pool.lost
    why = "has expired" if has_expired else "was released, or has ended long ago"
    remedy = "Renew sooner, or give a longer ttl." if has_expired else "audit_info shows who released it."
    return LeaseLost(
        f"The lease of {shown(request)} on {pool.type} {why}, and someone else may have its resources now. "
        f"Stop using them. {remedy}"
    )


def _digests(claim: Claim) -> list[str]:
    """A later run may know a lease only by its owner."""
    return list(dict.fromkeys(map(_digest, (claim.request, claim.owner) if is_default(claim) else (claim.request,))))


def _digest(request: str) -> str:
    return hashlib.sha256(request.encode()).hexdigest()[:12]
