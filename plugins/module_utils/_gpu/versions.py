"""The order of NVIDIA's versions, of packages and of charts."""

from __future__ import annotations

import re


def numbers(version: str) -> tuple[int, ...]:
    """Those of the release itself, without a package's revision or a suffix. Empty if there are none."""
    found = re.match(r"v?(\d+(?:\.\d+)*)", version)
    return tuple(map(int, found[1].split("."))) if found else ()
