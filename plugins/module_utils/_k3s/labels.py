"""The labels and taints that a node should have, and which of them it may register with."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._base.findings import Finding
from .._base.names import is_label_key, is_label_value
from .._input.variables import invalid, items, structured

# Once any node has this label, ServiceLB runs only where it is true. No taint keeps ServiceLB away.
SERVICE_LB = "svccontroller.k3s.cattle.io/enablelb"
# K3s's own add-ons tolerate it. NoExecute would evict the pods of a gateway that used to be alone.
NO_WORKLOADS = "CriticalAddonsOnly=true:NoSchedule"

_EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}
_GRAMMAR = "Keys and values have at most 63 letters, digits, '-', '_' or '.'; a key may start with a domain and '/'."
_RESTRICTED = re.compile(r"([^/]*\.)?(kubernetes|k8s)\.io/")
_OPEN_TO_KUBELET = re.compile(r"([^/]*\.)?(node|kubelet)\.kubernetes\.io/.*|topology\.kubernetes\.io/(zone|region)")


def standard_labels(device: Mapping[str, Any], schedulable: bool) -> dict[str, str]:
    described = {
        "accelfleet.io/site": device.get("provider"),
        "topology.kubernetes.io/region": device.get("region"),
        "topology.kubernetes.io/zone": device.get("zone"),
    }
    usable = {key: str(value) for key, value in described.items() if value and is_label_value(str(value))}
    return {**usable, **device.get("labels", {}), SERVICE_LB: _text(schedulable)}


def read_labels(variable: str, given: Any) -> tuple[dict[str, str], list[Finding]]:
    """From a dictionary, or from key=value items."""
    given = structured(given)
    pairs = list(given.items()) if isinstance(given, dict) else [item.partition("=")[::2] for item in items(given)]
    labels = {str(key): _text(value) for key, value in pairs}
    findings = [
        invalid(variable, f"holds {key}={value}, which Kubernetes does not accept", _GRAMMAR)
        for key, value in labels.items()
        if not (is_label_key(key) and is_label_value(value))
    ]
    findings += [
        invalid(variable, f"gives {key} the number {value}", "Quote it: YAML reads 1.10 as 1.1.")
        for key, value in pairs
        if isinstance(value, float)
    ]
    return labels, findings


def read_taints(variable: str, given: Any) -> tuple[list[str], list[Finding]]:
    """From key=value:Effect items, or dictionaries with those three fields."""
    given = structured(given)
    taints, findings = [], []
    for member in given if isinstance(given, list) else [given]:
        if isinstance(member, dict):
            written = [f"{member.get('key', '')}={_text(member.get('value'))}:{member.get('effect', '')}"]
        else:
            written = items(member)
        for text in written:
            pair, _, effect = text.partition(":")
            key, _, value = pair.partition("=")
            if is_label_key(key) and is_label_value(value) and effect.lower() in _EFFECTS:
                taints.append(f"{key}={value}:{_EFFECTS[effect.lower()]}")
            else:
                remedy = f"Write key=value:Effect, with one of {', '.join(_EFFECTS.values())}. {_GRAMMAR}"
                findings.append(invalid(variable, f"holds {text!r}", remedy))
    return taints, findings


def one_per_key_and_effect(taints: list[str]) -> list[str]:
    """Kubernetes refuses two such taints; the later one wins."""
    return list({(taint.partition("=")[0], taint.rpartition(":")[2]): taint for taint in taints}.values())


def for_registration(labels: Mapping[str, str]) -> list[str]:
    """A kubelet exits if it is given a label such as node-role.kubernetes.io/worker. Those go through the API."""
    return [
        f"{key}={value}"
        for key, value in sorted(labels.items())
        if not _RESTRICTED.match(key) or _OPEN_TO_KUBELET.fullmatch(key)
    ]


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
