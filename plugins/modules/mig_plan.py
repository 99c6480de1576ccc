#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_plan
short_description: Plan how GPUs are carved, for one node or from demand
version_added: 0.3.0
description:
  - Checks a layout against the card, the driver, the node's MIG strategy and what tenants are granted, and saves it.
    Nothing on the cluster changes until M(accelfleet.core.mig_apply).
  - With O(demand) it plans across the pool. It changes the fewest busy nodes, then nodes, then cards, and then leaves
    the most cards whole.
  - A plan replaces the one saved for its node, and a demand replaces the plans of an earlier demand.
  - The cluster's login needs the purposes C(discovery) and C(mig_read).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._mig
  - accelfleet.core._mig.request
options:
  plan_id:
    description: With O(state=absent), discard only the plans with this id.
    type: str
  state:
    description: With V(absent), discard the saved plan of O(node), those of O(plan_id) or of a O(demand), or else all.
    type: str
    choices: [present, absent]
    default: present
notes:
  - For a demand, a changed card is filled with wanted profiles. A node is left as it is, with a warning, if it is not
    ready, has unhealthy devices, is time-sliced, has no MIG manager, is held, or has a layout that is not known card by
    card.
  - A demand counts on the plans that were saved node by node, and warns if it needs them.
  - Saved plans count together against the envelopes. They do not hold up new grants, since the apply checks again.
    While a plan is being applied, what it takes away cannot be granted.
  - RV(plan_id) is a digest, so check mode gives the same one.
  - No label shows an NVLink bridge, so a plan warns of its loss on any node with several cards that could have one.
  - A failure's C(code) is V(invalid_layout), V(exceeds_pool), V(takes_granted_capacity), or V(in_use) if the node's
    plan is being applied.
"""

EXAMPLES = r"""
- name: Carve the first card of a node, and make the second whole
  accelfleet.core.mig_plan:
    cluster: prod
    node: gpu-01
    cards:
      - {index: 0, slices: {3g.40gb: 1, 1g.10gb: 4}}
      - {index: 1, whole: true}

- name: Find the layout that disturbs least
  accelfleet.core.mig_plan:
    cluster: prod
    demand: A100/1g.10gb=14, A100/3g.40gb=2, A100=4
  register: plan

- name: Discard all saved plans
  accelfleet.core.mig_plan:
    cluster: prod
    state: absent
"""

RETURN = r"""
plan_id:
  description: Names these plans and the state that they were made against. It is V(plan-none) if there are none.
  returned: success
  type: str
plans:
  description:
    - One for each node that has to change, with C(node), C(plan_id), C(gpu), C(strategy), C(override_reason),
      C(warnings), and the C(entry) of RV(config) that is its layout.
    - C(cards) has each changed card's C(index), its boards C(before) and C(after), and its new C(whole), C(slices) and
      C(placements).
    - C(capacity_before) and C(capacity_after) count schedulable devices by flavor. C(workloads) are the pods that it
      would stop, and null if the login may not list pods.
  returned: success
  type: list
  elements: dict
config:
  description:
    - The mig-parted file for the GPU Operator. A node's C(entry) is its label C(nvidia.com/mig.config).
    - To apply a plan yourself, put this into the operator's ConfigMap and set that label.
  returned: when O(state=present)
  type: str
pool:
  description: The pool's GPUs by flavor C(before), and C(after) all saved plans.
  returned: when O(state=present)
  type: dict
proven:
  description: Whether no plan for O(demand) can be better. If not, C(gap) says how far off it may be.
  returned: when O(state=present)
  type: bool
summary:
  description: The plans as lines of text.
  returned: when O(state=present)
  type: list
  elements: str
discarded:
  description: The nodes whose plans were discarded.
  returned: when O(state=absent)
  type: list
  elements: str
cause:
  description: Why a layout is refused, such as V(overlap), V(compute) or V(strategy).
  returned: with the code C(invalid_layout)
  type: str
short:
  description: By how much the demand cannot be met, by flavor.
  returned: with the code C(exceeds_pool)
  type: dict
exceeded:
  description: Each C(resource) that would fall short, with its C(capacity), what is C(granted), and the C(holders).
  returned: with the code C(takes_granted_capacity)
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._clusters.connect import reach
from ..module_utils._input.option_specs import CLUSTER, MIG_REQUEST, STATE
from ..module_utils._input.options import check_positive
from ..module_utils._mig.apply.start import discard
from ..module_utils._mig.plan import save
from ..module_utils._mig.plan.planning import NO_CHANGE
from ..module_utils._mig.views import plan_difference
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "plan_id": {"type": "str"},
    **CLUSTER,
    **MIG_REQUEST,
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = RegisteredCluster(store, options["cluster"])
    if options["state"] == "absent":
        return Outcome({"plan_id": NO_CHANGE, "plans": [], "discarded": discard(cluster, options)})
    check_positive(options, "search_seconds")
    save.check_request(options)
    with reach(store, cluster.record) as client:
        result = save.make_plan(cluster, client, options)
    return Outcome(result, diff=map(plan_difference, result["plans"] if store.events else ()))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
