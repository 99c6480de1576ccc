#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_hold
short_description: Take nodes out of service by hand, or give them back
version_added: 0.5.0
description:
  - Cordons each node and says so on its Node. The collection's playbooks and modules then keep off it.
  - A node that was cordoned before stays cordoned when the hold is lifted.
  - If a drain fails, the holds that this task took are lifted again.
  - The login needs the purpose C(drain).
  - >-
    A hold is the Node's annotation C(accelfleet.io/hold), with C(holder), C(reason), C(since) and C(was_cordoned) as
    JSON. The holder is C(upgrade), C(patch), C(repair), C(mig_apply) (also for C(repartition)), C(remove_nodes),
    C(autoscale), C(cloud_node) or C(node_hold).
  - >-
    Other operations refuse a held node with C(node_busy), or pass over it. An annotation that cannot be read counts as
    a hold. So does the C(accelfleet.io/upgrade) or C(accelfleet.io/mig-change) that a killed run of 0.4.0 left.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  nodes:
    description: The nodes' names.
    type: list
    elements: str
    required: true
  state:
    description: Whether they are held.
    type: str
    choices: [present, absent]
    default: present
  reason:
    description:
      - Why. Whoever is refused the node reads its first 200 characters. Left out, it stays as it is.
      - A node that is held by hand for another reason is refused, unless O(holder=node_hold).
    type: str
  drain:
    description: Also evict their pods, within their disruption budgets.
    type: bool
    default: false
  force:
    description: Let the drain evict pods that have no controller, or have data in an C(emptyDir).
    type: bool
    default: false
  timeout:
    description: The seconds that each node's drain may take.
    type: int
    default: 600
  holder:
    description:
      - Another holder, such as V(repair) or V(upgrade), whose hold V(absent) lifts and V(present) takes over.
      - It is for a run that was killed. What that run had begun stays unfinished, but NVIDIA's pods are started again.
      - Without it, a node that another holds is refused.
    type: str
"""

EXAMPLES = r"""
- name: Empty a node for the technician
  accelfleet.core.node_hold:
    cluster: prod
    nodes: [gpu-7]
    reason: New fans on Tuesday
    drain: true

- name: Give it back
  accelfleet.core.node_hold:
    cluster: prod
    nodes: [gpu-7]
    state: absent

- name: Lift the hold that a killed run has left
  accelfleet.core.node_hold:
    cluster: prod
    nodes: [gpu-3]
    holder: patch
    state: absent
"""

RETURN = r"""
nodes:
  description:
    - Each with its C(name), whether it is C(cordoned), and the pods that were C(evicted).
    - C(holder), C(reason) and C(since) are null if it is not held.
  returned: success
  type: list
  elements: dict
held_by:
  description: The holder that stands in the way.
  returned: when another holds a node
  type: str
"""

from typing import Any

from ..module_utils._capacity.registered_cluster import RegisteredCluster, needing
from ..module_utils._clusters.connect import reach
from ..module_utils._fleet.node_holds import Request, converge
from ..module_utils._input.option_specs import CLUSTER, STATE
from ..module_utils._input.options import check_positive
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "nodes": {"type": "list", "elements": "str", "required": True},
    "reason": {"type": "str"},
    "drain": {"type": "bool", "default": False},
    "force": {"type": "bool", "default": False},
    "timeout": {"type": "int", "default": 600},
    "holder": {"type": "str"},
    **CLUSTER,
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    check_positive(options, "timeout")
    request = Request(
        options["nodes"],
        held=options["state"] == "present",
        reason=options.get("reason", "").strip() or None,
        holder=options.get("holder", "").strip() or None,
        drain_seconds=options["timeout"] if options["drain"] else None,
        force=options["force"],
    )
    cluster = RegisteredCluster(store, options["cluster"])
    with reach(store, cluster.record) as client, needing(cluster, "drain"):
        cluster.check_owner(client)
        done = converge(client, request, dry=store.check_mode)
    return Outcome({"nodes": done.nodes}, done.changed, done.diff, done.warnings)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
