"""The failures that users see. Each says what went wrong, where, and how to mend it."""

from __future__ import annotations

from typing import Any


class FleetError(Exception):
    """A failure with a stable `code` to branch on. `details` become return values, so they hold no secret."""

    code = "refused"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class InvalidInput(FleetError):
    code = "invalid_input"


class NotFound(FleetError):
    code = "not_found"


class Conflict(FleetError):
    code = "conflict"


class Unreachable(FleetError):
    code = "unreachable"


class Refused(FleetError):
    code = "refused"


class Timeout(FleetError):
    code = "timeout"


class InUse(FleetError):
    code = "in_use"


class NotOwner(FleetError):
    code = "not_owner"


class ExceedsPool(FleetError):
    code = "exceeds_pool"


class ExceedsEnvelope(FleetError):
    code = "exceeds_envelope"


class InvalidLayout(FleetError):
    """Its details have a stable `cause`."""

    code = "invalid_layout"


class TakesGrantedCapacity(FleetError):
    code = "takes_granted_capacity"


class RepartitioningOff(FleetError):
    code = "repartitioning_off"


class NodeBusy(FleetError):
    code = "node_busy"


class LeaseUnavailable(FleetError):
    code = "lease_unavailable"


class LeaseLost(FleetError):
    code = "lease_lost"


class SealerUnconfigured(FleetError):
    code = "sealer_unconfigured"


class WrongMasterKey(FleetError):
    code = "wrong_master_key"
