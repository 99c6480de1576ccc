"""What the role rotate is asked, and what its steps note."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypedDict

from ..._base.errors import InvalidInput
from ..._base.names import shown, suggestion
from ..._base.quantities import seconds
from ..._input.variables import items

KINDS = TOKENS, ENCRYPTION, CERTIFICATES, SSH_KEY = ("tokens", "encryption", "certificates", "ssh_key")
# Why a host of the inventory does not have the next SSH key. A later run can end each of these.
HOSTS_REASONS = NOT_REACHED, NOT_IN_RUN, FAILED, LEFT = ("not reached", "not in this run", "failed", "left for later")


@dataclass(frozen=True)
class Request:
    secrets: list[str]
    older_than: int
    without: list[str]
    batch: int


class Addition(TypedDict):
    """A line for the module authorized_keys."""

    name: str
    key: str
    options_of: str


class Drop(TypedDict):
    """Public keys: the one that stays, those that go from the host, and those that go from its relay."""

    key: str
    retired: list[str]
    on_relay: list[str]


class KeyResult(TypedDict):
    """`waits_for` says why of each. `stale` may still let an earlier key in, and `left` nothing but that."""

    place: str
    public_key: str
    replaced: bool
    next_public_key: str | None
    waits_for: dict[str, str]
    stale: list[str]
    left: list[str]


def request(secrets: Any, older_than: Any, without: Any, batch: Any) -> Request:
    kinds, listing = [kind.lower() for kind in items(secrets)], ", ".join(KINDS)
    if not kinds:
        raise InvalidInput(f"Say what to change: set rotate_secrets to any of {listing}.")
    for kind in (kind for kind in kinds if kind not in KINDS):
        raise InvalidInput(f"rotate_secrets has {shown(kind)}. {suggestion(kind, KINDS)}")
    if not str(batch).isdecimal() or not int(batch):
        raise InvalidInput(f"rotate_batch is {shown(str(batch))}. Give a number of agents, from 1 up.")
    try:
        age = seconds(str(older_than or 0))
    except InvalidInput as error:
        raise InvalidInput(f"rotate_older_than: {error}") from None
    return Request([kind for kind in KINDS if kind in kinds], age, items(without), int(batch))
