"""What the playbook access was asked for."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from ..._base import quantities
from ..._base.errors import InvalidInput
from ..._base.findings import Finding
from ..._base.names import shown
from ..._base.text import decoded
from ..._clusters.access.accounts import account_name, token_lifetime
from ..._input.fields import one_of
from ..._node.authorized_keys import public_key

VIEW, ADMIN = "view", "admin"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LONGEST_KEY_FILE = 1 << 14


@dataclass(frozen=True)
class Request:
    """`expires` and `ssh_key` are None where they were left out, and then stay as they were granted."""

    name: str
    present: bool
    role: str | None = None
    project: str | None = None
    expires: str | None = None
    ssh_key: str | None = None


@dataclass(frozen=True)
class Reading:
    request: Request | None
    findings: list[Finding] = field(default_factory=list)


def read(name: Any, state: Any, role: Any, project: Any, expires: Any, ssh_key: Any) -> Reading:
    findings: list[Finding] = []

    def refuse(problem: str) -> None:
        findings.append(Finding("", problem, "", code=InvalidInput.code))

    def value(variable: str, given: Any, rule: Callable[[str], str]) -> str | None:
        text = "" if given is None else str(given).strip()
        try:
            return rule(text) if text else None
        except InvalidInput as error:
            refuse(f"access_{variable}: {error}")
            return text

    request = Request(
        value("name", name, lambda text: account_name(text.lower())) or "",
        value("state", state, one_of("present", "absent")) != "absent",
        value("role", role, one_of(VIEW, ADMIN)),
        value("project", project, lambda text: account_name(text.lower())),
        value("expires", expires, _expires),
        value("ssh_key", ssh_key, _ssh_key),
    )
    if not request.name:
        refuse("access_name is not set. Name the person or pipeline, as in -e access_name=alice.")
    if request.present and bool(request.role) == bool(request.project):
        refuse("Give either access_role, which is view or admin for whole clusters, or access_project.")
    return Reading(None if findings else request, findings)


def end_of(expires: str, now: datetime) -> datetime:
    """`expires` is a length of time, or a date or time that is in UTC unless it says otherwise."""
    if not is_date(expires):
        return now + timedelta(seconds=token_lifetime(expires))
    end = quantities.moment(expires, now).astimezone(UTC)
    if end < now + timedelta(minutes=11):
        raise InvalidInput(f"{shown(expires)} has passed, or is only minutes away. Give a later access_expires.")
    token_lifetime(str(int((end - now).total_seconds())))
    return end


def is_date(expires: str) -> bool:
    return bool(_DATE.match(expires))


def _expires(text: str) -> str:
    text = quantities.with_iso_date(text)
    if not is_date(text):
        try:
            quantities.duration(text)
        except InvalidInput:
            raise InvalidInput(
                f"{shown(text)} is no length of time, as 12h or 90d, and no date, as 2027-06-30."
            ) from None
    end_of(text, datetime.now(UTC))
    return text


def _ssh_key(text: str) -> str:
    """The line of a .pub file, or that file's path."""
    if text.startswith(("ssh-", "ecdsa-", "sk-", "-----")) and not text.endswith(".pub"):
        # -e name=value cuts a value at its first space.
        if " " not in text:
            raise InvalidInput("It ends after the key's type. Give the path of the .pub file, or quote the whole key.")
        return public_key(text)
    try:
        with Path(text).expanduser().open("rb") as file:
            return public_key(decoded(file.read(_LONGEST_KEY_FILE)))
    except (OSError, ValueError, RuntimeError):
        raise InvalidInput("It is neither a public key nor a file that can be read. Give a .pub file's path.") from None
