#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_apply
short_description: Repartition nodes by their saved plans
version_added: 0.3.0
description:
  - Cordons each node, has the GPU Operator's MIG manager carve it, waits until it advertises the new devices, puts the
    cordon back as it was and refreshes the pool. It stops at the first batch that fails.
  - A node whose change failed and was not undone stays cordoned, until its plan is applied or discarded.
  - It evicts only pods that borrow a card. A node with any other GPU pod or a resource claim is refused, and so is a
    plan whose node has changed since it was made.
  - Running it again retries after a failure, and finishes the work of a run that was killed.
  - The cluster needs C(allow_repartitioning), and its login the purposes C(discovery), C(mig_read) and C(mig_write).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._mig
  - accelfleet.core._mig.batch
options:
  timeout:
    description: The seconds to wait for a node's new layout, and as long again for a rollback.
    type: int
    default: 900
  rollback:
    description: After a failure, restore the previous layout.
    type: bool
    default: true
notes:
  - All plans are checked before the first node is touched. A node that gives up granted GPUs waits for those that make
    up for them.
  - A layout goes into the ConfigMap C(accelfleet-mig-config) under a name made from its content, and again with C(-b)
    at the end for retries. The manager sees a new entry a minute or two late, so its failures are retried for 3
    minutes.
  - The node's annotation C(accelfleet.io/mig-change) holds the progress, from which the next run continues.
  - A failure's C(code) is V(repartitioning_off), V(takes_granted_capacity), V(node_busy) (a GPU pod, another
    operation's hold or someone else's MIG change), V(conflict) (the node or the plan has changed, so plan again),
    V(refused) (the manager failed or is missing, or a right is) or V(timeout) (apply again).
"""

EXAMPLES = r"""
- name: Apply the plan that was approved, and no other
  accelfleet.core.mig_apply:
    cluster: prod
    plan_id: "{{ plan.plan_id }}"
"""

RETURN = r"""
nodes:
  description:
    - Each has its C(name) and an C(outcome), which is V(applied), V(unchanged), V(failed) or V(waiting).
    - One with a plan has C(plan_id), C(cards), C(capacity_before) and C(capacity_after), as in
      M(accelfleet.core.mig_plan). One that failed has C(msg).
  returned: success, and after a failure on the way
  type: list
  elements: dict
restored:
  description: Whether the node that failed has its previous layout again.
  returned: when the MIG manager failed or did not finish
  type: bool
paused_operands:
  description: The labels by which the MIG manager has left operands paused.
  returned: when the MIG manager failed or did not finish
  type: list
  elements: str
drain_evicts:
  description:
    - Each pod that a drain would evict, with C(namespace), C(pod), C(controller) and C(stateful).
    - Beside it are C(node), its GPU pods as C(workloads), and the C(drain_command).
  returned: when a node has a GPU pod
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._capacity.registered_cluster import RegisteredCluster, needing
from ..module_utils._clusters.connect import reach
from ..module_utils._input.option_specs import CLUSTER, MIG_BATCH
from ..module_utils._input.options import check_positive
from ..module_utils._mig.apply.start import apply_plans
from ..module_utils._mig.views import plan_difference
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "timeout": {"type": "int", "default": 900},
    "rollback": {"type": "bool", "default": True},
    **CLUSTER,
    **MIG_BATCH,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    check_positive(options, "timeout", "batch_size")
    cluster = RegisteredCluster(store, options["cluster"])
    with reach(store, cluster.record) as client, needing(cluster, "mig_write"):
        idle, applied = apply_plans(cluster, client, options)
    return Outcome({"nodes": [*idle, *applied]}, bool(applied), map(plan_difference, applied))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
