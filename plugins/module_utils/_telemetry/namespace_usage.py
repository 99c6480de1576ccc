"""What each namespace requests against its quota, and what it uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._base.dig import dig
from .._kube.client import Client
from .._kube.node_resources import amount
from .._kube.tenancy import OURS
from .live_use import LiveUse
from .model import (
    NamespaceUsage,
)
from .resources import GPU_KINDS, kind_of
from .statuses import OK

# Not every name that ends in -system, which a tenant's may do.
_SYSTEM_PREFIXES = ("kube-", "openshift-", "cattle-", "gke-", "gmp-", "calico-", "nvidia-")
_SYSTEM_NAMES = (
    *("openshift", "accelfleet-system", "gpu-operator", "node-feature-discovery", "cert-manager", "tigera-operator"),
    *("istio-system", "longhorn-system", "metallb-system", "gatekeeper-system", "system-upgrade"),
)


@dataclass
class Account:
    """`hard` and `used` are its quotas', by resource, in the units of `requests_of`."""

    quotas: list[str] = field(default_factory=list)
    hard: dict[str, int] = field(default_factory=dict)
    used: dict[str, int] = field(default_factory=dict)
    claimed_bytes: int = 0

    def add_quota(self, quota: Mapping[str, Any]) -> None:
        """Every quota must hold, so the smallest counts. One with scopes limits only some of the pods."""
        self.quotas.append(quota["metadata"]["name"])
        # A project's own has a scope if it borrows, and is still its grant.
        if quota["metadata"]["name"] != OURS and (dig(quota, "spec", "scopes") or dig(quota, "spec", "scopeSelector")):
            return
        for name, limit in _amounts(dig(quota, "spec", "hard")):
            self.hard[name] = min(limit, self.hard.get(name, limit))
        self.used.update(_amounts(dig(quota, "status", "used")))

    def add_claim(self, claim: Mapping[str, Any]) -> None:
        sizes = dig(claim, "spec", "resources", "requests"), dig(claim, "status", "allocatedResources")
        self.claimed_bytes += max(amount(dig(each, "storage")) or 0 for each in sizes)


def is_system(namespace: str) -> bool:
    return namespace.startswith(_SYSTEM_PREFIXES) or namespace in _SYSTEM_NAMES


def read_accounts(client: Client) -> dict[str, Account]:
    accounts = {each["metadata"]["name"]: Account() for each in client.items("/api/v1/namespaces")}
    for kind, add in (("resourcequotas", Account.add_quota), ("persistentvolumeclaims", Account.add_claim)):
        for each in client.items(f"/api/v1/{kind}"):
            add(accounts.setdefault(each["metadata"]["namespace"], Account()), each)
    return accounts


def usage_row(
    namespace: str, account: Account, requests: Counter[str] | None, live: LiveUse, cards: float | None = None
) -> NamespaceUsage:
    """Without `requests`, since pods may not be listed, it has only what the quotas have counted."""
    hard = account.hard

    def requested(name: str) -> int | None:
        return account.used.get(name) if requests is None else requests[name]

    names = [name for name in sorted({*hard, *(requests or ())}) if kind_of(name)]
    gpus = [name for name in names if kind_of(name) in GPU_KINDS]
    used = live.used.get(namespace, Counter() if live.status == OK and requested("pods") == 0 else None)
    return {
        "namespace": namespace,
        "system": is_system(namespace),
        "quotas": account.quotas,
        "pods": requested("pods"),
        "pods_quota": hard.get("pods"),
        "cpu_requested_millis": requested("cpu"),
        "cpu_quota_millis": hard.get("cpu"),
        "cpu_live_millis": None if used is None else round(used["cpu"] / 10**6),
        "memory_requested_bytes": requested("memory"),
        "memory_quota_bytes": hard.get("memory"),
        "memory_live_bytes": None if used is None else used["memory"],
        "storage_claimed_bytes": account.claimed_bytes,
        "storage_quota_bytes": hard.get("storage"),
        "cards_requested": cards,
        "gpus_requested": None if requests is None and not gpus else sum(requested(name) or 0 for name in gpus),
        "gpus_quota": sum(hard[name] for name in gpus) if gpus and hard.keys() >= set(gpus) else None,
        # A project's quota closes every device that it is not granted. Those are left out.
        "devices": {
            name: {"requested": requested(name), "quota": hard.get(name)}
            for name in names
            if requested(name) or hard.get(name)
        },
    }


def _amounts(of_quota: Mapping[str, str] | None) -> list[tuple[str, int]]:
    """`cpu` and `requests.cpu` are the same limit. `count/pods` is not `pods`: it counts finished ones too."""
    names = {key: key.removeprefix("requests.") for key in of_quota or () if key.startswith("requests.")}
    names |= {key: key for key in ("cpu", "memory", "pods")}
    sizes = ((name, amount(dig(of_quota, key), 1000 if name == "cpu" else 1)) for key, name in names.items())
    return [(name, size) for name, size in sizes if size is not None]
