#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lease_info
short_description: Pools, their leases and their queues
version_added: 0.3.0
description:
  - What has expired counts as given back.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  type:
    description: Only this pool. Its resources are then listed too.
    type: str
  owner:
    description: Only this owner's leases and places in a queue.
    type: str
"""

EXAMPLES = r"""
- name: See who has the Jetsons
  accelfleet.core.lease_info: {type: jetson}
  register: jetsons
"""

RETURN = r"""
pools:
  description: Each as M(accelfleet.core.lease_pool) returns it.
  returned: success
  type: list
  elements: dict
leases:
  description: Each held resource, as M(accelfleet.core.lease) returns it.
  returned: success
  type: list
  elements: dict
waiting:
  description: The queues in order, with each request's C(type), C(owner), C(request), C(count) and C(dirty).
  returned: success
  type: list
  elements: dict
resources:
  description: Each one's C(name) and C(state), which is V(free), V(leased), V(dirty) or V(cleaning).
  returned: with O(type)
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._leases.pools.actions import overview
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    **{name: {"type": "str"} for name in ("type", "owner")},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    return Outcome(overview(store, options))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
