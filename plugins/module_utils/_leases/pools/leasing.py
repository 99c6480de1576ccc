"""Taking, keeping and giving back leases."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..._base.errors import LeaseLost, LeaseUnavailable, NotFound
from ..._store.store import Store
from ..._store.wrapper import retrying
from . import queue
from .model import DIRTY, FREE, Claim, Pool
from .records import POOL, has_room, pool_body, pool_from, pool_record

DEFAULT_TTL = 1800
# The head of the queue looks often, and the others less the further back they are.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 3


@dataclass(frozen=True)
class Lease:
    type: str
    owner: str
    request: str
    id: int
    names: tuple[str, ...]
    expires: float  # by this machine's clock, which may differ from the store's
    ttl: int
    is_new: bool


def acquire(
    store: Store,
    type_: str,
    owner: str,
    request: str,
    *,
    count: int = 1,
    ttl: int = DEFAULT_TTL,
    wait: float = 0.0,
    dirty: bool = False,
    dirty_if_lost: bool = False,
    is_abandoned: Callable[[], bool] = lambda: False,
) -> Lease:
    """All or none. A waiter only reads, but for a sign of life now and then: whoever releases hands over to it."""
    state, deadline = DIRTY if dirty else FREE, time.monotonic() + (0 if store.check_mode else wait)

    def attempt() -> Lease | Pool:
        record, now = pool_record(store, type_), store.now()
        before = pool_from(record)
        after = queue.asked(before, now, owner, request, state, count, ttl, dirty_if_lost)
        old, claim = before.claim_of(request), _claim(after, request)
        is_new_claim = not old or old.id != claim.id
        if is_new_claim:
            store.refuse_if_unaccepted(f"a new lease of {type_}, as jobs may still hold some that the backup lacks")
        if is_new_claim and not has_room(after):
            raise LeaseUnavailable(
                f"The pool {type_} has no room in its record for more than its {len(after.claims) - 1:,} holders and "
                "waiters. Try again later, or use shorter owners and requests."
            )
        is_due = not old or is_new_claim or old.expires - now < queue.place_seconds(ttl) * 2 / 3
        if claim.names or (is_due and time.monotonic() < deadline):
            store.write(POOL, type_, record, pool_body(after))
        return _lease(store, type_, claim, is_new=is_new_claim or not (old and old.seen)) if claim.names else after

    while isinstance(found := retrying(attempt), Pool):
        waiting = [each.request for each in found.claims if not each.names and each.state == state]
        ahead = waiting.index(request)
        if time.monotonic() >= deadline or is_abandoned():
            if wait:
                _change(store, type_, lambda pool, now: queue.withdrawn(pool, now, request))
            raise _all_busy(found, state, count, ahead, wait)
        pause = min(_SHORTEST_PAUSE * (1 + ahead), _LONGEST_PAUSE, queue.place_seconds(ttl) / 6)
        time.sleep(min(pause * random.uniform(0.8, 1.2), max(deadline - time.monotonic(), 0)))
    store.finish()
    return found


def renew(
    store: Store, type_: str, owner: str, request: str, *, ttl: int | None = None, lease_id: int | None = None
) -> Lease:
    try:
        pool = _change(store, type_, lambda pool, now: queue.renewed(pool, now, owner, request, ttl, lease_id))
    except NotFound as error:
        raise LeaseLost(f"The lease is gone with its pool. {error}") from None
    return _lease(store, type_, _claim(pool, request), is_new=False)


def release(
    store: Store,
    type_: str,
    owner: str,
    request: str,
    *,
    dirty: bool = False,
    names: Collection[str] | None = None,
    lease_id: int | None = None,
) -> list[str]:
    """Returns the names that went back. A request that still waits leaves the queue."""
    back: list[str] = []

    def edit(pool: Pool, now: float) -> Pool:
        after, back[:] = queue.released(pool, now, owner, request, DIRTY if dirty else FREE, names, lease_id)
        return after

    _change(store, type_, edit)
    return back


def _change(store: Store, type_: str, edit: Callable[[Pool, float], Pool]) -> Pool:
    def attempt() -> Pool:
        record = pool_record(store, type_)
        pool = edit(pool_from(record), store.now())
        store.write(POOL, type_, record, pool_body(pool))
        return pool

    pool = retrying(attempt)
    # A long job's events must not pile up in the record.
    store.finish()
    return pool


def _claim(pool: Pool, request: str) -> Claim:
    return next(claim for claim in pool.claims if claim.request == request)


def _lease(store: Store, type_: str, claim: Claim, *, is_new: bool) -> Lease:
    expires = claim.expires - store.now() + time.time()
    return Lease(type_, claim.owner, claim.request, claim.id, claim.names, expires, claim.ttl, is_new)


def _all_busy(pool: Pool, state: str, count: int, ahead: int, wait: float) -> LeaseUnavailable:
    owners = sorted({claim.owner for claim in pool.claims if claim.names})
    figures = {"free": len(pool.free), "dirty": len(pool.dirty), "held": len(pool.held), "waiting": ahead}
    holders = f" They are held by {', '.join(owners[:5])}{', ...' if len(owners) > 5 else '.'}" if owners else ""
    janitor = " Dirty ones need a janitor." if state == FREE and pool.dirty else ""
    more = ", or add resources with lease_pool" if state == FREE else ""
    return LeaseUnavailable(
        f"{pool.type} has too few {state} resources to lease {count}{f' after {wait:g} s' if wait else ''}: "
        f"{len(pool.free)} free, {len(pool.dirty)} dirty, {len(pool.held)} held, and {ahead} waiting ahead."
        f"{holders}{janitor} {'Raise' if wait else 'To queue, give'} wait{more}.",
        **figures,
    )
