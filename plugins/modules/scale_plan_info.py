#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: scale_plan_info
short_description: Find the cheapest machines for a cluster's pending pods, and the cloud nodes that can go
version_added: 0.4.0
description:
  - Counts CPU, memory, pod slots, GPUs, FPGAs, extended resources and DaemonSets, and honours selectors, node affinity,
    taints and host ports. Room on present nodes, and on nodes that are still joining, is used first.
  - If the cluster has an autoscale policy, options that are left out are the policy's. An empty value sets one aside.
  - It changes nothing and calls no cloud. The cluster's login needs the purposes C(discovery) and C(autoscale).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
  - accelfleet.core._scale_plan
"""

EXAMPLES = r"""
- name: Plan for the pending pods and a tenth more, within 12 an hour
  accelfleet.core.scale_plan_info:
    cluster: prod
    provider: aws-east
    headroom: 10%
    max_hourly_cost: 12
  register: plan
"""

RETURN = r"""
provider:
  description: The profile that is bought from.
  returned: success
  type: str
scale_up:
  description:
    - What to buy, by C(instance_type) and C(zone), with C(count). C(spot), C(price), C(vcpus), C(architecture) and
      C(resources) describe one machine, and C(nodes) has the C(pods) and C(headroom_units) of each.
  returned: success
  type: list
  elements: dict
hourly_cost:
  description: What RV(scale_up) costs. It is an estimate, since the scheduler may pack the pods less tightly.
  returned: success
  type: float
currency:
  description: The catalog's currency, or null if it names none or several.
  returned: success
  type: str
placed:
  description: By node, the pending pods that fit on present or joining nodes.
  returned: success
  type: dict
unschedulable:
  description: Each pending C(pod) that gets no place, with a stable C(code) and a C(reason).
  returned: success
  type: list
  elements: dict
not_modelled:
  description: Each pending C(pod) that has C(constraints) which the plan does not model.
  returned: success
  type: list
  elements: dict
headroom:
  description: How many C(units) are wanted, how many are C(missing) after the plan, and the C(reasons).
  returned: success
  type: dict
scale_down:
  description:
    - The cloud nodes that can all go together, each with C(name), C(provider), C(instance_type), C(zone), C(price), the
      C(pods) to evict, and whether it is C(in_pool).
  returned: success
  type: list
  elements: dict
hourly_saving:
  description: What RV(scale_down) costs now.
  returned: success
  type: float
kept:
  description:
    - Every other cloud node's C(name), C(provider), C(instance_type), C(zone) and C(price), with a stable C(code) and
      the C(reason) why it stays. An unknown price is null.
  returned: success
  type: list
  elements: dict
joining:
  description: The cloud nodes that count as room though they are not ready, or do not advertise their devices yet.
  returned: success
  type: list
  elements: str
overdue:
  description:
    - Those that have not joined within O(join_timeout), with C(name), C(reason), C(removable) and C(has_node). C(goes)
      says that nothing keeps autoscale from ending it.
  returned: success
  type: list
  elements: dict
lost:
  description: Those whose Node is no longer ready, with the same fields.
  returned: success
  type: list
  elements: dict
totals:
  description:
    - The cloud nodes C(before) and C(after) the plan, as C(nodes), C(vcpus) and C(hourly_cost), which is null if one
      has no price.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._module import Outcome
from ..module_utils._scaling.scale_plan import PLAN_OPTIONS, plan_scaling
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {**PLAN_OPTIONS, **STORE_OPTIONS}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    return Outcome(plan_scaling(store, options))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
