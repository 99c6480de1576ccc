"""The API server's arguments that switch MutatingAdmissionPolicy on, with which projects' pods are steered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_KEY, _GROUP, _FEATURE = "kube-apiserver-arg", "admissionregistration.k8s.io", "MutatingAdmissionPolicy"
# It changes nothing. It tells our arguments from a user's, and lasts through the releases that lack the feature.
_MARK = f"runtime-config={_GROUP}/v1=true"
_GATE = f"feature-gates={_FEATURE}=true"
_ALPHA, _BETA, _STABLE = 32, 34, 36


def planned(config: Mapping[str, Any], model: Mapping[str, Any], asked: bool | None, is_new: bool) -> dict[str, Any]:
    """For a server. Unasked, it is as its `model`: what it runs, or else what the leading server has."""
    is_due = (is_on(model) if model else is_new) if asked is None else asked
    return switched_on(config) if is_due else dict(config)


def is_on(config: Mapping[str, Any]) -> bool:
    return any(map(_is_mark, config.get(_KEY, ())))


def switched_on(config: Mapping[str, Any]) -> dict[str, Any]:
    """`for_minor` spells it out. Arguments of the user's own about the feature or its API are left to decide."""
    arguments = config.get(_KEY, [])
    if any(_FEATURE in each or _GROUP in each for each in arguments):
        return dict(config)
    return {**config, _KEY: [*arguments, _MARK]}


def for_minor(config: Mapping[str, Any], minor: int) -> dict[str, Any]:
    """An API server does not start with a gate or an API version that it does not know."""
    if not is_on(config):
        return dict(config)
    theirs = [each for each in config[_KEY] if not (_is_mark(each) or each == _GATE)]
    api = "v1alpha1" if minor < _BETA else "v1beta1"
    ours = [_MARK] if minor < _ALPHA else [f"{_MARK},{_GROUP}/{api}=true", _GATE] if minor < _STABLE else []
    return {key: value for key, value in {**config, _KEY: [*theirs, *ours]}.items() if value or key != _KEY}


def _is_mark(argument: str) -> bool:
    return argument in (_MARK, *(f"{_MARK},{_GROUP}/{api}=true" for api in ("v1alpha1", "v1beta1")))
