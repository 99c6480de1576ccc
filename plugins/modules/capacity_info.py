#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: capacity_info
short_description: Show a cluster's pool and who holds it
version_added: 0.2.0
description:
  - Goes by the last discovery, and contacts no cluster, unless O(live) is set.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  live:
    description:
      - Also read the cluster and compare it with the store. It changes nothing.
      - The login needs the purposes C(telemetry) for the pods, and C(projects) for the projects' objects.
    type: bool
    default: false
    version_added: 0.5.0
"""

EXAMPLES = r"""
- name: See what is granted
  accelfleet.core.capacity_info:
    cluster: prod
  register: capacity

- name: Fail if a pod breaks its grant
  accelfleet.core.capacity_info:
    cluster: prod
    live: true
  register: capacity
  failed_when: capacity.live.violations != []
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
tenants:
  description: Each with C(name), C(held) (its envelope), C(used) (its quotas together), C(free) and its C(projects).
  returned: success
  type: list
  elements: dict
shortfall:
  description:
    - Each C(resource) of which more is granted than the pool now has, with C(capacity), C(granted), C(short), the
      C(nodes) that lost some, and the C(tenants) that hold some.
  returned: success
  type: list
  elements: dict
unsynced:
  description: The projects whose namespace may lag behind the store.
  returned: success
  type: list
  elements: str
live:
  description:
    - The pool's C(granted), C(used), C(idle), C(free), C(borrowed) and C(waiting), each in devices by flavor, and in
      C(cards) their totals, by C(card_shares). C(tenants) and C(projects) have the same, each with its C(tenant) or
      C(project). A project also has C(synced), C(enforced) and C(other_bindings), which give others access to it.
    - The pool's C(used) is what any pod holds on its nodes, and a tenant's or project's what its pods hold on any node.
      Of those, C(idle) are below 5 percent in this reading, or null with no exporter. C(waiting) is what projects' pods
      with no node ask for, which leaves out pods that a quota refused. No figure has devices claimed through DRA.
    - The pool's C(free) is what a pod could get now. It is allocatable, not held and not broken, on a node that is
      ready, not cordoned and has no taint but one such as C(nvidia.com/gpu). A tenant's or project's is what its pods
      leave of its grant, as far as the pool has that free or lent.
    - A project is C(synced) if none of its objects has drifted and its last change has ended. It is C(enforced) if it
      was granted or applied by 0.5.0 or later, its namespace and quotas have not drifted, and the cluster has the
      admission policies. C(other_bindings) are not drift, and no sync removes them.
    - C(violations) are the pods that break a grant, and C(outside_projects) those that hold the pool's GPUs in no
      project. Each has C(kind), C(tenant), C(project), C(pod), C(node) and C(reason).
    - A violation's C(kind) is V(outside_pool), V(not_granted), V(over_quota) (the newest pods beyond the grant),
      V(priority), V(claim) (DRA) or V(privileged) (against the Pod Security level). Admission judges only new pods, so
      these began before the grant or while it was not enforced.
    - C(drift) has each C(object) that is not as the store wants it, with its C(project) and C(problem). C(caveats)
      say what the cluster does not enforce. C(shortfall) is RV(shortfall) by the nodes as they are now.
    - A C(problem) is V(missing), V(changed) or V(unwanted). Admission policies, priority classes and nodes' labels have
      no C(project). A pool node that was deleted since the last discovery is V(missing).
    - What could not be read is null. C(status) is then V(partial), and C(message) and a warning say why.
  returned: with O(live)
  type: dict
"""

from typing import Any

from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._capacity.views import pool_view, shortfall_view, tenant_view
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store
from ..module_utils._telemetry.grants.live import look_at_grants

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "live": {"type": "bool", "default": False},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = RegisteredCluster(store, options["cluster"])
    ledger = cluster.ledger()
    devices = cluster.devices(ledger)
    values = {
        "pool": pool_view(ledger, cluster.nodes),
        "tenants": (tenants := [tenant_view(ledger, tenant, devices) for tenant in sorted(ledger.envelopes)]),
        "shortfall": shortfall_view(ledger, cluster.offers),
        "unsynced": ledger.unsynced,
    }
    if not options["live"]:
        return Outcome(values)
    live = look_at_grants(cluster, ledger)
    differing = {each["project"] for each in live["projects"] if each["synced"] is False}
    for project in (project for tenant in tenants for project in tenant["projects"]):
        project["synced"] = project["synced"] and project["project"] not in differing
    return Outcome({**values, "live": live}, warnings=[f"{cluster.name}: {live['message']}"] if live["message"] else [])


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
