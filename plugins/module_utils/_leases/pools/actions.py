"""The modules lease and lease_info."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.errors import InvalidInput
from ..._input.options import check_positive, read_option
from ..._store.store import Store
from . import leasing, views
from .edit import with_devices
from .fields import holder, resource_names, time_to_live, waiting_time
from .model import Pool, lease_type
from .queue import settled
from .records import POOL, pool_from, pool_record, stored_pool
from .requests import is_default, only_request


def carry_out(store: Store, options: Mapping[str, Any]) -> tuple[dict[str, Any], bool]:
    """The result, and whether it is a change."""
    type_, owner = read_option(options, "type", lease_type), read_option(options, "owner", holder)
    ttl = read_option(options, "ttl", time_to_live) if "ttl" in options else None
    state, lease_id, result = options["state"], options.get("lease_id"), {}
    if "request" in options:
        request = read_option(options, "request", holder)
    elif state == "acquired":
        request = owner  # Only without Ansible: the action plugin gives every acquisition a request.
    else:
        request = only_request(_current(store, type_), owner, lease_id)
    if "names" in options and state != "released":
        raise InvalidInput("names is for state: released. A lease takes whichever resources have rested longest.")
    if state == "acquired":
        check_positive(options, "count")
        how = {"count": options["count"], "wait": read_option(options, "wait", waiting_time), "dirty": options["dirty"]}
        changed = leasing.acquire(store, type_, owner, request, ttl=ttl or leasing.DEFAULT_TTL, **how).is_new
    elif state == "renewed":
        changed = bool(leasing.renew(store, type_, owner, request, ttl=ttl, lease_id=lease_id))
    else:
        names = resource_names(options["names"]) if "names" in options else None
        back = leasing.release(store, type_, owner, request, dirty=options["dirty"], names=names, lease_id=lease_id)
        result, changed = {"released": back}, bool(back)
    pool = pool_from(pool_record(store, type_))
    claim = pool.claim_of(request)
    others = [each.request for each in pool.claims if each.owner == owner and each.names and not is_default(each)]
    if state == "released" and not (changed or claim) and others:
        store.warnings.append(
            f"Nothing was released. {owner} holds {type_} under another request, {others[0]}. To release that, "
            "give it as request."
        )
    return {
        **result,
        "leases": with_devices(store, pool, views.lease_views(type_, claim) if claim else []),
    }, changed


def _current(store: Store, type_: str) -> Pool:
    """A pool that is gone has no leases, and the renewal or release says what that means."""
    return settled(stored_pool(store, type_) or Pool(type_), store.now())


def overview(store: Store, options: Mapping[str, Any]) -> dict[str, Any]:
    records = [pool_record(store, read_option(options, "type", lease_type))] if "type" in options else store.items(POOL)
    pools, owner = [settled(pool_from(record), store.now()) for record in records], options.get("owner", "").strip()
    leases, waiting = [], []
    for pool in pools:
        claims = [claim for claim in pool.claims if owner in ("", claim.owner)]
        leases += with_devices(store, pool, [it for claim in claims for it in views.lease_views(pool.type, claim)])
        waiting += [views.waiter_view(pool.type, claim) for claim in claims if not claim.names]
    listed = {"resources": views.resource_views(pools[0])} if "type" in options else {}
    return {"pools": [views.pool_view(pool) for pool in pools], "leases": leases, "waiting": waiting, **listed}
