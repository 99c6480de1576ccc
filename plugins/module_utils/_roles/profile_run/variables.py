"""What a step is told of its profile and its leases, by ci-operator's rules."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._leases.profiles.model import Profile

IP_COUNT = 13
# Those that a run sets or leaves out on purpose, so they come neither from the user nor from an outer run.
RESERVED = frozenset(
    (
        *("CLUSTER_PROFILE_DIR", "CLUSTER_PROFILE_NAME", "CLUSTER_PROFILE_SET_NAME", "CLUSTER_TYPE"),
        *("LEASED_RESOURCE", "IP_POOL_AVAILABLE", "SHARED_DIR"),
    )
)
_RELEASE_BRANCH = re.compile(r"(?:release|openshift)-([0-9]{1,9})\.([0-9]{1,9})")
_FIRST_RELEASE_WITH_IP_POOLS = (4, 16)


def leased_resource(lease_name: str) -> str:
    """`REGION--ANYTHING` and `MEMBER--REGION--ANYTHING` both give the region."""
    parts = lease_name.split("--")
    return parts[1] if len(parts) >= 3 else parts[0]


def profile_variables(profile: Profile, member: Profile, lease_names: Sequence[str]) -> dict[str, str]:
    variables = {
        "CLUSTER_PROFILE_NAME": member.name,
        "CLUSTER_PROFILE_SET_NAME": profile.name if profile.set_members else None,
        "CLUSTER_TYPE": member.cluster_type,
        "LEASED_RESOURCE": " ".join(map(leased_resource, lease_names)),
        "IMAGE_FORMAT": member.image_format or profile.image_format,
    }
    return {name: value for name, value in variables.items() if value is not None}


def branch_has_ip_pools(branch: str | None) -> bool:
    if release := _RELEASE_BRANCH.fullmatch(branch or ""):
        return (int(release[1]), int(release[2])) >= _FIRST_RELEASE_WITH_IP_POOLS
    return branch in ("main", "master")
