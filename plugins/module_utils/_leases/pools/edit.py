"""lease_pool, and the devices behind a pool's names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._base.errors import InvalidInput, NotFound
from ..._base.names import shown, suggestion
from ..._input.fields import Fields, MapOf, Nested
from ..._input.options import read_options
from ..._providers.snapshot import Snapshot
from ..._providers.views import DeviceView, device_views
from ..._store.store import Store
from .fields import resource_names
from .model import Pool, PoolSpec
from .records import save_pools, spec_of, stored_pool
from .views import DeviceLeaseView, LeaseView

_EQUAL = ("provider", "cluster", "zone", "type")
_CHOICE = Fields(
    {
        "names": Nested(lambda data: resource_names(map(str, data) if isinstance(data, list) else [str(data)])),
        **dict.fromkeys((*_EQUAL, "model"), str.lower),
        "labels": MapOf(str),
    }
)
_DEVICES = Fields({"devices": _CHOICE})
_COUNTS = ("min_count", "max_count")


def edit_pool(store: Store, type_: str, options: Mapping[str, Any]) -> None:
    old = stored_pool(store, type_)
    forms = ["names" in options, "devices" in options, any(name in options for name in _COUNTS)]
    if sum(forms) > 1 or not (old or any(forms)):
        raise InvalidInput("A pool has names, or devices, or a max_count with perhaps a min_count. Give one of those.")
    spec = spec_of(old) if old else PoolSpec(type_)
    if "names" in options:
        spec = replace(spec, names=resource_names(options["names"]), of_devices=False)
    elif "devices" in options:
        spec = replace(spec, names=_chosen_devices(store, options), of_devices=True)
    elif any(forms):
        spec = replace(spec, names=None, of_devices=False)
    given = {name: options[name] for name in (*_COUNTS, "initial_state", "on_expiry") if name in options}
    save_pools(store, [replace(spec, **given)])


def with_devices(store: Store, pool: Pool | None, leases: list[LeaseView]) -> list[LeaseView]:
    """Each lease of a pool of devices gets its `device`, as device_node_info has it."""
    if not (pool and pool.of_devices and leases):
        return leases
    devices = device_views(Snapshot(store))
    if gone := [each["name"] for each in leases if each["name"] not in devices]:
        store.warnings.append(f"The store no longer has the device {gone[0]}. Run lease_pool for {pool.type} again.")
    return [DeviceLeaseView(**each, device=devices.get(each["name"])) for each in leases]


def _chosen_devices(store: Store, options: Mapping[str, Any]) -> list[str]:
    if not (choice := read_options(_DEVICES, options)["devices"]):
        raise InvalidInput(f"devices is empty. Choose them by any of: {', '.join(_CHOICE.names)}.")
    devices, named = device_views(Snapshot(store)), set(choice.get("names", ()))
    if unknown := sorted(named - devices.keys()):
        raise NotFound(f"The store has no device {shown(unknown[0])}. {suggestion(unknown[0], devices)}")
    chosen = [
        name
        for name, device in sorted(devices.items())
        if ("names" not in choice or name in named)
        and all(str(device.get(field)).lower() == choice[field] for field in _EQUAL if field in choice)
        and choice.get("model", "") in _models(device)
        and choice.get("labels", {}).items() <= device["labels"].items()
    ]
    if not chosen:
        raise NotFound(f"None of the store's {len(devices)} devices matches devices. See device_node_info.")
    return chosen


def _models(device: DeviceView) -> str:
    """Its own, and those of its accelerators."""
    parts = (device["configs"], *device["configs"].values())
    return " ".join(
        str(part.get(key, "")) for part in parts if isinstance(part, dict) for key in ("name", "model")
    ).lower()
