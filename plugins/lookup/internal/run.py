from __future__ import annotations

DOCUMENTATION = r"""
name: run
short_description: What this run knows of a host and its cluster
description:
  - Reads the run's private folder, for the roles of this collection. It may change in any release.
options:
  _terms:
    description: What to read. The variables of the role C(site) say what each is.
    type: str
    required: true
  host:
    description: Another host than the task's own.
    type: str
"""

RETURN = r"""
_raw:
  description: One value for the term.
  type: list
  elements: raw
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ...module_utils._roles.site.state import RunState
from ...module_utils._roles.views import VIEWS


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[Any]:
        state, host = RunState(variables["site_run"]["path"]), options.get("host") or variables["inventory_hostname"]
        return [VIEWS[term](state, host) for term in terms]
