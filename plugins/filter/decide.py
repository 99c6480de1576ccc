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
from ..plugin_utils._variables import plain


def decide(arguments: Mapping[str, Any], rule: str) -> Any:
    return rules.decide(rule, plain(arguments))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"decide": decide}
