from __future__ import annotations

DOCUMENTATION = r"""
name: answer
short_description: A role's variable, or its default if it was left empty
description:
  - An empty answer to a survey is an extra variable, and so hides the role's default.
  - For the roles of this collection. It may change in any release.
options:
  _terms:
    description: The variable's name, which begins with its role's.
    type: str
    required: true
"""

RETURN = r"""
_raw:
  description: One value for the term.
  type: list
  elements: raw
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ...plugin_utils._variables import or_default


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **_: Any) -> list[Any]:
        return [or_default(name, self._templar.template(variables[name])) for name in terms]
