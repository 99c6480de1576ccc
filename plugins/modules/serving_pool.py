#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: serving_pool
short_description: Choose the nodes whose capacity may be granted
version_added: 0.2.0
description:
  - The pool is the nodes whose GPUs, CPU, memory and other resources tenants can be granted.
  - Once the cluster has a project that is enforced, the nodes get the label C(accelfleet.io/pool) and one for each GPU
    flavor, by which projects' pods are held to them. The login then needs the purpose C(projects).
  - Nodes are added to those in it. Taking one out is refused if what is granted needs it.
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
    description: Names of discovered nodes.
    type: list
    elements: str
  selector:
    description:
      - A label selector, as kubectl takes it or as a mapping, for more nodes.
      - It chooses among the nodes that are discovered now. Those that come later are added only by another run.
    type: raw
  exclusive:
    description: Also take out every node that is not named or selected.
    type: bool
    default: false
  storage:
    description:
      - How much storage for persistent volume claims may be granted, such as V(20Ti). Nodes do not tell that.
      - Unless it is given, the storage of envelopes has no bound.
    type: str
  state:
    description: With V(absent), take those nodes out, or all if none is named.
    type: str
    choices: [present, absent]
    default: present
notes:
  - The pool has its nodes' allocatable resources, less the CPU and memory that DaemonSets request. Discovery warns if
    the login may not list those.
  - Discovery never adds a node or takes one out, and one that is cordoned or not ready still counts. The playbooks
    C(remove_nodes) and C(autoscale) take out the nodes that they remove.
  - A node that vanishes or shrinks is in C(lost) until it is back or is taken out. While more is granted than is left,
    quotas are held only to their envelope, with a warning. A namespace may use none of a flavor that no pool node has.
  - The labels are C(accelfleet.io/pool=true) and C(flavor.accelfleet.io/RESOURCE=FLAVOR). Machines that autoscale buys
    get them too, though their capacity is not granted. If the cluster is not reached, the store changes with a warning,
    and the next sync sets the labels.
"""

EXAMPLES = r"""
- name: Put every GPU node into the pool
  accelfleet.core.serving_pool:
    cluster: prod
    selector: nvidia.com/gpu.present=true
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
"""

from typing import Any

from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._capacity.views import pool_view
from ..module_utils._fleet.envelopes import edit_pool
from ..module_utils._input.option_specs import STATE
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "nodes": {"type": "list", "elements": "str"},
    "selector": {"type": "raw"},
    "exclusive": {"type": "bool", "default": False},
    "storage": {"type": "str"},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = RegisteredCluster(store, options["cluster"])
    differences = edit_pool(cluster, options)
    return Outcome({"pool": pool_view(cluster.ledger(), cluster.nodes)}, bool(differences), differences)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
