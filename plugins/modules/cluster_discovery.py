#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_discovery
short_description: Read the nodes and hardware of registered clusters
version_added: 0.2.0
description:
  - Reads the clusters at once, and stores what it finds. One that fails gets the status Disconnected or Error and a
    warning, and keeps its last nodes. That does not fail the task.
  - It never changes which nodes are in a pool. A new timestamp alone is no change.
  - It renews each token that has the purpose C(renewal), unless its cluster has C(renew_token=false).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  clusters:
    description: Their names. By default all.
    type: list
    elements: str
  timeout:
    description: The most seconds for one cluster. One request gets at most 20 of them.
    type: int
    default: 300
notes:
  - It reads up to 32 clusters at once. The C(discover) playbook runs it, and publishes C(discover_results).
  - The status V(Unknown) means that a cluster was registered with a token that lacks C(discovery), and not tried since.
  - C(platform) is the first that matches of OpenShift, K3s, EKS, GKE, AKS and OKE, by the versions and the nodes'
    labels, and else Kubernetes. A provider ID gives only the C(infrastructure).
  - Only the version and the nodes must be readable. A refusal of OpenShift's objects, ClusterPolicies, the MIG
    ConfigMap or ResourceSlices is a warning. So is a node that cannot be understood, which counts as empty.
"""

EXAMPLES = r"""
- name: Discover every cluster
  accelfleet.core.cluster_discovery:
  register: found
"""

RETURN = r"""
clusters:
  description:
    - The clusters that were asked, each with its C(shortfall) as M(accelfleet.core.capacity_info) gives it.
    - The fields are C(name), C(status) (Connected, Disconnected, Error or Unknown) with its C(message), C(platform),
      C(version), C(kubernetes_version), C(infrastructure), C(apps_domain), C(last_discovered) and C(last_tried).
    - The counts are C(nodes), C(nodes_ready), C(gpu_nodes), C(gpu_cards), C(gpu_nodes_with_unknown_cards),
      C(schedulable_devices) and C(fpgas), all null before the first discovery.
    - C(node_troubles) names the first few nodes that are V(not_ready), V(under_pressure), V(held) or V(cordoned), or
      have V(failed_verify).
    - It also has the settings that are no secret, C(uid), C(login), C(token_expires), C(via_proxy), C(granted_from)
      (the id of the store whose mark it has) and C(grantable).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._base.errors import InvalidInput
from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._clusters.discovery import LIST_SECONDS
from ..module_utils._clusters.discovery_summary import shortfall_in_words
from ..module_utils._clusters.records import CLUSTER, selected
from ..module_utils._clusters.views import DiscoveredCluster, cluster_view, expiry_warnings
from ..module_utils._fleet.discover import discover
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "clusters": {"type": "list", "elements": "str"},
    "timeout": {"type": "int", "default": LIST_SECONDS},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    if options["timeout"] < 1:
        raise InvalidInput("timeout must be 1 or more.")
    records = selected(store, options.get("clusters"))
    failures = discover(store, records, options["timeout"])
    views, warnings = [], []
    for record in filter(None, (store.get(CLUSTER, record.name) for record in records)):
        shortfall = RegisteredCluster(store, record.name).shortfall()
        view: DiscoveredCluster = {**cluster_view(store, record), "shortfall": shortfall}
        views.append(view)
        if record.name in failures:
            warnings.append(f"{record.name} was not discovered, and keeps its last nodes. {view['message']}")
        if view["shortfall"]:
            warnings.append(f"On {record.name}, {shortfall_in_words(view['shortfall'])}")
        # A renewal that fails has a warning of its own.
        if record.name in failures or not (view["renew_token"] and view["renewable"]):
            warnings += expiry_warnings(view)
    return Outcome({"clusters": views}, warnings=warnings)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
