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
notes:
  - Within the limits, the plan serves as many pods as it can, higher priority first and headroom last. Joining,
    overdue and lost machines count against the limits. Preferences and preemption are ignored, and nothing is bought
    for a DaemonSet's pod or for one that has preempted others.
  - A type with no price is never bought, and a price of 0 counts as free. Prices discovered over 30 days ago, or spot
    prices over a day ago, give a warning.
  - A new node is taken to have all its vCPUs, 95% of its memory less 150 MiB, and 80% of its disk as ephemeral
    storage, less the share of each DaemonSet. It has whole GPUs with no MIG or sharing, and the extended resources
    that the cluster's definitions give its type.
  - Its FPGAs get the resource name, among those that nodes have or pods ask for, that has the card's board in it. AMD
    GPUs and AWS Neuron chips need your own driver and device plugin, without which the machine counts as failed.
  - It has onboarding's labels, those of OS, architecture, instance type and FPGA board, and NVIDIA's C(gpu.product),
    C(gpu.count), C(gpu.memory), C(gpu.family), C(gpu.compute.*), C(gpu.replicas), C(gpu.sharing-strategy) and
    C(mig.capable). Once the cluster has a cloud node of a type, that node's real CPU, memory, pod slots and hardware
    labels, the driver's included, replace the estimate.
  - O(reserve), O(pods_per_node), O(node_labels) and O(node_taints) only describe new nodes here. With a policy, the
    plan also uses the shortages, and the inventory's labels and taints, that autoscale's last run found.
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
  description:
    - Each pending C(pod) that gets no place, with a stable C(code) and a C(reason).
    - V(no_definition) means that an extended resource has no definition here, and V(no_type) that no allowed type has
      a resource.
    - V(too_large) means that no type has room beside the DaemonSets. With V(selector) or V(taint), no new node would
      suit the pod.
    - With V(unpriced) or V(avoided), only a type with no price or one in O(avoid) would do. With V(limit), a machine
      would pass a limit.
    - Nothing is bought for a pod that borrows idle cards (V(borrows)), has scheduling gates (V(gated)), waits for
      another scheduler (V(other_scheduler)) or for its volume claim (V(no_volume)), or has resource claims or pod
      affinity by host name (V(not_modelled)).
  returned: success
  type: list
  elements: dict
not_modelled:
  description:
    - Each pending C(pod) that has C(constraints) which the plan does not model.
    - These are required pod affinity, required anti-affinity other than among replicas by host name, a topology
      spread that must hold, a volume that may be tied to a zone or node, resource claims, scheduling gates and other
      schedulers.
    - Unless it is in RV(unschedulable), such a pod is planned as though it had no such constraint. If the scheduler
      refuses the machine, later plans list the pod under RV(placed), keep the node and buy no other.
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
    - Cordoned ones are offered first, then empty ones, then those that waste most money.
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
    - The node itself may be a V(server), V(not_removable) by the options, V(too_young), V(held) by another operation,
      or V(joining), V(failed) or V(lost). It is V(needed) if the plan puts pods on it, and V(scaling_up) while the
      plan buys.
    - A pod may have V(no_controller), be V(running_work) (a Job's, or with an accelerator), be annotated
      (V(do_not_evict)), or be V(not_modelled), as with a volume claim. V(local_data) is a claimed local volume, used
      or not, a C(hostPath) or an C(emptyDir) on disk. With V(volumes_unknown), the login may not list volumes.
    - With V(granted), the pool would be short of a grant, or the node has a saved MIG plan. With
      V(disruption_budget), the plan's evictions would pass one. With V(no_room) or V(headroom), its pods or the
      headroom would not fit elsewhere.
    - A pod of C(kube-system) with a controller and no volume claim, such as CoreDNS, counts as safe to evict.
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
    - That includes an idle Node that never advertised its devices. One stays if it is a server, is not removable, is
      held, has C(scale-down-disabled), or has a local volume.
  returned: success
  type: list
  elements: dict
lost:
  description:
    - Those whose Node is no longer ready, with the same fields.
    - One goes after 20 minutes, but not with O(scale_down=false), nor while several nodes, more than half of the
      cluster's, are not Ready.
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
