#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lease_pool
short_description: A pool of resources that jobs lease
version_added: 0.3.0
description:
  - A pool has fixed O(names), or O(devices) of the store, or makes up from O(min_count) to O(max_count) members.
  - A name can be in one pool only. A resource that is taken out while it is held stays with its holder until released.
  - An option that is left out keeps its stored value.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  type:
    description: The lease type, which names the pool.
    type: str
    required: true
  names:
    description:
      - The resources. They replace the stored ones.
      - A name has lower-case letters, digits, C(-) and C(.).
    type: list
    elements: str
  devices:
    description:
      - The devices that match all of C(names), C(provider), C(cluster), C(zone), C(type), C(model) and C(labels)
        that are given. C(model) is a part of the name of the device's model or of its GPU's.
      - Run it again when devices come or go.
      - Until then, a removed device is still leased, with a warning and no C(device).
    type: dict
  min_count:
    description:
      - How many members a dynamic pool has at least.
      - They are named by UUIDs, and more are made on demand.
    type: int
  max_count:
    description: How many members a dynamic pool can grow to.
    type: int
  initial_state:
    description: The state of a new member. It is V(free) for a new pool.
    type: str
    choices: [free, dirty]
  on_expiry:
    description: The state of a resource whose lease has expired. It is V(free) for a new pool.
    type: str
    choices: [free, dirty]
  state:
    description: A pool that is held or waited for cannot be removed.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Two regions of an account
  accelfleet.core.lease_pool:
    type: aws-quota-slice
    names: [us-east-1--aws-quota-slice-0, us-west-2--aws-quota-slice-0]

- name: The lab's Jetsons, which are cleaned if a job dies
  accelfleet.core.lease_pool:
    type: jetson
    devices: {provider: toronto, model: orin}
    on_expiry: dirty
"""

RETURN = r"""
pool:
  description:
    - Null once it is removed. Else its C(type), C(dynamic), C(size), C(min_count), C(max_count), C(initial_state),
      C(on_expiry) and C(of_devices), how many are C(free), C(dirty), C(held) and C(waiting), and the held resources
      that are C(leaving) it.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._input.option_specs import STATE
from ..module_utils._input.options import read_option
from ..module_utils._leases.pools.edit import edit_pool
from ..module_utils._leases.pools.model import STATES, lease_type
from ..module_utils._leases.pools.records import remove_pools, stored_pool
from ..module_utils._leases.pools.views import pool_view
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "type": {"type": "str", "required": True},
    "names": {"type": "list", "elements": "str"},
    "devices": {"type": "dict"},
    **{name: {"type": "int"} for name in ("min_count", "max_count")},
    **{name: {"type": "str", "choices": list(STATES)} for name in ("initial_state", "on_expiry")},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    type_ = read_option(options, "type", lease_type)
    if options["state"] == "absent":
        remove_pools(store, [type_])
    else:
        edit_pool(store, type_, options)
    pool = stored_pool(store, type_)
    return Outcome({"pool": pool and pool_view(pool)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
