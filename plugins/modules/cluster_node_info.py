#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_node_info
short_description: List the discovered nodes
version_added: 0.2.0
description:
  - Gives the nodes as they were last discovered, and contacts no cluster.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name. By default all.
    type: str
  gpu_only:
    description: Only nodes with GPUs.
    type: bool
    default: false
  name:
    description: Only the node of this name.
    type: str
"""

EXAMPLES = r"""
- name: List a cluster's GPU nodes
  accelfleet.core.cluster_node_info:
    cluster: prod
    gpu_only: true
  register: listed
"""

RETURN = r"""
nodes:
  description:
    - Each with C(cluster), C(name), C(role), C(status), C(managed) (whether it is in the pool), C(vcpus),
      C(memory_mib), C(gpu_model), C(gpu_cards), C(schedulable_devices), C(flavors) and C(labels).
    - C(derived) says which figures were worked out or are unknown. C(docs/discovery.md) has every field.
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._capacity.node_lists import listed_nodes
from ..module_utils._input.options import matches
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str"},
    "gpu_only": {"type": "bool", "default": False},
    "name": {"type": "str"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    nodes = listed_nodes(store, [options["cluster"]] if options.get("cluster") else None)
    wanted = (node for node in nodes if node["gpu_node"] or not options["gpu_only"])
    return Outcome({"nodes": [node for node in wanted if matches(options, node)]})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
