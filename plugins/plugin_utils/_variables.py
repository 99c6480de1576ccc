"""Ansible's variables as plain data."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Set
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from ansible import template
from ansible.errors import AnsibleError

from ..module_utils._base.errors import InvalidInput


def plain(value: Any) -> Any:
    """Without Ansible's lazy containers, tags and vault wrappers."""
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    # str() would keep some subclasses, which PyYAML refuses to write.
    return "".join(str(value))


def before_facts(read: Callable[[str], Any], name: str) -> Any:
    """None for a variable that uses facts which are yet to be gathered. The plan gathers them, and names any fault."""
    try:
        value = read(name)
    except (AnsibleError, InvalidInput):
        return None
    # Up to ansible-core 2.18, hostvars gives the template back.
    return None if isinstance(value, str) and "{{" in value else value


@cache
def role_options(role: str) -> dict[str, dict[str, Any]]:
    text = (Path(__file__).parents[2] / "roles" / role / "meta/argument_specs.yml").read_text()
    options = yaml.load(text, yaml.CSafeLoader)["argument_specs"]["main"]["options"]
    return {name: {key: it for key, it in option.items() if key != "description"} for name, option in options.items()}


def or_default(name: str, value: Any) -> Any:
    """For a variable of a role whose name is one word. 0, false and an empty list are answers."""
    is_empty = value is None or (isinstance(value, str) and not value.strip())
    return role_options(name.partition("_")[0])[name]["default"] if is_empty else value


class HostVariables:
    """As that host would see them in this task. `hostvars` lacks the play's variables and the roles' defaults."""

    def __init__(self, action: Any, host: str) -> None:
        task, manager = action._task, action._task.get_variable_manager()
        self._raw = manager.get_vars(play=task.get_play(), host=manager._inventory.get_host(host), task=task)
        # Not a copy of the action's, whose lookups would see the task's own host up to ansible-core 2.18.
        self._loader, self._templar = action._loader, template.Templar(loader=action._loader, variables=self._raw)

    def names(self) -> Set[str]:
        return self._raw.keys()  # type: ignore[no-any-return]

    def render(self, path: str) -> str:
        """A template's text."""
        lookup = "{{ lookup('ansible.builtin.template', _template_path%s) }}"
        # From ansible-core 2.19 a text must be trusted, and JSON stays text by itself.
        trusted = getattr(template, "trust_as_template", None)
        templar = template.Templar(loader=self._loader, variables={**self._raw, "_template_path": path})
        try:
            text = plain(templar.template(trusted(lookup % "") if trusted else lookup % ", convert_data=false"))
        except AnsibleError as error:
            raise InvalidInput(f"{path} cannot be worked out: {error.message}") from None
        return text if isinstance(text, str) else json.dumps(text)

    def get(self, name: str) -> Any:
        value = self._raw.get(name)
        # Most are empty, and templating is what takes the time.
        if value is None or isinstance(value, int) or value in ([], {}):
            return plain(value)
        try:
            return plain(self._templar.template(value))
        except AnsibleError as error:
            raise InvalidInput(f"{name} cannot be worked out: {error.message}") from None
