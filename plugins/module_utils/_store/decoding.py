"""Stored fields as dataclasses. A field that a newer release added is refused: a rewrite would drop it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from .._base.errors import Refused

Decoded = TypeVar("Decoded")


def decoded(cls: type[Decoded], record: str, fields: Mapping[str, Any], *first: Any) -> Decoded:
    """`cls(*first, **fields)`. `record` names the stored record for people, as in `device gw-1`."""
    try:
        return cls(*first, **fields)
    except TypeError:
        refuse_unknown(record, fields, vars(cls)["__dataclass_fields__"])
        raise


def refuse_unknown(record: str, fields: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in fields if name not in known]:
        raise Refused(
            f"The stored {record} is from a newer release: this one does not know its field {', '.join(unknown)}. "
            "Upgrade accelfleet.core to use it."
        ) from None
