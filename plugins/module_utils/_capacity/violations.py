"""Why a pod that is on a node breaks its project's grant. How many devices the project holds is not judged here."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .._kube.objects import Manifest
from .._kube.tenancy import BORROWED_CLASS
from . import pod_security
from .admission import devices_asked, picks, terms_of
from .amounts import GPUS, RESOURCES, group_of
from .devices import Devices, flavors_by_resource, label_safe
from .ledger import Quota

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


def flavors_awaited(pod: Manifest, quota: Quota, devices: Devices) -> dict[str, str]:
    """By GPU resource, the granted flavor that a pod with no node yet names, or else would be steered to."""
    flavors = {label_safe(flavor): flavor for flavor in group_of(quota.limits, GPUS)}
    return {name: flavors[option.flavor] for name, option in picks(pod["spec"], terms_of(quota, devices)).items()}
