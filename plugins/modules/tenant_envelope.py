#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: tenant_envelope
short_description: Grant a tenant a part of a cluster's pool
version_added: 0.2.0
description:
  - All envelopes together must fit the pool, and an envelope must hold its tenant's quotas. It is only a promise in the
    store, which M(accelfleet.core.project_quota) turns into limits on the cluster.
  - The first grant marks the cluster as this store's, and a cluster with another store's mark is refused.
  - An option that is left out keeps its stored value, and an empty one clears it.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._fleet.amounts
options:
  tenant:
    description: The tenant's name.
    type: str
    required: true
  state:
    description: With V(absent), take the envelope back. One that has quotas is refused.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Grant the vision team four cards and some slices
  accelfleet.core.tenant_envelope:
    cluster: prod
    tenant: vision
    cpu: 64
    memory: 256Gi
    gpus:
      NVIDIA-A100-SXM4-80GB: 4
      NVIDIA-A100-SXM4-80GB/1g.10gb: 7
"""

RETURN = r"""
envelope:
  description:
    - Null once it is removed. Else its C(tenant), C(projects) and amounts, which are
      C(cpu), C(memory), C(storage), C(memory_bytes), C(storage_bytes), C(gpus) and C(resources).
    - C(burst) has the same keys.
    - C(used) is what its quotas take, and C(free) the rest.
  returned: success
  type: dict
exceeded:
  description: Each C(resource) that does not fit, with its C(capacity), what would be C(granted), and the C(holders).
  returned: when it does not fit
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._base.names import plain_name
from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._capacity.views import envelope_view
from ..module_utils._fleet.envelopes import edit_envelope
from ..module_utils._input.option_specs import AMOUNTS, STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "tenant": {"type": "str", "required": True},
    **AMOUNTS,
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    tenant = read_option(options, "tenant", plain_name)
    ledger = edit_envelope(RegisteredCluster(store, options["cluster"]), tenant, options)
    return Outcome({"envelope": envelope_view(ledger, tenant) if tenant in ledger.envelopes else None})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
