"""When a site may be changed, as people write it: `Sat,Sun 02:00-05:00 Europe/Oslo`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from .errors import InvalidInput
from .names import shown

ALWAYS = "always"
_LONGEST = 500
_DAY = 24 * 60
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SETS = {"daily": range(7), "weekdays": range(5), "weekends": (5, 6), "weekend": (5, 6)}
_CLOCK = r"([0-9]{1,2})(?:[:.]([0-9]{2}))?"
_SPAN = re.compile(rf"([^0-9/]*?)\s*(?:{_CLOCK}-{_CLOCK})?\s*(?:\b(utc|gmt|[a-z_]+/[a-z0-9_/+-]+))?")
_EXAMPLE = "Write it as `Sat,Sun 02:00-05:00 Europe/Oslo`, with ; between several, or as `always`."


@dataclass(frozen=True)
class Span:
    """It opens on one of `days` (Monday is 0), at the minute `start`. `end` may lie in the next day."""

    days: frozenset[int]
    start: int
    end: int
    zone: str

    def is_open(self, now: datetime) -> bool:
        local = now.astimezone(ZoneInfo(self.zone))
        minute = local.hour * 60 + local.minute
        return any(
            (local.weekday() - ago) % 7 in self.days and self.start <= minute + ago * _DAY < self.end for ago in (0, 1)
        )

    def next_opening(self, now: datetime) -> datetime:
        zone = ZoneInfo(self.zone)
        dates = (now.astimezone(zone).date() + timedelta(ahead) for ahead in range(15))
        starts = (
            datetime.combine(it, time(*divmod(self.start, 60)), zone) for it in dates if it.weekday() in self.days
        )
        # Through UTC, since a change to summer time may skip that minute, or the whole span.
        real = (start.astimezone(UTC).astimezone(zone) for start in starts)
        return next(start for start in real if start.timestamp() > now.timestamp() and self.is_open(start))


def spans(text: str) -> list[Span]:
    """None at all for a window that is always open. A zone at the end serves the spans that name none."""
    if text.strip().lower() in ("", ALWAYS):
        return []
    if len(text) > _LONGEST:
        raise InvalidInput(f"{shown(text)} is longer than {_LONGEST} characters. {_EXAMPLE}")
    plain = re.sub(r"\s*[\u2010-\u2015-]\s*| to ", "-", " ".join(text.lower().split()))
    if offset := re.search(r"(?<![/\w])(utc|gmt) ?[+-][0-9]", plain):
        remedy = "Name the place, such as Europe/Oslo, which also follows summer time."
        raise InvalidInput(f"{shown(text)} has an offset from {offset[1].upper()}. {remedy}")
    found, zone = [], None
    for part in filter(None, map(str.strip, reversed(plain.split(";")))):
        if not (match := _SPAN.fullmatch(part)) or not (match[1] or match[2]):
            raise InvalidInput(f"{shown(text)} is not a window. {_EXAMPLE}")
        days = _days(match[1], text)
        if not (zone := match[6] or zone):
            cut = "" if " " in plain else " After -e, a window needs quotes inside the quotes."
            raise InvalidInput(f"{shown(text)} names no time zone, such as UTC or Europe/Oslo. {_EXAMPLE}{cut}")
        found.append(Span(days, *_minutes(match, text), _zone(zone)))
    if not found:
        raise InvalidInput(f"{shown(text)} is not a window. {_EXAMPLE}")
    return found[::-1]


def window(text: str) -> str:
    """The rule for a device's setting."""
    spans(text)
    return text


def why_closed(text: str, now: datetime) -> str | None:
    found = spans(text)
    if not found or any(span.is_open(now) for span in found):
        return None
    opens = min((span.next_opening(now) for span in found), key=datetime.timestamp)
    return f"outside its window ({text}), which opens on {opens:%a %Y-%m-%d at %H:%M}"


def _days(listed: str, text: str) -> frozenset[int]:
    def day(name: str) -> int:
        for number, whole in enumerate(_DAYS):
            if len(name) > 1 and f"{whole}s".startswith(name):
                return number
        raise InvalidInput(f"{shown(name)} in {shown(text)} is neither a day nor a time zone. {_EXAMPLE}")

    days: set[int] = set()
    for item in re.findall(r"[^\s,&]+", listed.replace(" and ", ",")) or ["daily"]:
        first, _, last = item.partition("-")
        days.update(_SETS.get(item) or ((day(first) + n) % 7 for n in range((day(last or first) - day(first)) % 7 + 1)))
    return frozenset(days)


def _minutes(match: re.Match[str], text: str) -> tuple[int, int]:
    if not match[2]:
        return 0, _DAY
    minutes = [int(match[each] or 0) for each in (3, 5)]
    start, end = int(match[2]) * 60 + minutes[0], int(match[4]) * 60 + minutes[1]
    if max(minutes) > 59 or start >= _DAY or end > _DAY or start == end:
        raise InvalidInput(f"{shown(text)} needs two different times between 00:00 and 24:00. {_EXAMPLE}")
    return start, end if end > start else end + _DAY


def _zone(name: str) -> str:
    if name not in _zones():
        raise InvalidInput(f"{shown(name)} is not a time zone. `timedatectl list-timezones` names them.")
    return _zones()[name]


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
