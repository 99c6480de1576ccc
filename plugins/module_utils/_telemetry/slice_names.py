"""Kubernetes' name for a slice that DCGM names. DCGM rounds the memory in another way, and leaves out suffixes."""

from __future__ import annotations

import re
from collections.abc import Collection

from .._hardware.mig.cards import Card

_SIZE = re.compile(r"([0-9]{1,2})g\.([0-9]{1,4})gb")
# DCGM's figure is up to an eighth smaller, and the next profile with the same compute has twice the memory.
_TOLERANCE = 0.25


def kubernetes_profile(dcgm_profile: str, card: Card | None, advertised: Collection[str]) -> str | None:
    """The node's own profiles come first: only they tell `+me` from plain. If it has both, this is the plain one."""
    size = _SIZE.search(dcgm_profile)
    if not size:
        return None
    for names in (advertised, [profile.name for profile in card.profiles] if card else []):
        near = [
            (distance, len(name), name)
            for name in names
            if (other := _SIZE.match(name)) and other[1] == size[1]
            if (distance := abs(int(other[2]) - int(size[2]))) <= int(other[2]) * _TOLERANCE
        ]
        if near:
            return min(near)[2]
    return None
