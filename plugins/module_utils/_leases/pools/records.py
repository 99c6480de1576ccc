"""A pool is one record, so that no two runs can take the same resource."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace

from ..._base.errors import Conflict, InUse, InvalidInput, NotFound
from ..._base.names import shown, suggestion
from ..._store.backends.contract import MAX_RECORD_BYTES, Content
from ..._store.decoding import refuse_unknown
from ..._store.store import Kind, Record, Store
from ..._store.wrapper import retrying
from .model import Claim, Pool, PoolSpec, check_spec, reshaped
from .queue import MOST_LOST, settled

_SETTINGS = ("type", "min_count", "max_count", "initial_state", "on_expiry", "of_devices")
_FIELDS = (*_SETTINGS, "next_id", "names", "members", "free", "dirty", "claims", "lost", "latest")
_NAMES_SHOWN = 20
# For the record's envelope, the digests of lost leases, and audit events that are not copied out yet.
_RESERVE_BYTES = 150_000 + 16 * MOST_LOST
# The most that a member's place in a list, a UUID, and a claim but for its texts can take.
_INDEX_BYTES, _UUID_BYTES, _CLAIM_BYTES = 7, 26, 90


def _summary(body: Content) -> Content:
    """It stays small, whatever the pool's size. Renewals, the queue and a dynamic pool's growth are no events."""
    names = sorted(body["names"][: body["members"]]) if not body["max_count"] else []
    digest = hashlib.sha256(" ".join(names).encode()).hexdigest()[:12]
    listed = names if len(names) <= _NAMES_SHOWN else f"{len(names)} names, sha256:{digest}"
    return {**{name: body[name] for name in _SETTINGS}, "names": listed, "lease": body["latest"]}


POOL = Kind("lease-pool", _summary)


def pool_body(pool: Pool) -> Content:
    """Each name stands once, and only an edit moves it. So the record's size does not depend on who holds what."""
    index = {name: number for number, name in enumerate(dict.fromkeys([*pool.members, *pool.held]))}
    return {
        **{name: getattr(pool, name) for name in (*_SETTINGS, "next_id")},
        "names": list(index),
        "members": len(pool.members),
        "free": [index[name] for name in pool.free],
        "dirty": [index[name] for name in pool.dirty],
        "claims": [
            [
                it.id,
                it.request,
                it.owner,
                it.state,
                it.count,
                it.ttl,
                round(it.expires, 3),
                it.seen,
                it.dirty_if_lost,
                numbers,
            ]
            for it in pool.claims
            for numbers in [[index[name] for name in it.names]]
        ],
        "lost": list(pool.lost),
        "latest": dict(pool.latest),
    }


def pool_from(record: Record) -> Pool:
    body, named = record.body, record.body["names"].__getitem__
    # A claim is a row, so a newer release's field shows as a longer one.
    longer = ["claims[]" for row in body["claims"] if len(row) > len(Claim.__dataclass_fields__)][:1]
    refuse_unknown(f"lease pool {record.name}", [*body, *longer], _FIELDS)
    return Pool(
        **{name: body[name] for name in (*_SETTINGS, "next_id", "lost", "latest")},
        members=body["names"][: body["members"]],
        free=list(map(named, body["free"])),
        dirty=list(map(named, body["dirty"])),
        claims=[replace(Claim(*row), names=tuple(map(named, numbers))) for *row, numbers in body["claims"]],
    )


def has_room(pool: Pool) -> bool:
    """Whether it fits its record whatever is renewed, released, handed over or grown from here on."""
    names = list(dict.fromkeys([*pool.members, *pool.held]))
    made_up = max(pool.max_count, len(pool.members)) if pool.is_dynamic else 0
    given = names[len(pool.members) :] if made_up else names
    texts = json.dumps([[claim.request, claim.owner] for claim in pool.claims])
    size = (
        len(zlib.compress(json.dumps(given, separators=(",", ":")).encode())) * 1.1
        + made_up * _UUID_BYTES
        + (made_up + len(given)) * _INDEX_BYTES
        + len(texts)
        + len(pool.claims) * _CLAIM_BYTES
    )
    return size + _RESERVE_BYTES <= MAX_RECORD_BYTES


