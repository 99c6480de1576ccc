"""Pools and leases as the modules return them."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TypedDict

from ..._providers.views import DeviceView
from .model import DIRTY, Claim, Pool


class PoolView(TypedDict):
    type: str
    dynamic: bool
    size: int
    min_count: int | None
    max_count: int | None
    initial_state: str
    on_expiry: str
    of_devices: bool
    free: int
    dirty: int
    held: int
    waiting: int
    leaving: list[str]


class ClaimView(TypedDict):
    type: str
    owner: str
    request: str
    lease_id: int
    expires: str


class LeaseView(ClaimView):
    name: str
    ttl: float


class DeviceLeaseView(LeaseView):
    device: DeviceView | None


class WaiterView(ClaimView):
    count: int
    dirty: bool


def pool_view(pool: Pool) -> PoolView:
    return {
        "type": pool.type,
        "dynamic": pool.is_dynamic,
        "size": len(pool.members),
        "min_count": pool.min_count if pool.is_dynamic else None,
        "max_count": pool.max_count or None,
        "initial_state": pool.initial_state,
        "on_expiry": pool.on_expiry,
        "of_devices": pool.of_devices,
        "free": len(pool.free),
        "dirty": len(pool.dirty),
        "held": len(pool.held),
        "waiting": sum(not claim.names for claim in pool.claims),
        "leaving": sorted(set(pool.held) - set(pool.members)),
    }


def resource_views(pool: Pool) -> list[dict[str, str]]:
    states = dict.fromkeys(pool.free, "free") | dict.fromkeys(pool.dirty, "dirty")
    states |= {name: "cleaning" if claim.state == DIRTY else "leased" for claim in pool.claims for name in claim.names}
    return [{"type": pool.type, "name": name, "state": state} for name, state in sorted(states.items())]


def lease_views(type_: str, held: Claim) -> list[LeaseView]:
    return [{"name": name, **_about(type_, held), "ttl": held.ttl} for name in held.names]


def waiter_view(type_: str, claim: Claim) -> WaiterView:
    return {**_about(type_, claim), "count": claim.count, "dirty": claim.state == DIRTY}


def _about(type_: str, held: Claim) -> ClaimView:
    expires = datetime.fromtimestamp(held.expires, UTC).isoformat(timespec="seconds")
    return {"type": type_, "owner": held.owner, "request": held.request, "lease_id": held.id, "expires": expires}
