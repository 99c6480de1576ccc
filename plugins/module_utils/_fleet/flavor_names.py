"""gpu_flavor: which flavor a short name stands for, and what it costs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from .._base.errors import Conflict, InvalidInput, NotFound
from .._base.names import plain_name, shown, suggestion
from .._capacity.amounts import GPUS, group_of, total
from .._capacity.flavors import resolve
from .._capacity.named_flavors import Named, NamedFlavor, change_named_flavors
from .._capacity.registered_cluster import RegisteredCluster
from .._clusters.records import selected
from .._hardware.mig.lookup import find_card
from .._input.fields import Fields
from .._input.options import read_option, read_options
from .._mig.plan.save import own_cards
from .._mig.requests import possible_flavors
from .._providers.catalog.fields import currency, price
from .._store.store import Store

_FIELDS = Fields({"flavor": str, "hourly_price": lambda text: float(price(text)), "currency": currency})
_USUAL_CURRENCY = "USD"
_MOST_NAMES = 1000


def edit_flavor(store: Store, options: Mapping[str, Any]) -> tuple[str, Named]:
    """The name, and all named flavors as they end."""
    name = read_option(options, "name", plain_name)
    if options["state"] == "absent":
        return name, change_named_flavors(store, lambda named: {key: it for key, it in named.items() if key != name})
    given = read_options(_FIELDS, options)
    known = _known_flavors(store) if given.get("flavor") else set()
    return name, change_named_flavors(store, lambda named: {**named, name: _edited(named, name, given, known)})


def _edited(named: Named, name: str, given: Mapping[str, Any], known: Collection[str]) -> NamedFlavor:
    if name not in named and len(named) >= _MOST_NAMES:
        raise InvalidInput(f"There are {_MOST_NAMES:,} named flavors, which is the most. Remove one first.")
    stored = named.get(name)
    if given.get("flavor"):
        flavor = _flavor(name, given["flavor"], {*known, *(each.flavor for each in named.values())})
    elif stored:
        flavor = stored.flavor
    else:
        raise InvalidInput(f"The new name {name} needs flavor. Add it.")
    others = {key: each for key, each in named.items() if key != name and each.hourly_price is not None}
    edited = replace(stored or NamedFlavor(flavor), **{**given, "flavor": flavor})
    if edited.hourly_price is None:
        return replace(edited, currency=None)
    if priced := [key for key, each in others.items() if each.flavor == flavor]:
        raise Conflict(f"{flavor} has a price under the name {priced[0]}. Change it there, or clear that one first.")
    in_use = {each.currency for each in others.values()}
    if not edited.currency and len(in_use) > 1:
        raise InvalidInput(f"The other prices are in {' and '.join(sorted(map(str, in_use)))}. Give currency.")
    return replace(edited, currency=edited.currency or next(iter(in_use), _USUAL_CURRENCY))


def _flavor(name: str, text: str, known: Collection[str]) -> str:
    # A flavor that nobody has could not be spelt out, and its price would never be charged.
    if (flavor := resolve(text, known, "flavor")) not in known:
        products = sorted(each for each in known if "/" not in each or "/" in text)
        raise NotFound(f"No discovered node or autoscale policy has {shown(text)}. {suggestion(text, products)}")
    meant = sorted(each for each in known if resolve(name, [each]) == each)
    if meant and flavor not in meant:
        raise InvalidInput(f"The name {name} is that of another flavor, {meant[0]}. Choose another.")
    return flavor


def _known_flavors(store: Store) -> set[str]:
    """What any cluster has, has granted or may buy, and the slices that those cards could be cut into."""
    known: set[str] = set()
    for record in selected(store, None):
        ledger = (cluster := RegisteredCluster(store, record.name)).ledger()
        flavors = group_of(total([*cluster.offers.values(), ledger.granted(), ledger.buyable]), GPUS)
        products = {flavor.partition("/")[0] for flavor in flavors}
        cards = {product: card for product in products if (card := find_card(product, own_cards(record)))}
        known |= {*flavors, *possible_flavors(cards)}
    return known
