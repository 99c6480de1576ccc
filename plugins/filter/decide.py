from __future__ import annotations

DOCUMENTATION = r"""
name: decide
short_description: Apply one of the roles' rules (internal)
description:
  - Lets the roles of this collection keep their rules in Python. It may change in any release.
positional: _input, rule
options:
  _input:
    description: The rule's arguments, by name.
    type: dict
    required: true
  rule:
    description: The rule's name.
    type: str
    required: true
"""

RETURN = r"""
_value:
  description: What the rule decided.
  type: raw
"""

from collections.abc import Callable, Mapping
from typing import Any

from ..module_utils._roles import rules


def _plain(value: Any) -> Any:
    """Without Ansible's lazy containers, tags and vault wrappers."""
    if isinstance(value, Mapping):
        return {_plain(str(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    # str() would keep some subclasses, which PyYAML refuses to write.
    return "".join(str(value))


def decide(arguments: Mapping[str, Any], rule: str) -> Any:
    return rules.decide(rule, _plain(arguments))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"decide": decide}
