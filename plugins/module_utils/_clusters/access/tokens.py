"""What a token says about itself. Its signature is not checked, so this informs and never authorizes."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from ..._kube.expiry import moment, payload_of
from .accounts import Account, account_of


@dataclass(frozen=True)
class Claims:
    expires: datetime | None = None
    issued: datetime | None = None
    account: Account | None = None

    @property
    def lifetime(self) -> int | None:
        """In seconds."""
        return int((self.expires - self.issued).total_seconds()) if self.expires and self.issued else None


def claims(token: str) -> Claims:
    said = payload_of(token)
    return Claims(moment(said.get("exp")), moment(said.get("iat")), account_of(said.get("sub")))
