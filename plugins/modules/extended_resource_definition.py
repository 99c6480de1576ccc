#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: extended_resource_definition
short_description: Say how much of an extended resource each instance type has
version_added: 0.3.0
description:
  - Keeps the definition in the store, and contacts no cluster. M(accelfleet.core.cluster) attaches it, and
    M(accelfleet.core.extended_resource_sync) puts it on the nodes.
  - An option that is left out keeps its stored value. M(accelfleet.core.fleet_apply) takes Ocean's JSON.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  name:
    description:
      - The definition's name, which may be the resource's own, or its id.
      - A name has letters, digits, C(-), C(_) and C(.). An id looks like C(erd-3fa1c09b).
      - A definition is never found by its resource. Giving the resource of one that has another name makes a second
        definition, with a warning.
    type: str
    required: true
  resource:
    description:
      - The name that pods ask for, such as V(example.com/dongle). It cannot change.
      - A new definition needs it, unless O(name) is that name. Those of well-known device plugins are refused.
      - That covers all of C(nvidia.com), C(amd.com) and C(intel.com). Kubernetes also forbids C(kubernetes.io) and the
        prefix C(requests.).
    type: str
  mapping:
    description:
      - Whole quantities, such as V(3) or V(2Ki), by instance type in any letter case. It replaces the stored mapping.
      - The type V(*) stands for all others, and V(0) means none.
      - Spaces, C(-) and C(_) in a type are ignored. It may have 10,000 types, each with up to V(8Pi).
    type: dict
  override_reason:
    description:
      - Why the mapping may leave a cluster with less than its tenants are granted. It goes into the audit trail.
      - It holds until the mapping changes.
    type: str
  state:
    description: With V(absent), remove the definition. One that is attached to a cluster is refused.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Four dongles on a large machine, none on a Raspberry Pi, and one on any other
  accelfleet.core.extended_resource_definition:
    name: dongles
    resource: example.com/dongle
    mapping:
      c5.large: 4
      Raspberry Pi 4: 0
      "*": 1
"""

RETURN = r"""
definition:
  description:
    - Null once it is removed. Else its C(id), C(name), C(resource), C(mapping), C(clusters) and any C(override_reason).
  returned: success
  type: dict
used_by:
  description: The clusters to which it is attached.
  returned: when it cannot be removed
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._input.option_specs import STATE
from ..module_utils._module import Outcome
from ..module_utils._resources.edit import definition_views, remove_definitions, save_definitions
from ..module_utils._resources.fields import read_request
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "resource": {"type": "str"},
    "mapping": {"type": "dict"},
    "override_reason": {"type": "str"},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    if options["state"] == "absent":
        remove_definitions(store, [read_request({"name": options["name"]})])
        return Outcome({"definition": None})
    (view,) = definition_views(store, save_definitions(store, [read_request(options)]))
    return Outcome({"definition": view})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
