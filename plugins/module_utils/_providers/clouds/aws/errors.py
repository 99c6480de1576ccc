"""What AWS's error codes mean to us."""

from __future__ import annotations

import re

from ...._base.errors import FleetError, InvalidInput, NotFound, Refused, Unreachable
from ..contract import NoCapacity, Quota

SHORTAGES = frozenset(
    {
        "InsufficientCapacity",
        "InsufficientFreeAddressesInSubnet",
        "InsufficientHostCapacity",
        "InsufficientInstanceCapacity",
        "InsufficientReservedInstanceCapacity",
        "InsufficientVolumeCapacity",
        "ReservationCapacityExceeded",
        "SpotMaxPriceTooLow",
        "UnfulfillableCapacity",
        "Unsupported",
        "VolumeTypeNotAvailableInZone",
    }
)
_THROTTLED = frozenset(
    {"RequestLimitExceeded", "RequestThrottled", "Throttling", "ThrottlingException", "TooManyRequestsException"}
)
_BAD_CREDENTIALS = frozenset(
    {
        "AuthFailure",
        "IncompleteSignature",
        "InvalidClientTokenId",
        "InvalidSignatureException",
        "SignatureDoesNotMatch",
        "UnrecognizedClientException",
    }
)
_NO_RIGHT = frozenset({"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"})
_FURTHER_RIGHTS = {"ec2:RunInstances": ", with ec2:CreateTags, and iam:PassRole for an instance profile"}
# EC2 has a quota of vCPUs for each of these groups of families, on demand and as spot. The rest are "standard".
_QUOTA_GROUPS = (r"(?:gr?|vt)\d", r"p\d", r"f\d", r"x\d", r"u[-\d]", "inf", "trn", "dl", "hpc", "mac")


def quota(code: str, message: str, instance_type: str) -> Quota | None:
    """The quota that refused a launch, if it is one that other types may escape."""
    if code not in ("VcpuLimitExceeded", "MaxSpotInstanceCountExceeded"):
        return None
    group = next((each for each in _QUOTA_GROUPS if re.match(each, instance_type)), f"(?!{'|'.join(_QUOTA_GROUPS)})")
    limit = re.search(r"vCPU limit of (\d+)", message)
    # For spot, EC2 does not tell how large the quota is. That for a group with accelerators begins at 0.
    counts = "vcpus" if limit or group not in _QUOTA_GROUPS else None
    return Quota(f"{group}.*", counts, int(limit[1]) if limit else None)


def bare(code: str) -> str:
    """EC2 sometimes says whose fault it was, as in Server.InsufficientInstanceCapacity."""
    return code.removeprefix("Server.").removeprefix("Client.")


def may_have_acted(code: str, status: int) -> bool:
    """Whether AWS may have carried out the call that it answered with this error."""
    return (status >= 500 or code.startswith("RequestTimeout")) and code not in SHORTAGES | _THROTTLED


def meaning(code: str, status: int, right: str) -> tuple[type[FleetError], str]:
    """The kind of failure, and how to mend it."""
    if code in SHORTAGES and right == "ec2:RunInstances":
        return NoCapacity, "Try another zone or type."
    if code in _THROTTLED or status == 429 or status >= 500 or may_have_acted(code, status):
        return Unreachable, "Try again later."
    if code in ("ExpiredToken", "ExpiredTokenException", "RequestExpired"):
        return Refused, "Renew the credentials if they are temporary, and check this machine's clock."
    if code in _BAD_CREDENTIALS:
        return Refused, "Check the credentials, this machine's clock, and that the account has enabled the region."
    if code in _NO_RIGHT:
        return Refused, f"Grant the right {right}{_FURTHER_RIGHTS.get(right, '')}."
    if code.endswith(("LimitExceeded", "CountExceeded", "QuotaExceeded")):
        return Refused, "Remove what is not needed, or have the quota raised in Service Quotas."
    if code.endswith((".NotFound", ".Unavailable")):
        return NotFound, "Check the name, and that it belongs to this account and region."
    if code.startswith(("Invalid", "Missing", "Validation")):
        return InvalidInput, "Correct the option that it names."
    return Refused, "Check the account's standing and the profile's `endpoints`."
