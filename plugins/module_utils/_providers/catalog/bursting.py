"""Types that include only a part of each vCPU, and what the rest costs."""

from __future__ import annotations

import re
from dataclasses import replace

from ..profiles.model import AWS, AZURE, GCP
from .offerings import Offering

# For an entry made by hand, and a catalog that was stored without the flag.
_NAMES = {
    AWS: re.compile(r"t\d+[a-z]*\..*"),
    GCP: re.compile(r"e2-(micro|small|medium)|f1-micro|g1-small"),
    AZURE: re.compile(r"standard_b\d.*"),
}
# The share of each vCPU that AWS's price includes. Its API does not tell.
_BASELINES = {"nano": 0.05, "micro": 0.1, "small": 0.2, "medium": 0.2, "large": 0.3, "xlarge": 0.4, "2xlarge": 0.4}
_T2_BASELINES = {**_BASELINES, "xlarge": 0.225, "2xlarge": 0.17}
_BASELINES_OF = {"t2": _T2_BASELINES, "t3": _BASELINES, "t3a": _BASELINES, "t4g": _BASELINES}
# Dollars for an hour of a vCPU beyond that. In China's regions a dollar is reckoned on the high side.
_RATE, _RATES, _PER_DOLLAR = 0.05, {"t4g": 0.04}, {"CNY": 8}


def with_bursting(platform: str, offering: Offering) -> Offering:
    """Google and Azure slow such a machine down. AWS lets it run, and charges for that."""
    burstable = offering.burstable
    if burstable is None and platform in _NAMES:
        burstable = bool(_NAMES[platform].fullmatch(offering.name.lower()))
    if not burstable:
        return offering
    return replace(offering, burstable=True, surplus_price=_surplus(offering) if platform == AWS else None)


def _surplus(offering: Offering) -> float:
    family, _, size = offering.name.lower().partition(".")
    beyond = (offering.vcpus or 1) * (1 - _BASELINES_OF.get(family, {}).get(size, 0))
    return round(beyond * _RATES.get(family, _RATE) * _PER_DOLLAR.get(offering.currency or "", 1), 6)
