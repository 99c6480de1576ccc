"""What differs between AWS's partitions."""

from __future__ import annotations

from dataclasses import dataclass

_WITHOUT_KNOWN_FACTS = ("us-iso", "eu-iso", "eusc-")
_NEAREST_PRICING = {"eu": "eu-central-1", "af": "eu-central-1", "il": "eu-central-1", "ap": "ap-south-1"}


@dataclass(frozen=True)
class Partition:
    """`canonical` is the account that publishes Ubuntu, and `pricing_region` where the Pricing API is asked."""

    canonical: str
    currency: str
    pricing_region: str | None


def partition_of(region: str) -> Partition | None:
    if region.startswith(_WITHOUT_KNOWN_FACTS):
        return None
    if region.startswith("cn-"):
        return Partition("837727238323", "CNY", "cn-northwest-1")
    if region.startswith("us-gov-"):
        return Partition("513442679011", "USD", None)
    # boto3 makes up a Pricing address for any region, but only three exist.
    return Partition("099720109477", "USD", _NEAREST_PRICING.get(region.partition("-")[0], "us-east-1"))
