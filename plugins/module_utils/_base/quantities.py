"""Sizes, lengths of time and moments as people type them. The rules raise InvalidInput as names.py does."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from .errors import InvalidInput
from .names import shown

_AMOUNT = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,18})?|\.[0-9]{1,18})\s*([a-z]*)", re.IGNORECASE)
_MIB = 1 << 20
# G is Kubernetes' power of ten. GB is a power of two, as on every price list: a 16GB machine has 16Gi.
_BYTES = {"": 1, "b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgtp", 1)
    for ending, base in (("", 1000), ("i", 1024), ("ib", 1024), ("b", 1024))
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def mebibytes(text: str) -> int:
    """Rounded up."""
    match = _AMOUNT.fullmatch(text)
    if not match or match[2].lower() not in _BYTES:
        raise InvalidInput(f"{shown(text)} is not a size. Write it as 16Gi, 16GB or 512Mi, with '.' for decimals.")
    size = Fraction(match[1]) * _BYTES[match[2].lower()]
    if 0 < size < _MIB and not match[2]:
        raise InvalidInput(f"{shown(text)} has no unit, so it would be bytes. Add one, as in {text}Gi.")
    return math.ceil(size / _MIB)


def as_size(mib: int) -> str:
    """In the spelling of SkyCluster's files."""
    return f"{mib // 1024}GB" if mib % 1024 == 0 else f"{mib}MB"


def moment(text: str, now: datetime) -> datetime:
    """A date or time in ISO form, in UTC unless it says otherwise, or a time ago such as 24h."""
    match = _AMOUNT.fullmatch(text)
    try:
        if match and match[2].lower() in _SECONDS:
            return now - timedelta(seconds=float(match[1]) * _SECONDS[match[2].lower()])
        parsed = datetime.fromisoformat(text.upper())
    except (ValueError, OverflowError):
        raise InvalidInput(
            f"{shown(text)} is not a time. Write it as 2026-03-01, 2026-03-01T14:00:00Z, or an age such as 24h or 7d."
        ) from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
