"""Discovers an OpenStack region's flavors and Ubuntu images."""

from __future__ import annotations

from collections import defaultdict

from ...catalog.offerings import Offering
from ..contract import Account, Discovery
from .connection import Region
from .errors import well_formed
from .flavors import accelerators, flavor_architecture, has_vgpu, unmapped_warning
from .images import ubuntu_images
from .names import Json, nova_zone


def discover(account: Account) -> Discovery:
    region = Region(account)
    with well_formed("zones"):
        available = region.zones()
    warnings = [
        f"Nova says that the zone {zone} is not available now, so no machine can be made in it."
        for zone in account.zones
        if nova_zone(zone, available) and not available[zone]
    ]
    with well_formed("flavors"):
        offerings, unmapped = _offerings(region, account)
    with well_formed("images"):
        images, doubts = ubuntu_images(region.images(), region.project)
    return Discovery(tuple(offerings), images, (*warnings, *unmapped, *doubts))


def _offerings(region: Region, account: Account) -> tuple[list[Offering], list[str]]:
    offerings = []
    users: defaultdict[str, list[str]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for flavor in sorted(region.flavors(), key=lambda each: each["name"]):
        specs = _extra_specs(region, flavor)
        devices, unmapped = accelerators(specs, account.aliases)
        for name in {spellings.setdefault(name.lower(), name) for name in sorted(unmapped)}:
            users[name].append(flavor["name"])
        offerings += [
            Offering(
                flavor["name"],
                zone,
                vcpus=int(flavor["vcpus"]),
                memory_mib=int(flavor["ram"]),
                architecture=flavor_architecture(specs),
                accelerators=devices,
                spot=False,
                vgpu=(has_vgpu(specs) and any(each.is_set_up for each in devices)) or None,
            )
            for zone in sorted(set(account.zones))
        ]
    return offerings, [unmapped_warning(name, flavors) for name, flavors in sorted(users.items())]


def _extra_specs(region: Region, flavor: Json) -> dict[str, str]:
    # Nova leaves them out of the list before microversion 2.61, and where its policy hides them.
    specs = flavor["extra_specs"] or region.compute.fetch_flavor_extra_specs(flavor["id"]).extra_specs
    return {key: str(value) for key, value in specs.items()}
