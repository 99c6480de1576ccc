"""Hourly prices, from the Pricing API's products and EC2's spot history."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any


def on_demand(products: Iterable[str], currency: str) -> dict[str, float]:
    """By type. Each product is a JSON text."""
    prices: dict[str, float] = {}
    for text in products:
        product = json.loads(text)
        name = product["product"]["attributes"].get("instanceType")
        for term in product.get("terms", {}).get("OnDemand", {}).values():
            for dimension in term["priceDimensions"].values():
                price = _price(dimension["pricePerUnit"].get(currency, "0"))
                if name and price and dimension["unit"].lower() in ("hrs", "hours"):
                    prices[name] = min(price, prices.get(name, price))
    return prices


def spot(history: Iterable[Mapping[str, Any]]) -> dict[tuple[str, str], float]:
    """The newest, by type and zone."""
    newest = {
        (each["InstanceType"], each["AvailabilityZone"]): _price(each["SpotPrice"])
        for each in sorted(history, key=lambda each: (each["Timestamp"], each["SpotPrice"]))
    }
    return {place: price for place, price in newest.items() if price}


def _price(text: str) -> float | None:
    """AWS lists at 0 what it does not sell that way."""
    price = float(text)
    return price if 0 < price < math.inf else None
