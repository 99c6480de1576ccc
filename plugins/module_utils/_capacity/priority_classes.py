"""The priority classes that grants need: the borrowers', and for each model a twin of each that its pods may use."""

from __future__ import annotations

from collections.abc import Mapping

from .._kube.objects import Manifest
from .._kube.tenancy import BORROWED_CLASS, BORROWERS_PRIORITY, HIGHEST_PRIORITY, MANAGED_BY
from .admission import terms_of
from .devices import Devices
from .ledger import Ledger

Classes = Mapping[str, Manifest]
PREEMPTS = "PreemptLowerPriority"


def default_class(found: Classes) -> str:
    """Of several, Kubernetes takes the lowest."""
    return min(((it["value"], name) for name, it in found.items() if it.get("globalDefault")), default=(0, ""))[1]


def outranks_borrowers(found: Manifest) -> bool:
    return bool(found["value"] > BORROWERS_PRIORITY)


def classes_for(ledger: Ledger, devices: Devices, found: Classes) -> list[Manifest]:
    """None is ever removed: a Deployment may name it. A twin ranks as its original, so that it changes no order."""
    default, wanted = default_class(found), {}
    originals = {**found, "": found.get(default, {"value": 0})}
    for quota in (quota for quota in ledger.quotas.values() if quota.enforced):
        terms = terms_of(quota, devices, default)
        for option in terms.options:
            for name, twin in terms.twins(option).items():
                if name in originals and (terms.rivals(option) or twin in found):
                    value = min(originals[name]["value"], HIGHEST_PRIORITY)
                    wanted[twin] = value, originals[name].get("preemptionPolicy", PREEMPTS)
        if quota.borrow:
            wanted[BORROWED_CLASS] = BORROWERS_PRIORITY, "Never"
    return [
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name, "labels": MANAGED_BY},
            "value": value,
            "preemptionPolicy": policy,
        }
        for name, (value, policy) in sorted(wanted.items())
    ]
