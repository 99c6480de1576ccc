"""Reads an Azure region's VM sizes, prices and Ubuntu images."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime

from ...._base.errors import FleetError, InvalidInput, NotFound
from ...catalog.offerings import AMD64, ARM64, Image, Offering
from ..contract import ON_DEMAND, SPOT, UBUNTU_RELEASES, Account, Discovery
from . import prices as azure_prices
from . import types
from .credentials import access
from .session import Session
from .types import NO_ZONE, Size

_CANONICAL = "Canonical"
_NEEDS = "Microsoft.Compute registered in the subscription and the right {}, which the Reader role has"


def discover(account: Account) -> Discovery:
    region = account.region.replace(" ", "").lower()
    if not re.fullmatch(r"[a-z0-9]+", region):
        raise InvalidInput(f"{account.region!r} is not an Azure region. Give its name, such as eastus.")
    prices: azure_prices.Prices = {}
    warnings, unread = [], {}
    with closing(Session(access(account))) as session:
        sizes = _sizes(session, region)
        zones = _zones(account.zones, sizes, region)
        images = tuple(_images(session, region))
        if region.startswith("china") and "prices" not in account.endpoints:
            warnings.append(f"Azure's retail price list does not cover {region}, so its sizes have no prices.")
        else:
            try:
                prices = _prices(session, region)
            except FleetError as error:
                unread = {ON_DEMAND: error, SPOT: error}
    offerings = tuple(
        _priced(replace(size.offering, zone=given), prices)
        for size in sizes
        for given, zone in sorted(zones.items())
        if zone in size.usable
    )
    return Discovery(offerings, images, (*warnings, *_accelerator_warnings(sizes, zones)), unread)


def _sizes(session: Session, region: str) -> list[Size]:
    with session.calling(f"Resource SKUs - List for {region}", _NEEDS.format("Microsoft.Compute/skus/read")):
        found = {size.offering.name: size for sku in session.skus(region) if (size := types.size(sku, region))}
    if not found:
        raise NotFound(f"Azure lists no VM sizes in {region}. `az account list-locations` shows the regions' names.")
    return [found[name] for name in sorted(found)]


def _zones(given: tuple[str, ...], sizes: list[Size], region: str) -> dict[str, str]:
    """Azure's name for each zone of the profile, which may also spell it as Kubernetes does: eastus-1."""
    zones = {name: name.lower().removeprefix(f"{region}-") for name in given}
    known = [*sorted({zone for size in sizes for zone in size.listed}), NO_ZONE]
    if unknown := [name for name, zone in zones.items() if zone not in known]:
        raise InvalidInput(
            f"The Azure region {region} has no zone {', '.join(unknown)}. "
            f"Its zones are {', '.join(known)}, where {NO_ZONE} stands for no zone."
        )
    return zones


def _images(session: Session, region: str) -> Iterator[Image]:
    right = "Microsoft.Compute/locations/publishers/artifacttypes/offers/skus/versions/read"
    for release in UBUNTU_RELEASES:
        for architecture in (AMD64, ARM64):
            for offer, sku in _offers(release, architecture):
                urn = f"{_CANONICAL}:{offer}:{sku}"
                version = None
                with suppress(NotFound), session.calling(f"VM Images - List for {urn}", _NEEDS.format(right)):
                    listed = session.compute.virtual_machine_images.list(region, _CANONICAL, offer, sku)
                    if not isinstance(listed, list):
                        raise ValueError("it is not a list of versions")
                    version = max((each.name for each in listed), key=_numbers, default=None)
                if version:
                    yield Image(
                        name_label=f"ubuntu-{release}",
                        name=f"{urn}:{version}",
                        architecture=architecture,
                        username="ubuntu",
                        description=f"{urn}:latest",
                        generation="V2",
                    )
                    break


def _offers(release: str, architecture: str) -> Iterator[tuple[str, str]]:
    lts = f"{release.replace('.', '_')}-lts"
    yield f"ubuntu-{lts}", "server" if architecture == AMD64 else "server-arm64"
    if release == "22.04":
        yield "0001-com-ubuntu-server-jammy", f"{lts}-gen2" if architecture == AMD64 else f"{lts}-arm64"


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _prices(session: Session, region: str) -> azure_prices.Prices:
    with session.calling(f"Retail Prices for {region}", "no login, so a proxy or firewall may be in the way"):
        today = datetime.now(UTC).date().isoformat()
        return azure_prices.prices(session.retail_prices(azure_prices.query(region)), today)


def _priced(offering: Offering, prices: azure_prices.Prices) -> Offering:
    price = prices.get((offering.name.lower(), False))
    # The list has spot prices for sizes that cannot be had as spot.
    spot_price = None if offering.spot is False else prices.get((offering.name.lower(), True))
    return replace(
        offering,
        price=price,
        spot=True if spot_price else offering.spot,
        spot_price=spot_price,
        currency=azure_prices.CURRENCY if price or spot_price else None,
    )


def _accelerator_warnings(sizes: list[Size], zones: Mapping[str, str]) -> Iterator[str]:
    accelerated = [size for size in sizes if size.offering.accelerators != ()]
    if NO_ZONE not in zones.values() and (hidden := [each for each in accelerated if each.usable == {NO_ZONE}]):
        yield (
            f"Azure offers these sizes only outside its zones: {', '.join(each.offering.name for each in hidden)}. "
            f"Add a zone named {NO_ZONE} to the profile to list them."
        )
    offered = [size.offering for size in accelerated if size.usable & set(zones.values())]
    if unknown := [each.name for each in offered if not each.accelerators or not each.accelerators[0].model]:
        yield f"The accelerators of these sizes are not known: {', '.join(unknown)}. Add catalog entries by hand."
