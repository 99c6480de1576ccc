"""The instance types, prices and Ubuntu images of one AWS region."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ...._base.errors import FleetError, InvalidInput
from ...catalog.offerings import Image, Offering
from ..contract import ON_DEMAND, SPOT, Account, Discovery
from . import images as aws_images
from . import prices as aws_prices
from . import types as aws_types
from .partitions import Partition, partition_of
from .session import Service, Session, filters

_PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}
# Bare metal is a family of its own, priced under another tenancy. The later pass wins.
_PASSES = (
    {"tenancy": "Dedicated", "productFamily": "Compute Instance (bare metal)"},
    {"tenancy": "Shared", "productFamily": "Compute Instance"},
)

_Prices = Mapping[tuple[str, str], float]


@dataclass(frozen=True)
class _Zone:
    id: str | None
    price_list: str


def discover(account: Account) -> Discovery:
    session = Session(account)
    ec2 = session.service("ec2")
    zones = _zones(ec2, account)
    offerings, warnings = _offerings(ec2, zones)
    partition = partition_of(account.region)
    if partition is None:
        warnings.append(f"Neither prices nor Ubuntu images can be discovered in {account.region}. Add them by hand.")
        return Discovery(offerings, (), tuple(warnings))
    images = _images(ec2, partition)

    unread = {}
    prices: _Prices = {}
    spot_prices: _Prices = {}
    if partition.pricing_region is None:
        warnings.append(f"AWS has no price service for {account.region}, so on-demand prices are not known.")
    else:
        try:
            prices = _on_demand_prices(session.service("pricing", partition.pricing_region), zones, partition.currency)
        except FleetError as error:
            unread[ON_DEMAND] = error
    try:
        spot_prices = _spot_prices(ec2, zones)
    except FleetError as error:
        unread[SPOT] = error
    priced = tuple(_priced(each, prices, spot_prices, partition.currency) for each in offerings)
    return Discovery(priced, images, tuple(warnings), unread)


def _zones(ec2: Service, account: Account) -> dict[str, _Zone]:
    with ec2.reading("DescribeAvailabilityZones"):
        known = {
            # A Local Zone has its own prices, listed under the name of its group.
            each["ZoneName"]: _Zone(each.get("ZoneId"), each.get("NetworkBorderGroup") or account.region)
            for each in ec2.call("DescribeAvailabilityZones")["AvailabilityZones"]
        }
    if unknown := [name for name in account.zones if name not in known]:
        raise InvalidInput(
            f"AWS has no zone {', '.join(unknown)} in {account.region} for this account. "
            f"Its zones are {', '.join(sorted(known))}."
        )
    return {name: known[name] for name in account.zones}


def _offerings(ec2: Service, zones: Mapping[str, _Zone]) -> tuple[tuple[Offering, ...], list[str]]:
    if not zones:
        return (), []
    with ec2.reading("DescribeInstanceTypeOfferings"):
        listed = ec2.items(
            "DescribeInstanceTypeOfferings",
            "InstanceTypeOfferings",
            LocationType="availability-zone",
            Filters=filters({"location": zones}),
            MaxResults=1000,
        )
        offered = sorted({(each["InstanceType"], each["Location"]) for each in listed if each["Location"] in zones})
    with ec2.reading("DescribeInstanceTypes"):
        described = ec2.items("DescribeInstanceTypes", "InstanceTypes", MaxResults=100)
        types = {each.name: each for each in map(aws_types.offering, described)}
    offerings = tuple(
        replace(types[name], zone=zone, zone_id=zones[zone].id) for name, zone in offered if name in types
    )
    left_out = ", ".join(sorted({name for name, _ in offered} - set(types)))
    return offerings, [f"Left out, because AWS offers but does not describe them: {left_out}."] if left_out else []


def _images(ec2: Service, partition: Partition) -> tuple[Image, ...]:
    with ec2.reading("DescribeImages"):
        described = ec2.items(
            "DescribeImages",
            "Images",
            Owners=[partition.canonical],
            Filters=filters({"name": aws_images.NAME_PATTERNS, "state": "available"}),
            # Otherwise a release vanishes once its last image has aged.
            IncludeDeprecated=True,
            MaxResults=1000,
        )
        return aws_images.current(described)


def _on_demand_prices(pricing: Service, zones: Mapping[str, _Zone], currency: str) -> _Prices:
    lists: dict[str, dict[str, float]] = {zone.price_list: {} for zone in zones.values()}
    for code, prices in lists.items():
        for terms in _PASSES:
            wanted = {"regionCode": code, **_PLAIN_LINUX, **terms}
            matches = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in wanted.items()]
            with pricing.reading("GetProducts"):
                products = pricing.items(
                    "GetProducts", "PriceList", ServiceCode="AmazonEC2", Filters=matches, MaxResults=100
                )
                prices.update(aws_prices.on_demand(products, currency))
    return {(name, at): price for at, zone in zones.items() for name, price in lists[zone.price_list].items()}


def _spot_prices(ec2: Service, zones: Mapping[str, _Zone]) -> _Prices:
    if not zones:
        return {}
    with ec2.reading("DescribeSpotPriceHistory"):
        history = ec2.items(
            "DescribeSpotPriceHistory",
            "SpotPriceHistory",
            # The reply holds the last change before this time, which is the price in force.
            StartTime=datetime.now(UTC),
            ProductDescriptions=["Linux/UNIX", "Linux/UNIX (Amazon VPC)"],
            Filters=filters({"availability-zone": zones}),
            MaxResults=1000,
        )
        return aws_prices.spot(history)


def _priced(offering: Offering, prices: _Prices, spot_prices: _Prices, currency: str) -> Offering:
    place = (offering.name, offering.zone or "")
    price, spot_price = prices.get(place), spot_prices.get(place) if offering.spot else None
    return replace(offering, price=price, spot_price=spot_price, currency=currency if price or spot_price else None)
