#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: extended_resource_definition_info
short_description: List the extended resource definitions
version_added: 0.3.0
description:
  - Gives them from the store, with the clusters to which each is attached.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  name:
    description: Only the definition of this name or id. The list is empty if there is none.
    type: str
  resource:
    description: Only the definitions of this resource.
    type: str
  cluster:
    description: Only those that are attached to this cluster.
    type: str
"""

EXAMPLES = r"""
- name: List a cluster's definitions
  accelfleet.core.extended_resource_definition_info:
    cluster: prod
  register: listed
"""

RETURN = r"""
definitions:
  description: By name, each with its C(id), C(name), C(resource), C(mapping) and C(clusters).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._input.options import matches, read_filter
from ..module_utils._module import Outcome
from ..module_utils._resources.edit import definition_views
from ..module_utils._resources.records import called, stored_definitions
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    **{name: {"type": "str"} for name in ("name", "resource", "cluster")},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name, cluster = read_filter(options, "name"), read_filter(options, "cluster")
    chosen = [
        each
        for each in stored_definitions(store)
        if (not name or called([each], name)) and matches(options, {"resource": each.resource})
    ]
    views = [view for view in definition_views(store, chosen) if cluster in (None, *view["clusters"])]
    return Outcome({"definitions": views})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
