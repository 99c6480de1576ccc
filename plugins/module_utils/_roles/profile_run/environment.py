"""What a job gets of the controller's environment, which may hold cloud keys, tokens and the master key."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HARMLESS = re.compile(r"PATH|HOME|TZ|TMPDIR|LANG|LANGUAGE|LC_[A-Z]+|(?i:(https?|ftp|all|no)_proxy)")
_KEPT_FOR_TASKS = (
    # Python may need these to run a module at all.
    *("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH"),
    # Without these a task would turn to the default store, unseen.
    *("ACCELFLEET_STORE", "ACCELFLEET_STORE_CONTEXT", "ACCELFLEET_ACTOR"),
    # A shell refuses to empty these.
    *("UID", "EUID", "PPID", "SHELLOPTS", "BASHOPTS", "OPTIND"),
)


def passed(environment: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    return {name: environment[name] for name in names if name in environment}


def inherited(environment: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """`names` are those that the user passes on."""
    return {name: value for name, value in environment.items() if name in names or _HARMLESS.fullmatch(name)}


def withheld(environment: Mapping[str, str], names: Collection[str]) -> list[str]:
    """Those to empty for a task file. Ansible can set a task's variables, but not take one away."""
    hidden = environment.keys() - inherited(environment, (*names, *_KEPT_FOR_TASKS)).keys()
    return sorted(filter(VARIABLE_NAME.fullmatch, hidden))
