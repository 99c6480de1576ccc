"""What a token says about itself. Its signature is not checked, so this informs and never authorizes."""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass
from datetime import UTC, datetime

from .access import Account, account_of


@dataclass(frozen=True)
class Claims:
    expires: datetime | None = None
    issued: datetime | None = None
    account: Account | None = None


def claims(token: str) -> Claims:
    """A token that is no JWT, such as OpenShift's `sha256~`, says nothing."""
    try:
        _header, payload, _signature = token.split(".")
        said = json.loads(base64.urlsafe_b64decode(f"{payload}=="))
    except (ValueError, RecursionError):
        return Claims()
    if not isinstance(said, dict):
        return Claims()
    return Claims(_moment(said.get("exp")), _moment(said.get("iat")), account_of(said.get("sub")))


def _moment(seconds: object) -> datetime | None:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        return None
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None
