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
_DATE = re.compile(r"([0-9]{4}|[0-9]{1,2})([-./])([0-9]{1,2})\2([0-9]{1,4})")
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30}))(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]{1,2}))?"
)
_SUFFIXES = {suffix: Fraction(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)} | {
    f"{prefix}i": Fraction(1024**power) for power, prefix in enumerate("KMGTPE", 1)
}
_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "μs": 1e-6,
    "ms": 1e-3,
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": 86_400,
    "w": 604_800,
}
_TERM = re.compile(rf"([0-9]{{1,18}}(?:\.[0-9]{{0,18}})?|\.[0-9]{{1,18}})\s*({'|'.join(_SECONDS)})\s*")
_LONGEST_DURATION_TEXT = 100


def mebibytes(text: str) -> int:
    """Rounded up."""
    return -(-size_in_bytes(text) // _MIB)


def size_in_bytes(text: str) -> int:
    match = _AMOUNT.fullmatch(text)
    if not match or match[2].lower() not in _BYTES:
        raise InvalidInput(f"{shown(text)} is not a size. Write it as 16Gi, 16GB or 512Mi, with '.' for decimals.")
    size = Fraction(match[1]) * _BYTES[match[2].lower()]
    if 0 < size < _MIB and not match[2]:
        raise InvalidInput(f"{shown(text)} has no unit, so it would be bytes. Write {text}Mi or {text}Gi.")
    return math.ceil(size)


def quantity(text: str) -> Fraction:
    """Kubernetes' own grammar, in which case matters: 1m is a thousandth, and 1M a million."""
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise InvalidInput(f"{shown(text)} is not a quantity. Write it as 4, 0.5, 500m or 16Gi.")
    return Fraction(match[1]) * (Fraction(10) ** int(match[3]) if match[3] else _SUFFIXES[match[2] or ""])


def as_quantity(size: int) -> str:
    """Bytes, exactly, with the largest suffix that allows it."""
    suffixes = ("Pi", "Ti", "Gi", "Mi", "Ki", "")
    return next(f"{size // _SUFFIXES[each]}{each}" for each in suffixes if not size % _SUFFIXES[each]) if size else "0"


def duration(text: str) -> float:
    """The seconds in a length of time such as 90d, 1h30m or Go's 1.5ms. A bare number is seconds."""
    terms = text.lower().removeprefix("+")
    if (bare := _AMOUNT.fullmatch(terms)) and not bare[2]:
        return float(bare[1])
    if not terms or len(terms) > _LONGEST_DURATION_TEXT or _TERM.sub("", terms):
        raise InvalidInput(f"{shown(text)} is not a length of time. Write it as 90s, 10m, 1h30m or 90d.")
    return sum(float(number) * _SECONDS[unit] for number, unit in _TERM.findall(terms))


def seconds(text: str) -> int:
    return round(duration(text))


def as_size(mib: int) -> str:
    """In the spelling of SkyCluster's files."""
    return f"{mib // 1024}GB" if mib % 1024 == 0 else f"{mib}MB"


def with_iso_date(text: str) -> str:
    """A date at its start may also be spelt 2027/6/30, 30.06.2027 or 06/30/2027."""
    if not (found := _DATE.match(text)):
        return text
    first, mark, middle, last = int(found[1]), found[2], int(found[3]), int(found[4])
    if len(found[1]) == 4:
        year, month, day = first, middle, last
    elif len(found[4]) < 4 or (mark != "." and first != middle and max(first, middle) <= 12):
        raise InvalidInput(f"{shown(found[0])} does not tell which is the day. Write it as 2027-06-30.")
    else:
        year, month, day = (last, first, middle) if middle > 12 else (last, middle, first)
    return f"{year:04}-{month:02}-{day:02}{text[found.end() :]}"


def moment(text: str, now: datetime) -> datetime:
    """A date or time, in UTC unless it says otherwise, or a time ago such as 24h."""
    text = with_iso_date(text)
    try:
        if _TERM.match(text.lower()):
            return now - timedelta(seconds=duration(text))
        parsed = datetime.fromisoformat(text.upper())
    except (InvalidInput, ValueError, OverflowError):
        raise InvalidInput(
            f"{shown(text)} is not a time. Write it as 2026-03-01, 2026-03-01T14:00:00Z, or an age such as 24h or 7d."
        ) from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
