"""What DaemonSets request on a node. No tenant can have that, so the pool does not count it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._base.dig import dig
from .._base.errors import NotFound, Refused
from .._hardware.model import DiscoveredNode
from .._kube.client import Client, is_forbidden
from .._kube.pod_requests import requests_of
from .._kube.selectors import meets
from .._kube.tenancy import PROJECT_LABEL

Spec = Mapping[str, Any]
Daemon = tuple[Spec, Mapping[str, int]]
# The controller adds tolerations for most of these, and the rest pass.
_OF_CONDITIONS = "node.kubernetes.io/"


def read_daemons(client: Client, warn: Callable[[str], None]) -> list[Daemon]:
    """A project's own count against its quota. A login of an earlier release may not list any."""
    try:
        found = [
            (each["metadata"]["namespace"], each["spec"]["template"]["spec"], requests)
            for each in client.items("/apis/apps/v1/daemonsets")
            if (requests := _requests(each["spec"]["template"]))
        ]
        namespaces = client.items("/api/v1/namespaces", labelSelector=PROJECT_LABEL) if found else ()
        projects = {each["metadata"]["name"] for each in namespaces}
    except (Refused, NotFound) as error:
        if isinstance(error, Refused) and not is_forbidden(error):
            raise
        if isinstance(error, Refused):
            warn(
                "The login may not list DaemonSets, so their CPU and memory are not taken off the pool. "
                "Run cluster_access or onboard again, for the purpose discovery."
            )
        return []
    return [(spec, requests) for namespace, spec, requests in found if namespace not in projects]


def daemon_requests(node: DiscoveredNode, daemons: Sequence[Daemon]) -> dict[str, int]:
    """CPU in thousandths, and memory in bytes."""
    taken = Counter[str]()
    for spec, requests in daemons:
        if selects(spec, node) and _tolerates(spec, node):
            taken.update(requests)
    return dict(sorted(taken.items()))


def _requests(template: Spec) -> dict[str, int]:
    return {name: amount for name, amount in requests_of(template).items() if name in ("cpu", "memory")}


def selects(spec: Spec, node: DiscoveredNode) -> bool:
    labels = node["labels"]

    def is_met(rule: Spec, value: str | None) -> bool:
        return meets(value, (rule["key"], rule["operator"], rule.get("values") or ()))

    required = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return (spec.get("nodeSelector") or {}).items() <= labels.items() and any(
        all(is_met(rule, labels.get(rule["key"])) for rule in term.get("matchExpressions", ()))
        and all(is_met(rule, node["name"]) for rule in term.get("matchFields", ()))
        for term in dig(required, "nodeSelectorTerms") or [{}]
    )


def _tolerates(spec: Spec, node: DiscoveredNode) -> bool:
    return all(
        any(
            each.get("key", "") in ("", taint["key"])
            and each.get("effect", "") in ("", taint["effect"])
            and (each.get("operator") == "Exists" or each.get("value", "") == taint["value"])
            for each in spec.get("tolerations") or ()
        )
        for taint in node["taints"]
        if taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith(_OF_CONDITIONS)
    )
