"""A project's ResourceQuotas: its own, one for each model that shares a resource name, and one for borrowing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from .._hardware.offers import GPU
from .._kube.tenancy import BORROWED_CLASS, OURS
from .admission import Terms
from .amounts import BASIC, GPUS, RESOURCES, STORAGE, Amounts, group_of, value_of
from .devices import Devices, Option, label_safe, slug
from .ledger import Quota

Spec = dict[str, Any]
_ALL_CLAIMS = "count/resourceclaims.resource.k8s.io"


def unenforced(quota: Quota, devices: Devices) -> dict[str, Spec]:
    """As earlier releases made it: the models under one resource name are added up."""
    counts = Counter(group_of(quota.limits, RESOURCES))
    for flavor, count in group_of(quota.limits, GPUS).items():
        bought = [GPU] if flavor in group_of(quota.burst, GPUS) else []
        counts.update(dict.fromkeys(devices.offered.get(flavor) or bought, count))
    return {OURS: {"hard": _requests(_basic(quota.limits) | counts, devices.names)}}


def closed(devices: Devices) -> dict[str, Spec]:
    """A removed project keeps a quota: without one it could take everything."""
    return {OURS: {"hard": _requests({STORAGE: 0}, devices.names) | {"pods": "0", _ALL_CLAIMS: "0"}}}


def enforced(quota: Quota, terms: Terms, devices: Devices, *, has_policies: bool) -> dict[str, Spec]:
    """By name. The main one is last: on the way to these, it goes on counting what the others are to count."""
    shares = dict(_shares(quota, terms, devices))
    gpus = Counter[str]()
    for option, count in shares.items():
        gpus[option.resource] += count
    besides = {**_basic(quota.limits), **group_of(quota.limits, RESOURCES)}
    claims = {f"{name}.deviceclass.resource.k8s.io/devices": str(n) for name, n in quota.device_classes.items()}
    not_of_pods = claims or {_ALL_CLAIMS: "0"}
    if STORAGE in besides:
        not_of_pods |= _requests({STORAGE: besides.pop(STORAGE)})
    specs = {_name(it, terms): _of_model(it, count, terms) for it, count in shares.items() if terms.rivals(it)}
    if not has_policies:
        others = [("NotIn", sorted(terms.classes()))] if terms.classes() else []
        specs[f"{OURS}-classes"] = _scoped({"pods": "0"}, ("Exists", []), *others)
    own = _requests(besides | gpus, devices.names)
    if not quota.borrow:
        return specs | {OURS: {"hard": own | not_of_pods}}
    # Borrowers get as much beside each card as the grant has, and never less than the grant's whole.
    cards = max(gpus.total(), 1)
    lent = {key: n * max(quota.borrow, cards) // cards for key, n in besides.items()} | dict.fromkeys(
        gpus, quota.borrow
    )
    return specs | {
        BORROWED_CLASS: _scoped(_requests(lent, devices.names) | {"pods": str(quota.borrow)}, ("In", [BORROWED_CLASS])),
        # A quota with a scope counts only pods.
        f"{OURS}-claims": {"hard": not_of_pods},
        OURS: _scoped(own, ("NotIn", [BORROWED_CLASS])),
    }


def divided(count: int, weights: Mapping[str, int]) -> dict[str, int]:
    """In proportion, with what is left over going to the largest remainders."""
    weights = weights if any(weights.values()) else dict.fromkeys(weights, 1)
    whole = sum(weights.values())
    by_remainder = sorted(weights, key=lambda name: (-(count * weights[name] % whole), name))
    left = count - sum(count * weight // whole for weight in weights.values())
    return {name: count * weights[name] // whole + (name in by_remainder[:left]) for name in sorted(weights)}


def _shares(quota: Quota, terms: Terms, devices: Devices) -> Iterator[tuple[Option, int]]:
    """No quota adds up two resource names, so the count of a flavor that has two is divided between them."""
    for flavor, count in group_of(quota.limits, GPUS).items():
        options = [each for each in terms.options if each.flavor == label_safe(flavor)]
        parts = divided(count, {it.resource: devices.offered.get(flavor, {}).get(it.resource, 0) for it in options})
        yield from ((option, parts[option.resource]) for option in options)


def _name(option: Option, terms: Terms) -> str:
    has_two_names = sum(each.flavor == option.flavor for each in terms.options) > 1
    return f"{OURS}-{slug(option.flavor)}" + (f".{slug(option.resource)}" if has_two_names else "")


def _of_model(option: Option, count: int, terms: Terms) -> Spec:
    hard = _requests({option.resource: count})
    if not terms.takes_classless(option):
        return _scoped(hard, ("In", sorted(terms.twins(option).values())))
    others = {name for rival in terms.rivals(option) for name in terms.twins(rival).values()}
    return _scoped(hard, ("NotIn", sorted({*others, BORROWED_CLASS})))


def _scoped(hard: Mapping[str, str], *rules: tuple[str, list[str]]) -> Spec:
    expressions = [
        {"scopeName": "PriorityClass", "operator": operator, **({"values": values} if values else {})}
        for operator, values in rules
    ]
    return {"hard": hard, "scopeSelector": {"matchExpressions": expressions}}


def _basic(limits: Amounts) -> dict[str, int]:
    return {key: limits[key] for key in BASIC if key in limits}


def _requests(counts: Amounts, closed_names: Collection[str] = ()) -> dict[str, str]:
    amounts = {**dict.fromkeys(closed_names, 0), **counts}
    return {f"requests.{name}": str(value_of(name, count)) for name, count in sorted(amounts.items())}
