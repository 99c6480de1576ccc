"""Records as the modules return them. Every field is always there, as None if it is not known."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from .catalog.model import INSTANCE_TYPES, Catalog, accelerator_from
from .catalog.offerings import FPGA, GPU, Image, Offering
from .devices.model import Device, with_founders
from .profiles import Profile
from .records import MACHINE, SECRET
from .rules import by_provider, why_not_ready
from .snapshot import Snapshot

View = dict[str, Any]
_PROFILE_FIELDS = ("name", "platform", "region", "continent", "enabled")
_DEVICE_FIELDS = (
    *("name", "provider", "type", "zone", "private_ip", "public_ip", "username", "private_key_file"),
    *("schedulable", "jump", "ssh_port", "host_key", "labels", "configs", "instance_id", "launched"),
)


def profile_views(snapshot: Snapshot, profiles: Iterable[Profile]) -> list[View]:
    sites = by_provider(snapshot.devices.values())
    views = []
    for profile in profiles:
        catalog, devices = snapshot.catalog(profile.name), sites.get(profile.name, [])
        reason = why_not_ready(profile, catalog, devices, snapshot.records(SECRET))
        default = profile.zone(None)
        views.append(
            {
                **_fields(profile, _PROFILE_FIELDS),
                "region_alias": profile.region_alias or profile.region,
                "zones": [asdict(zone) for zone in profile.zones],
                "default_zone": default and default.name,
                "settings": profile.settings,
                "devices": len(devices),
                **catalog_counts(profile, catalog),
                "ready": reason is None,
                "reason": reason or "",
            }
        )
    return views


def catalog_counts(profile: Profile, catalog: Catalog) -> View:
    offerings, found = catalog.offerings(profile), catalog.found_for(profile)
    return {
        "images": len(catalog.images(profile)),
        "instance_types": len({offering.name for offering in offerings}),
        "offerings": len(offerings),
        "unpriced": len({offering.name for offering in offerings if offering.price is None}),
        "discovered": found and found.at,
    }


def device_views(snapshot: Snapshot) -> dict[str, View]:
    machines = snapshot.records(MACHINE)
    return {
        device.name: _device(device, snapshot.profiles.get(device.provider))
        | _machine(machines[device.name].body if device.name in machines else {})
        for device in with_founders(list(snapshot.devices.values()))
    }


def _device(device: Device, profile: Profile | None) -> View:
    block = device.configs.get("gpu", {})
    gpu = accelerator_from(GPU, block)
    return {
        **_fields(device, _DEVICE_FIELDS),
        "platform": profile and profile.platform,
        "region": profile and profile.region,
        "cluster": device.cluster_name,
        "k3s_role": device.role,
        "private_key_secret": device.secret and {"name": device.secret.name, "key": device.secret.key},
        "gpus": gpu.count * gpu.fraction if gpu else 0,
        "gpu_throughput": {"value": block.get("count"), "unit": block["unit"]} if gpu and "unit" in block else None,
    }


def _machine(body: Mapping[str, Any]) -> View:
    launch, offering = body.get("launch", {}), body.get("offering", {})
    return {
        **{name: launch.get(name) for name in ("instance_type", "image", "architecture", "spot")},
        "price": offering.get("spot_price" if launch.get("spot") else "price"),
        "currency": offering.get("currency"),
    }


def offering_views(profile: Profile, catalog: Catalog, offerings: Iterable[Offering]) -> list[View]:
    found = catalog.found_for(profile)
    priced_by_hand = {(each["name"], each.get("zone")) for each in catalog.entries(INSTANCE_TYPES) if "price" in each}
    views = []
    for offering in offerings:
        gpu = next((each for each in offering.accelerators or () if each.kind == GPU), None)
        by_hand = priced_by_hand & {(offering.name, offering.zone), (offering.name, None)}
        priced = offering.price is not None or offering.spot_price is not None
        views.append(
            {
                **_where(profile),
                **_fields(offering, offering.__dataclass_fields__),
                "accelerators": [asdict(each) | {"resource": each.resource} for each in offering.accelerators or ()],
                "gpus": offering.cards(GPU),
                "gpu_model": gpu and gpu.model,
                "gpu_manufacturer": gpu and gpu.manufacturer,
                "gpu_memory_mib": gpu and gpu.memory_mib,
                "fpgas": offering.cards(FPGA),
                "price_date": found.at[:10] if found and priced and not by_hand else None,
            }
        )
    return views


def image_view(profile: Profile, image: Image) -> View:
    return _where(profile) | asdict(image)


def _where(profile: Profile) -> View:
    return {"provider": profile.name, "platform": profile.platform, "region": profile.region}


def _fields(record: object, names: Iterable[str]) -> View:
    return {name: getattr(record, name) for name in names}
