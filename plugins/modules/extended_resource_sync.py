#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: extended_resource_sync
short_description: Advertise a cluster's extended resources on its nodes
version_added: 0.3.0
description:
  - Gives each node what the attached definitions have for its instance type, mends counts that have drifted, and
    removes what it put there and is no longer wanted. A device plugin's name, or anyone else's, is left alone.
  - It then waits for the kubelets, and discovers the cluster again, so that the resources can be granted.
  - The login needs the purposes C(discovery) and C(extended_resources). Both C(onboard) and C(discover) run it.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  cluster:
    description: The one cluster to sync. The task fails if that does.
    type: str
  clusters:
    description:
      - In place of O(cluster), several. By default all. A cluster that fails stops neither the others nor the task.
      - Those are passed over that never had a definition, were not Connected at their last discovery, or are granted
        from another store.
    type: list
    elements: str
  timeout:
    description: How many seconds to wait for a cluster's kubelets. Nodes that take longer give a warning.
    type: int
    default: 30
notes:
  - A node's type is the first of the label C(accelfleet.io/instance-type), the label
    C(node.kubernetes.io/instance-type) or its beta form, the type of its cloud node, and its device's C(configs.name)
    or C(configs.gpu.model), from the store or as C(onboard) last saw them. The types V(k3s) and V(rke2) count only if
    there is no other. A mapping that gives no node anything gives a warning with the nodes' types.
  - The Node's annotation C(accelfleet.io/extended-resources) lists what the sync has put there. If the kubelet writes
    another count for such a name, a device plugin has come, and the sync gives the name up for good. It does not notice
    a plugin that has the same count, or that is down again by the next sync.
  - A sync that would leave less than the envelopes hold, as after a node has changed its type, is refused with
    V(takes_granted_capacity). With the definition's C(override_reason) it only warns, and the grants stay.
  - It waits only for the nodes that it changed. Later runs warn as long as a resource is C(pending).
  - Projects' quotas close a new resource at the next M(accelfleet.core.project_sync).
  - C(discover) counts a failed sync as an V(Error), and C(onboard) only warns of one.
"""

EXAMPLES = r"""
- name: Advertise the attached resources
  accelfleet.core.extended_resource_sync:
    cluster: prod
"""

RETURN = r"""
nodes:
  description:
    - Every node, with its C(name), C(instance_type), C(instance_type_source) and whether it C(changed).
    - C(resources) has the counts that it was given, and C(left_alone) those that someone else put there.
    - C(removed) names what was taken away, and C(pending) what the kubelet has not made allocatable yet.
  returned: with O(cluster)
  type: list
  elements: dict
failures:
  description: By cluster, why it could not be synced. Each is also a warning.
  returned: without O(cluster)
  type: dict
discovered:
  description: The clusters that were discovered again, as M(accelfleet.core.cluster_discovery) returns them.
  returned: without O(cluster)
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._base.errors import InvalidInput
from ..module_utils._clusters.connect import reach
from ..module_utils._clusters.records import registered, selected
from ..module_utils._module import Outcome
from ..module_utils._resources.sync import WAIT_SECONDS, node_view, sync_cluster, sync_clusters, without_discoveries
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str"},
    "clusters": {"type": "list", "elements": "str"},
    "timeout": {"type": "int", "default": WAIT_SECONDS},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    if "cluster" in options and "clusters" in options:
        raise InvalidInput("Give cluster or clusters, not both.")
    if options["timeout"] < 0:
        raise InvalidInput(f"timeout is {options['timeout']}. Give 0 or more.")
    values: dict[str, Any]
    if "cluster" in options:
        record = registered(store, options["cluster"])
        with reach(store, record) as client:
            done = sync_cluster(store, record.name, client, options["timeout"])
        values = {"nodes": list(map(node_view, done.nodes))}
    else:
        done = sync_clusters(store, selected(store, options.get("clusters")), options["timeout"])
        values = {"failures": done.failures, "discovered": done.discovered}
    without_discoveries(store)
    warnings = [f"The extended resources of {name} were not synced. {why}" for name, why in done.failures.items()]
    return Outcome(values, bool(done.differences), done.differences, warnings)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
