"""The modules lease and lease_info."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from .._base.errors import InvalidInput
from .._formats.lease_fields import holder, resource_names, time_to_live, waiting_time
from .._formats.options import check_positive, read_option
from .._leases import leasing, pool_views
from .._leases.pool_records import POOL, pool_from, pool_record
from .._leases.pools import lease_type
from .._leases.queue import settled
from .._store.store import Store
from .lease_pools import with_devices


def carry_out(store: Store, options: Mapping[str, Any]) -> tuple[dict[str, Any], bool]:
    """The result, and whether it is a change."""
    type_, owner = read_option(options, "type", lease_type), read_option(options, "owner", holder)
    request = read_option(options, "request", holder) if "request" in options else owner
    ttl = read_option(options, "ttl", time_to_live) if "ttl" in options else None
    state, lease_id, result = options["state"], options.get("lease_id"), {}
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
    others = [each.request for each in pool.claims if each.owner == owner and each.names]
    if state == "released" and "request" not in options and not (changed or claim) and others:
        store.warnings.append(
            f"Nothing was released. {owner} holds {type_} under the request {others[0]}. Give request."
        )
    return {
        **result,
        "leases": with_devices(store, pool, pool_views.lease_views(type_, claim) if claim else []),
    }, changed


def overview(store: Store, options: Mapping[str, Any]) -> dict[str, Any]:
    records = [pool_record(store, read_option(options, "type", lease_type))] if "type" in options else store.items(POOL)
    pools, owner = [settled(pool_from(record), time.time()) for record in records], options.get("owner", "").strip()
    leases, waiting = [], []
    for pool in pools:
        claims = [claim for claim in pool.claims if owner in ("", claim.owner)]
        leases += with_devices(store, pool, [it for claim in claims for it in pool_views.lease_views(pool.type, claim)])
        waiting += [pool_views.waiter_view(pool.type, claim) for claim in claims if not claim.names]
    listed = {"resources": pool_views.resource_views(pools[0])} if "type" in options else {}
    return {"pools": [pool_views.pool_view(pool) for pool in pools], "leases": leases, "waiting": waiting, **listed}
