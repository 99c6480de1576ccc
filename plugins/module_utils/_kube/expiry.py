"""When a login ends, by its own word. No signature is checked, so this informs and never authorizes."""

from __future__ import annotations

import base64
import json
from datetime import UTC, datetime, timedelta
from typing import Any

NOTICE = timedelta(days=14)
LASTING_LOGINS = "A pod's own service account does not expire, nor does the token of a Secret: see docs/hub.md."


def payload_of(token: str) -> dict[str, Any]:
    """A token that is no JWT, such as OpenShift's `sha256~`, says nothing."""
    try:
        _header, payload, _signature = token.split(".")
        said = json.loads(base64.urlsafe_b64decode(f"{payload}=="))
    except (ValueError, RecursionError):
        return {}
    return said if isinstance(said, dict) else {}


def moment(seconds: object) -> datetime | None:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        return None
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None


def login_expiry(token: str | None, client_pem: str | None) -> datetime | None:
    if token:
        return moment(payload_of(token).get("exp"))
    if not client_pem:
        return None
    from cryptography import x509

    try:
        return x509.load_pem_x509_certificate(client_pem.encode()).not_valid_after_utc
    except ValueError:
        return None
