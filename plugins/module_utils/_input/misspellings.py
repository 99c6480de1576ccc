"""Catching a misspelt variable, which Ansible would pass over in silence."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable

from .._base.findings import Finding

_LIKENESS = 0.9
# For what follows a role's name, when that is right.
_LIKENESS_OF_THE_REST = 0.75
# A name that begins so can hardly be meant for anyone else.
_OUR_PREFIXES = ("k3s_", "nvidia_toolkit_", "gpu_operator_", "fpga_operator_")
_ONBOARDING = (*_OUR_PREFIXES, "preflight_", "network_", "onboard_")
_EVERYBODYS = {"no_proxy"}


def misspellings(used: Iterable[str], known: Collection[str]) -> list[str]:
    return [_asked(name, meant) for name in sorted(set(used).difference(known)) if (meant := _near(name, known))]


def without_effect(used: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """By name, a warning for each that is nearly ours, ours less a word, or unknown under a prefix of ours."""
    longer: dict[str, list[str]] = defaultdict(list)
    for name in sorted(known):
        for short in _less_a_word(name):
            longer[short].append(name)
    found = {}
    for name in sorted(set(used).difference(known, _EVERYBODYS)):
        if meant := _near(name, known) or " or ".join(longer[name]):
            found[name] = _asked(name, meant)
        elif name.startswith(_OUR_PREFIXES):
            found[name] = f"The variable {name} has no effect: no role of accelfleet.core has it."
    return found


def slips(used: Iterable[str], known: Collection[str], roles: Collection[str]) -> dict[str, str]:
    """By name, the refusal of each that is nearly a variable of these roles, whose names are one word."""
    theirs = sorted(name for name in known if name.partition("_")[0] in roles)
    shortened = {short: name for name in theirs for short in _less_a_word(name)}
    found = {}
    for name in sorted(set(used).difference(known)):
        role, _, rest = name.partition("_")
        rests = [each.partition("_")[2] for each in theirs if each.startswith(f"{role}_")]
        close = _near(rest, rests, _LIKENESS_OF_THE_REST)
        if meant := _near(name, theirs) or (close and f"{role}_{close}") or shortened.get(name):
            found[name] = _asked(name, meant)
    return found


def _near(name: str, known: Collection[str], likeness: float = _LIKENESS) -> str | None:
    return next(iter(difflib.get_close_matches(name, known, 1, likeness)), None)


def _asked(name: str, meant: str) -> str:
    return f"The variable {name} has no effect. Did you mean {meant}?"


def _less_a_word(name: str) -> list[str]:
    """One word alone, or another role's name without its prefix, is too likely to be someone else's."""
    words = name.split("_")
    dropped = range(0 if name.startswith(_ONBOARDING) else 1, len(words)) if len(words) > 2 else ()
    return ["_".join(words[:at] + words[at + 1 :]) for at in dropped]


def misspelt(used: Iterable[str], known: Collection[str]) -> list[Finding]:
    return [Finding("", problem, "", code="invalid_input") for problem in misspellings(used, known)]
