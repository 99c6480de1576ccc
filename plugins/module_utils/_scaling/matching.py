"""Selectors and tolerations, by the scheduler's rules."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._kube.selectors import meets
from .._resources.instance_types import OUR_LABEL
from .model import ARCH, Requirement, Rules, Selector, Taint, Toleration

_OF_ARCHITECTURE = (ARCH, f"beta.{ARCH}")


def equalities(labels: Mapping[str, str] | None) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted((labels or {}).items()))


def expressions(items: Iterable[Mapping[str, Any]] | None) -> Selector:
    return tuple(Requirement(each["key"], each["operator"], tuple(each.get("values") or ())) for each in items or ())


def label_selector(selector: Mapping[str, Any]) -> Selector:
    return equalities(selector.get("matchLabels")) + expressions(selector.get("matchExpressions"))


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(meets(labels.get(each.key), each) for each in selector)


def names_architecture(rules: Rules) -> bool:
    """Whether its author has said where its image runs. To name an instance type says so too."""

    def names(selector: Selector) -> bool:
        return any(
            (key in _OF_ARCHITECTURE and operator in ("In", "NotIn")) or (key, operator) == (OUR_LABEL, "In")
            for key, operator, _ in selector
        )

    return names(rules.selector) or bool(rules.affinity and all(map(names, rules.affinity)))


def untolerated(taints: Iterable[Taint], tolerations: Iterable[Toleration]) -> list[Taint]:
    return [
        taint
        for taint in taints
        if taint.effect != "PreferNoSchedule"
        and not any(
            key in ("", taint.key) and value in (None, taint.value) and effect in ("", taint.effect)
            for key, value, effect in tolerations
        )
    ]
