"""Which lease is meant by a task that names an owner and no request."""

from __future__ import annotations

import hashlib
import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._base.errors import Conflict
from ..._base.names import shown
from .model import Claim, Pool

_OWNER_KEPT, _RUN_DIGITS = 180, 12


def request_in_run(run_folder: Path, options: Mapping[str, Any]) -> str | None:
    """The task's request, else the run's own. None if the run has never asked for a lease of that owner and type.

    `run_folder` is this run's alone, and remembers that it asked. So a run that got no lease, or has given it
    back, cannot release that of another run with the same owner.
    """
    owner, type_ = (str(options.get(name) or "").strip() for name in ("owner", "type"))
    given = None if options.get("request") is None else str(options["request"])
    own = f"{owner[:_OWNER_KEPT]}@{_digest(socket.gethostname(), str(run_folder), owner)}"
    asked = run_folder / f"accelfleet-lease-{_digest(type_.lower(), owner)}"
    if options.get("state") in (None, "acquired"):
        asked.touch()
    return own if given is None and asked.exists() else given


def is_default(claim: Claim) -> bool:
    """Whether its request was made from its owner."""
    made = f"{re.escape(claim.owner[:_OWNER_KEPT])}@[0-9a-f]{{{_RUN_DIGITS}}}"
    return claim.request == claim.owner or bool(re.fullmatch(made, claim.request))


def only_request(pool: Pool, owner: str, lease_id: int | None) -> str:
    """That of the owner's one lease. With none, the owner, under which an expired one is remembered."""
    held = [claim for claim in pool.claims if claim.owner == owner and claim.seen]
    meant = [claim for claim in held if claim.id == lease_id] or list(filter(is_default, held)) or held
    if len(meant) > 1:
        raise Conflict(
            f"{shown(owner)} holds {len(meant)} leases of {pool.type}, and this run took none of them. "
            f"Say which with request: {', '.join(claim.request for claim in meant[:10])}."
        )
    return meant[0].request if meant else owner


def _digest(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:_RUN_DIGITS]
