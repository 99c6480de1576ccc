"""Which of Canonical's AMIs are the current Ubuntu."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...catalog.offerings import Image, architecture
from ..contract import UBUNTU_RELEASES

# The volume in the name changed from ssd to ssd-gp3 with 23.10.
NAME_PATTERNS = tuple(
    f"ubuntu/images/hvm-ssd*/ubuntu-{codename}-{release}-*-server-*" for release, codename in UBUNTU_RELEASES.items()
)
_NAME = re.compile(r"ubuntu/images/hvm-ssd(?:-gp3)?/ubuntu-[a-z]+-(?P<release>[\d.]+)-(?:amd64|arm64)-server-[\d.]+")


def current(described: Iterable[Mapping[str, Any]]) -> tuple[Image, ...]:
    newest = {}
    for each in sorted(described, key=lambda each: (each["CreationDate"], each["Name"])):
        named = _NAME.fullmatch(each["Name"])
        if named and named["release"] in UBUNTU_RELEASES:
            newest[named["release"], architecture(each["Architecture"])] = each
    return tuple(
        Image(f"ubuntu-{release}", each["ImageId"], architecture=built_for, username="ubuntu", description=each["Name"])
        for (release, built_for), each in sorted(newest.items())
    )