def pool_record(store: Store, type_: str) -> Record:
    record = store.get(POOL, type_)
    if not record:
        advice = suggestion(type_, (each.name for each in store.items(POOL)))
        raise NotFound(f"The store has no lease type {shown(type_)}. {advice} lease_pool makes one.")
    return record


def stored_pool(store: Store, type_: str) -> Pool | None:
    record = store.get(POOL, type_)
    return pool_from(record) if record else None


def save_pools(store: Store, specs: Sequence[PoolSpec]) -> None:
    for spec in specs:
        check_spec(spec)
    before = _all_pools(store)
    planned = {spec.type: _reshaped(before.get(spec.type), spec, store.now()) for spec in specs}
    if shared := _shared_name(before | planned):
        raise InvalidInput(f"{shared} Take it out of one. If it is held, it stays in its pool until it is released.")
    for spec in specs:
        _save(store, spec)
        dirty = before[spec.type].dirty if spec.type in before and spec.names is not None else ()
        if dropped := sorted(set(dirty) - set(spec.names or ())):
            store.warnings.append(
                f"These left the pool {spec.type} dirty, and would count as new if put back: {', '.join(dropped[:10])}."
            )
    if shared := _shared_name(_all_pools(store)):
        # Another run has put it into its pool meanwhile.
        for spec in specs:
            _save(store, spec_of(before[spec.type]) if spec.type in before else PoolSpec(spec.type, []))
        raise Conflict(f"{shared} Another run has just added it, so the change was taken back.")


def remove_pools(store: Store, types: Sequence[str]) -> None:
    def unused(type_: str) -> Record | None:
        record = store.get(POOL, type_)
        claims = settled(pool_from(record), store.now()).claims if record else ()
        if owners := sorted({claim.owner for claim in claims}):
            raise InUse(
                f"The pool {type_} is held or waited for by {', '.join(owners[:10])}. "
                "Run again once they are done. To stop new leases meanwhile, give it an empty list of names.",
                used_by=owners,
            )
        return record

    def remove(type_: str) -> None:
        retrying(lambda: store.remove(POOL, record) if (record := unused(type_)) else None)

    for step in (unused, remove):
        for type_ in types:
            step(type_)


def spec_of(pool: Pool) -> PoolSpec:
    return PoolSpec(
        **{name: getattr(pool, name) for name in _SETTINGS}, names=None if pool.is_dynamic else pool.members
    )


def _all_pools(store: Store) -> dict[str, Pool]:
    now = store.now()
    return {record.name: settled(pool_from(record), now) for record in store.items(POOL)}


def _reshaped(old: Pool | None, spec: PoolSpec, now: float) -> Pool:
    pool = settled(reshaped(old and settled(old, now), spec), now)
    # One that is no larger than it was always fits.
    if not has_room(pool) and not (old and _is_within(pool, old)):
        raise InvalidInput(f"The pool {spec.type} would not fit its record. Give fewer or shorter names, or split it.")
    return pool


def _is_within(pool: Pool, old: Pool) -> bool:
    return pool.max_count <= old.max_count and set(pool.members) <= set(old.members)


def _save(store: Store, spec: PoolSpec) -> None:
    def attempt() -> None:
        old = pool_from(record) if (record := store.get(POOL, spec.type)) else None
        pool = _reshaped(old, spec, store.now())
        if not old or _settings(pool) != _settings(old):
            store.write(POOL, spec.type, record, pool_body(pool))

    retrying(attempt)


def _settings(pool: Pool) -> tuple[object, ...]:
    spec = spec_of(pool)
    return astuple(replace(spec, names=None)), spec.names is not None and set(spec.names)


def _shared_name(pools: dict[str, Pool]) -> str | None:
    names = {type_: {*pool.members, *pool.held} for type_, pool in pools.items()}
    counts = Counter(name for each in names.values() for name in each)
    if not (twice := sorted(name for name, count in counts.items() if count > 1)):
        return None
    types = " and ".join(type_ for type_, each in names.items() if twice[0] in each)
    return f"The resource {twice[0]} would be in the pools {types}, and so could have two holders."
