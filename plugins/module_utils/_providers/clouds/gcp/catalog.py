"""Reads a GCP region's machine types, prices and Ubuntu images."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from ...._base.errors import FleetError, InvalidInput, NotFound
from ...catalog.offerings import AMD64, ARM64, Image, Offering
from ..contract import ON_DEMAND, SPOT, UBUNTU_RELEASES, Account, Discovery
from . import prices, types
from .session import Session, calling, execute, pages

_COMPUTE_ENGINE = "services/6F81-5844-456A"
_CANONICAL = "ubuntu-os-cloud"
_NEEDS = "the Compute Engine API enabled and the permission {}, which roles/compute.viewer has"


def discover(account: Account) -> Discovery:
    if not re.fullmatch(r"[a-z][-a-z0-9]*[0-9]", account.region):
        raise InvalidInput(f"{account.region!r} is not a GCP region. Give its name, such as us-central1.")
    with closing(Session(account)) as session:
        compute = session.service("compute")
        _check_zones(compute, session.project, account)
        machines = {zone: _machine_types(compute, session.project, zone) for zone in account.zones}
        images = tuple(_images(compute))
        rates: prices.Rates = {}
        unread = {}
        try:
            rates = _rates(session.service("billing"), account.region)
        except FleetError as error:
            unread = {ON_DEMAND: error, SPOT: error}
    offerings = [_offering(machine, zone, rates) for zone, found in machines.items() for machine in found]
    return Discovery(tuple(sorted(offerings, key=lambda each: (each.name, each.zone))), images, unread=unread)


def _check_zones(compute: Any, project: str | None, account: Account) -> None:
    with calling(f"regions.get for {account.region} in {project}", _NEEDS.format("compute.regions.get")):
        region = execute(compute.regions().get(project=project, region=account.region))
        known = sorted(url.rpartition("/")[2] for url in region["zones"])
    if unknown := [zone for zone in account.zones if zone not in known]:
        raise InvalidInput(
            f"The GCP region {account.region} has no zone {', '.join(unknown)}. Its zones are {', '.join(known)}."
        )


def _machine_types(compute: Any, project: str | None, zone: str) -> list[types.MachineType]:
    items: dict[str, Any] = {}
    with calling(f"machineTypes.list for {zone} in {project}", _NEEDS.format("compute.machineTypes.list")):
        for page in pages(compute.machineTypes(), project=project, zone=zone, maxResults=500):
            # An empty page has no items, so only its kind tells it from some other reply.
            if page["kind"] != "compute#machineTypeList":
                raise ValueError("it is not a list of machine types")
            items |= {item["name"]: item for item in page.get("items", ())}
        return [types.machine_type(item) for item in items.values() if types.is_current(item)]


def _images(compute: Any) -> Iterator[Image]:
    families = compute.images()
    for release in UBUNTU_RELEASES:
        for architecture in (AMD64, ARM64):
            suffix = "" if (release, architecture) == ("22.04", AMD64) else f"-{architecture}"
            family = f"ubuntu-{release.replace('.', '')}-lts{suffix}"
            needs = f"compute.images.getFromFamily on {_CANONICAL}, which is public unless a policy bars it"
            with suppress(NotFound), calling(f"images.getFromFamily for {family}", needs):
                image = execute(families.getFromFamily(project=_CANONICAL, family=family))
                yield Image(
                    name_label=f"ubuntu-{release}",
                    name=f"projects/{_CANONICAL}/global/images/{image['name']}",
                    architecture=architecture,
                    username="ubuntu",
                    description=image.get("description") or image["name"],
                )


def _rates(billing: Any, region: str) -> prices.Rates:
    def skus() -> Iterator[Any]:
        for page in pages(billing.services().skus(), parent=_COMPUTE_ENGINE, currencyCode=prices.CURRENCY):
            if not page.keys() & {"skus", "nextPageToken"}:
                raise ValueError("it is not a list of SKUs")
            yield from page.get("skus", ())

    with calling("services.skus.list", "the Cloud Billing API enabled in the credentials' project, and no role"):
        return prices.rates(skus(), region)


def _offering(machine: types.MachineType, zone: str, rates: prices.Rates) -> Offering:
    price = prices.price(machine, rates, spot=False)
    spot_price = prices.price(machine, rates, spot=True)
    return Offering(
        name=machine.name,
        zone=zone,
        vcpus=machine.vcpus,
        memory_mib=machine.memory_mib,
        architecture=machine.architecture,
        accelerators=machine.accelerators,
        price=price,
        # Only a price shows that a type can be had as spot, and a missing one shows nothing.
        spot=True if spot_price else None,
        spot_price=spot_price,
        currency=prices.CURRENCY if price or spot_price else None,
        burstable=machine.shared_core or None,
    )
