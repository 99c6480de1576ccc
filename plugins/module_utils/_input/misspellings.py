"""Catching a misspelt variable, which Ansible would pass over in silence."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable

from .._base.findings import Finding

_LIKENESS = 0.9


def misspellings(used: Iterable[str], known: Collection[str]) -> list[str]:
    return [
        f"The variable {name} has no effect. Did you mean {close[0]}?"
        for name in sorted(set(used).difference(known))
        if (close := difflib.get_close_matches(name, known, 1, _LIKENESS))
    ]


def misspelt(used: Iterable[str], known: Collection[str]) -> list[Finding]:
    return [Finding("", problem, "", code="invalid_input") for problem in misspellings(used, known)]
