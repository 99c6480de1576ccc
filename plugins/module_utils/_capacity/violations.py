"""Why a pod breaks its project's grant."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from .._hardware.offers import GPU
from .._kube.objects import Manifest
from .._kube.tenancy import BORROWED_CLASS
from . import pod_security
from .admission import devices_asked, picks, terms_of
from .amounts import GPUS, RESOURCES, group_of, in_words, name_of
from .devices import PRODUCT, Devices, flavor_label, flavors_by_resource, label_safe
from .ledger import Quota

Pod = TypeVar("Pod")
OUTSIDE_POOL, NOT_GRANTED, PRIORITY, CLAIM, PRIVILEGED = (
    "outside_pool",
    "not_granted",
    "priority",
    "claim",
    "privileged",
)


class Breach(NamedTuple):
    """`reason` follows the pod's name."""

    kind: str
    reason: str


def breaches(pod: Manifest, quota: Quota, devices: Devices, default_class: str | None = None) -> Iterator[Breach]:
    """`default_class` is the cluster's, and empty if it has none. With None that is unknown, and no class is judged."""
    spec, node = pod["spec"], pod["spec"].get("nodeName")
    if node and not devices.in_pool(node):
        yield Breach(OUTSIDE_POOL, f"runs on {node}, which is not in the pool")
    # Of a node that has not been discovered, nothing is known.
    if found := devices.by_name.get(node):
        flavors, granted = (
            flavors_by_resource(found),
            {*group_of(quota.limits, GPUS), *group_of(quota.limits, RESOURCES)},
        )
        for held in sorted({flavors.get(name, name) for name in devices_asked(spec)} - granted):
            yield Breach(NOT_GRANTED, f"holds {held} on {node}, which the project is not granted")
    name = spec.get("priorityClassName")
    is_judged = name and (default_class is not None or name == BORROWED_CLASS)
    if is_judged and name not in terms_of(quota, devices, default_class or "").classes():
        yield Breach(PRIORITY, f"has the priority class {name}, which the project is not granted")
    if spec.get("resourceClaims") and not quota.device_classes:
        yield Breach(CLAIM, "claims a device through DRA, which the project is not granted")
    level = quota.pod_security or pod_security.BASELINE
    if broken := pod_security.breaks(spec, level):
        yield Breach(PRIVILEGED, f"breaks the Pod Security level {level} ({', '.join(broken)})")


def flavors_of(pod: Manifest, quota: Quota, devices: Devices) -> dict[str, str]:
    """By GPU resource, the flavor that a pod holds. With no node yet, the one that it selects, granted or not."""
    spec, asked = pod["spec"], devices_asked(pod["spec"])
    if node := devices.by_name.get(spec.get("nodeName")):
        return {name: flavor for name, flavor in flavors_by_resource(node).items() if name in asked}
    granted, selector = {label_safe(it): it for it in group_of(quota.limits, GPUS)}, spec.get("nodeSelector") or {}
    pairs = {f"{key}={value}" for key, value in selector.items()}
    found = {name: granted[option.flavor] for name, option in picks(spec, terms_of(quota, devices)).items()}
    for name in asked:
        led = (
            flavor
            for flavor, options in devices.options.items()
            if any(it.resource == name and pairs.intersection(it.selectors) for it in options)
        )
        # No node of the pool may have that flavor now.
        named = selector.get(flavor_label(name, "")[0]) or (selector.get(PRODUCT, "") if name == GPU else "")
        if flavor := next(led, None) or granted.get(named, named):
            found[name] = flavor
    return found


def over_quota(quota: Quota, asks: Iterable[tuple[Pod, bool, str, int]]) -> Iterator[tuple[Pod, str]]:
    """Those that come last are beyond it. Each ask is a pod, whether it borrows, an amount's key and its count.

    A device that is not granted at all is a breach of its own.
    """
    held, lent, limits = Counter[str](), 0, quota.limits
    for pod, borrows, key, count in asks:
        is_gpu = key.startswith(f"{GPUS}:")
        if key in limits and not borrows:
            held[key] += count
            if held[key] > limits[key]:
                has, most = (in_words(key, each[key]) for each in (held, limits))
                yield pod, f"makes it {has}{' x' * is_gpu} {name_of(key)}, of {most} that it may hold"
        elif key in limits and is_gpu:
            held[f"lent {key}"] += count
            lent += 1
            if (many := max(held[f"lent {key}"], lent)) > quota.borrow:
                yield pod, f"makes it {many} borrowed, of {quota.borrow} that it may borrow"
