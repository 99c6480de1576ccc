"""A provider profile: one site or cloud region, and its zones."""

from __future__ import annotations

from dataclasses import dataclass

from .findings import Place


@dataclass(frozen=True, slots=True)
class Zone:
    name: str
    default: bool = False
    enabled: bool = True


@dataclass(frozen=True, slots=True)
class Profile:
    place: Place
    name: str
    platform: str
    region: str
    zones: tuple[Zone, ...]
    enabled: bool = True

    def zone(self, name: str | None) -> Zone | None:
        """The zone of that name or, for no name, the one that is clearly the default."""
        if name:
            return next((zone for zone in self.zones if zone.name.lower() == name.lower()), None)
        defaults = [zone for zone in self.zones if zone.default] or self.zones
        return defaults[0] if len(defaults) == 1 else None
