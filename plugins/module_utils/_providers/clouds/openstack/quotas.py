"""Which of Nova's quotas stands in a flavor's way, and what room it has left."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..contract import OverQuota, Quota

# What each quota counts, by its classic name and by its name among unified limits. The first refuses the most.
_COUNTS = {
    **dict.fromkeys(("instances", "servers")),
    **dict.fromkeys(("cores", "class:VCPU"), "vcpus"),
    **dict.fromkeys(("ram", "class:MEMORY_MB"), "memory_mib"),
}
_CLASSIC = re.compile(r"Quota exceeded for ([a-z, ]+): Requested [\d, ]+, but already used ([\d, ]+) of ([\d, ]*\d)")
_UNIFIED = re.compile(r"Resource (\S+) is over limit of (\d+) due to current usage (\d+)")


def check_quota(flavor: Mapping[str, Any], limits: Mapping[str, int]) -> None:
    for name, needed in (("Instances", 1), ("Cores", flavor["vcpus"]), ("RAM", flavor["ram"])):
        most = limits.get("maxTotalRAMSize" if name == "RAM" else f"maxTotal{name}", -1)
        used = limits.get(f"total{name}Used", 0)
        if 0 <= most < used + needed:
            raise OverQuota(
                f"{flavor['name']} needs {needed} of Nova's quota for {name.lower()}, and {used} of {most} are "
                "used. Free some of the project's quota, or ask the cloud's operator for more.",
                Quota(counts=_COUNTS[name.lower()], room=max(most - used, 0)),
            )


def exceeded_quota(refusal: str, flavor: Mapping[str, Any]) -> Quota | None:
    rows = _UNIFIED.findall(refusal)
    if classic := _CLASSIC.search(refusal):
        names, used, most = (part.split(", ") for part in classic.groups())
        rows = list(zip(names, most, used, strict=False))
    rooms = {name: max(int(most) - int(used), 0) for name, most, used in rows}
    if name := next((name for name in _COUNTS if name in rooms), None):
        return Quota(counts=_COUNTS[name], room=rooms[name])
    # A limit on a device or on disks. Which other flavors draw on it is not known.
    return Quota(types=re.escape(flavor["name"])) if rooms else None
