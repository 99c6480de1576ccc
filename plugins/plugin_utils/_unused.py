"""The variables of a run that seem meant for us, but that nothing reads."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._base.errors import InvalidInput
from ..module_utils._input.misspellings import slips, without_effect
from ..module_utils._k3s.adoption import k3s_ansible
from ..module_utils._roles.addons import variables as addons

_ROLES = Path(__file__).parents[2] / "roles"


def check(hosts: Iterable[Mapping[str, Any]], typed: Collection[str], roles: Collection[str]) -> list[str]:
    """Refuses a slip in a variable of `roles`, and returns a warning for each of the others.

    Each of `hosts` has a host's variables as they were written, and `typed` are the names after -e.
    """
    hosts, known, names = list(hosts), _role_variables(), set[str]()
    for own in hosts:
        names |= own.keys() - (k3s_ansible.VARIABLES if own.get("accelfleet_k3s_ansible") else ())
    names = {name for name in names if not addons.is_list(name)} - known
    refused = slips(names, known, roles) | (_misnamed_lists(hosts, names) if "addons" in roles else {})
    unknown = (name for name in sorted(names.intersection(typed)) if name.partition("_")[0] in roles)
    found = {name: f"The variable {name} has no effect: no role of accelfleet.core has it." for name in unknown}
    if not (found := found | without_effect(names, known) | refused):
        return []
    values = (value for own in hosts for name, value in own.items() if name != "groups")
    in_use = {word for text in set(_templates(values)) for word in re.findall(r"\w+", text)} | _set_by_our_tasks()
    if faults := [problem for name, problem in refused.items() if name not in in_use]:
        raise InvalidInput(f"{' '.join(faults)} Correct it or, if it is your own, rename it.")
    return [warning for name, warning in found.items() if name not in in_use]


def _misnamed_lists(hosts: Iterable[Mapping[str, Any]], names: Iterable[str]) -> dict[str, str]:
    """A list of add-ons may have any ending. If it went unread, addons_prune would remove them."""
    starts = {name: "_".join(name.split("_")[:2]) for name in names}
    near = slips(starts.values(), (addons.CHARTS, addons.FILES), ["addons"])
    return {
        name: near[start].replace(start, name, 1)
        for name, start in starts.items()
        if start in near and any(isinstance(own.get(name), list) for own in hosts)
    }


def _role_variables() -> set[str]:
    defaults = _ROLES.glob("*/defaults/main.yml")
    return {"k3s_cluster"}.union(*(yaml.load(path.read_text(), yaml.CSafeLoader) for path in defaults))


def _set_by_our_tasks() -> set[str]:
    """A playbook may import several of ours, and the hosts then still have what an earlier one noted."""
    texts = (path.read_text() for path in _ROLES.glob("*/tasks/**/*.yml"))
    return {name for text in texts for name in re.findall(r"(?:register: |set_fact:\n +)(\w+)", text)}


def _templates(values: Iterable[Any]) -> Iterator[str]:
    """A variable of the user's own has an effect through those that name it."""
    for value in values:
        if isinstance(value, Mapping):
            yield from _templates(value.values())
        elif isinstance(value, list):
            yield from _templates(value)
        elif isinstance(value, str):
            yield from re.findall(r"\{[{%].*?[}%]\}", value, re.DOTALL)
