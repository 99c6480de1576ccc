"""The failures of the store itself, as opposed to a cluster or a cloud that the task works on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from .._base.errors import FleetError, InvalidInput, Refused, Timeout, Unreachable

Item = TypeVar("Item")
Result = TypeVar("Result")


class Fault(FleetError):
    """Any of those below."""


class StoreUnreachable(Unreachable, Fault):
    """It does not answer or, with the detail `outcome`, failed in the middle of a change."""


class Locked(Timeout, Fault):
    pass


class Unusable(Refused, Fault):
    pass


class Damaged(Unusable):
    """The detail `damage` lists what is wrong."""


class NoStore(Damaged):
    """Damaged past recognition, or the wrong file."""

    code = InvalidInput.code


def damaged(location: str, what: str, kind: type[Damaged] = Damaged, *, can_salvage: bool = True) -> Damaged:
    otherwise = "salvage: true keeps what can be read" if can_salvage else "move this aside to begin a new store"
    return kind(
        f"The store {location} is damaged: {what}. Restore its backup: run fleet_store with the backup as store, "
        f"this as copy_to, and overwrite: true. If there is none, {otherwise}.",
        damage=[what],
    )


def noting(damage: list[Damaged], read: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Those that can be read. `damage` gets the others."""
    found = []
    for item in items:
        try:
            found.append(read(item))
        except Damaged as error:
            damage.append(error)
    return found
