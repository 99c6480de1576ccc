"""A provider profile: one site or cloud region, and its zones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._input.locations import Place

AWS, GCP, AZURE, OPENSTACK, BAREMETAL = PLATFORMS = ("aws", "gcp", "azure", "openstack", "baremetal")


@dataclass(frozen=True, slots=True)
class Zone:
    name: str
    default: bool = False
    enabled: bool = True
    location_name: str | None = None
    border_group: str | None = None
    type: str | None = None


@dataclass(frozen=True, slots=True)
class Profile:
    """`settings` holds what SkyCluster has no field for: access to the cloud, and the defaults of its nodes."""

    place: Place
    name: str
    platform: str
    region: str
    zones: tuple[Zone, ...]
    enabled: bool = True
    region_alias: str | None = None
    continent: str | None = None
    egress_costs: Any = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    def zone(self, name: str | None) -> Zone | None:
        """The zone of that name or, for no name, the one that is clearly the default."""
        if name:
            return next((zone for zone in self.zones if zone.name.lower() == name.lower()), None)
        defaults = [zone for zone in self.zones if zone.default] or self.zones
        return defaults[0] if len(defaults) == 1 else None

    @property
    def open_zones(self) -> tuple[str, ...]:
        """The zones that offer anything, the default first."""
        zones = sorted(self.zones, key=lambda zone: not zone.default)
        return tuple(zone.name for zone in zones if zone.enabled and self.enabled)
