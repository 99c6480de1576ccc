"""Short names and prices of GPU flavors. They are one record, so that two runs cannot give a flavor two prices."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .._base.plain import plain
from .._store.decoding import decoded
from .._store.store import Kind, Record, Store
from .._store.wrapper import retrying

# An event shows just the names that changed.
FLAVORS = Kind("gpu-flavors", lambda body: {f"flavor {name}": each for name, each in body["names"].items()})
_RECORD = "all"


@dataclass(frozen=True)
class NamedFlavor:
    flavor: str
    hourly_price: float | None = None
    currency: str | None = None


@dataclass(frozen=True)
class Price:
    """Of one device, for an hour."""

    hourly: float
    currency: str


Named = Mapping[str, NamedFlavor]


def named_flavors(store: Store) -> Named:
    return _named_in(store.get(FLAVORS, _RECORD))


def short_names(store: Store) -> dict[str, str]:
    return {name: each.flavor for name, each in named_flavors(store).items()}


def prices(store: Store) -> dict[str, Price]:
    return {
        each.flavor: Price(each.hourly_price, each.currency)
        for each in named_flavors(store).values()
        if each.hourly_price is not None and each.currency
    }


def change_named_flavors(store: Store, edit: Callable[[Named], Named]) -> Named:
    def attempt() -> Named:
        after = edit(before := _named_in(record := store.get(FLAVORS, _RECORD)))
        if after != before:
            store.write(FLAVORS, _RECORD, record, {"names": {name: plain(after[name]) for name in sorted(after)}})
        return after

    return retrying(attempt)


def _named_in(record: Record | None) -> Named:
    names = record.body["names"] if record else {}
    return {name: decoded(NamedFlavor, f"GPU flavor {name}", each) for name, each in names.items()}
