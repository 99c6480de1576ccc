"""What AWS's error codes mean to us."""

from __future__ import annotations

from ..._base.errors import FleetError, InvalidInput, NotFound, Refused, Unreachable
from .contract import NoCapacity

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
        "ExpiredToken",
        "ExpiredTokenException",
        "IncompleteSignature",
        "InvalidClientTokenId",
        "InvalidSignatureException",
        "RequestExpired",
        "SignatureDoesNotMatch",
        "UnrecognizedClientException",
    }
)
_NO_RIGHT = frozenset({"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"})
_FURTHER_RIGHTS = {"ec2:RunInstances": ", with ec2:CreateTags, and iam:PassRole for an instance profile"}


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
