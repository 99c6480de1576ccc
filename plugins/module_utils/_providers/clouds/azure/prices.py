"""Picks the price of a Linux machine from Azure's retail price list."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

CURRENCY = "USD"
# The price of an hour, by the size's name in lower case and whether it is spot.
Prices = Mapping[tuple[str, bool], float]

# These products share their armSkuName with the Linux machine. Some names shorten Windows to Win.
_OTHER_PRODUCTS = re.compile(r"\bWin(dows)?\b|Cloud ?Services|Dedicated ?Host", re.IGNORECASE)


def query(region: str) -> dict[str, str]:
    wanted = f"serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '{region}'"
    return {"$filter": wanted}


def prices(items: Iterable[Mapping[str, Any]], today: str) -> Prices:
    """Of several prices for one size, the latest that has begun by `today`, and of those the dearest."""
    found = []
    for item in items:
        amount, start, meter = float(item["retailPrice"]), item["effectiveStartDate"][:10], item["skuName"]
        hourly = (item["type"], item["unitOfMeasure"], item["currencyCode"]) == ("Consumption", "1 Hour", CURRENCY)
        linux = "Low Priority" not in meter and not _OTHER_PRODUCTS.search(item["productName"])
        if hourly and linux and amount > 0 and start <= today and item.get("armSkuName"):
            found.append((start, amount, (item["armSkuName"].lower(), "Spot" in meter.split())))
    return {key: amount for _, amount, key in sorted(found)}
