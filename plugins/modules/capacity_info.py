#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: capacity_info
short_description: Show a cluster's pool and who holds it
version_added: 0.2.0
description:
  - Goes by the last discovery, and contacts no cluster.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: See what is granted
  accelfleet.core.capacity_info:
    cluster: prod
  register: capacity
"""

RETURN = r"""
pool:
  description:
    - Its C(nodes), and its amounts C(cpu), C(memory), C(storage), C(memory_bytes), C(storage_bytes), C(gpus)
      and C(resources). C(granted) and C(free) have the same fields.
    - C(gpu_types) has each C(flavor) with C(allocatable), C(total), C(granted), C(nodes), C(schedulable_nodes),
      C(memory_mib) and C(resources). C(lost) has each managed node that is gone or has shrunk, and by how much.
  returned: success
  type: dict
tenants:
  description: Each with C(name), C(held) (its envelope), C(used) (its quotas together), C(free) and its C(projects).
  returned: success
  type: list
  elements: dict
shortfall:
  description:
    - Each C(resource) of which more is granted than the pool now has, with C(capacity), C(granted), C(short), the
      C(nodes) that lost some, and the C(tenants) that hold some.
  returned: success
  type: list
  elements: dict
unsynced:
  description: The projects whose namespace may lag behind the store.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._capacity.views import pool_view, shortfall_view, tenant_view
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = RegisteredCluster(store, options["cluster"])
    ledger = cluster.ledger()
    return Outcome(
        {
            "pool": pool_view(ledger, cluster.nodes),
            "tenants": [tenant_view(ledger, tenant) for tenant in sorted(ledger.envelopes)],
            "shortfall": shortfall_view(ledger, cluster.offers),
            "unsynced": ledger.unsynced,
        }
    )


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
