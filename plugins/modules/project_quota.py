#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: project_quota
short_description: Give a project a namespace and a part of its tenant's envelope
version_added: 0.2.0
description:
  - Makes the namespace, its ResourceQuotas, a LimitRange and a NetworkPolicy, and binds the members.
  - The cluster then holds the project's pods to the pool, to the granted GPU models and their counts, and to a
    Pod Security level. A project of an earlier release is enforced from this module's first run for it.
  - Pods that run are not touched. RV(pods) names those that break the grant, in check mode too.
  - A tenant's quotas together must fit its envelope. The cluster's login needs the purpose C(projects).
  - An option that is left out keeps its stored value, and an empty one clears it. Every run mends the namespace.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._fleet.amounts
options:
  project:
    description: The project's name, which is its namespace's.
    type: str
    required: true
  tenant:
    description: The tenant whose envelope it draws on. A new project needs it.
    type: str
  members:
    description:
      - Who may work in the namespace. They replace the stored ones.
      - Each is a user's name, C(group:NAME), C(serviceaccount:NAMESPACE/NAME), or a subject as a RoleBinding has it.
    type: list
    elements: raw
  member_role:
    description: The members' ClusterRole, V(admin), V(edit) or V(view). It is V(edit) for a new project.
    type: str
  isolate:
    description:
      - Keep the pods of other projects out, with a NetworkPolicy. It is on for a new project.
      - Pods of namespaces that are no project can still reach it.
    type: bool
  pod_security:
    description:
      - The Pod Security level, V(privileged), V(baseline) or V(restricted). A privileged pod can reach every card.
      - Unless it is given, the level is V(baseline), or V(restricted) where the namespace has that already.
      - RDMA jobs with C(IPC_LOCK) or C(hostIPC) need V(privileged).
    type: str
    version_added: 0.5.0
  priority_classes:
    description:
      - PriorityClasses that its pods may use beside the default. A higher one evicts other projects' pods.
      - A class with a value of minus one billion or less, where borrowers rank, is refused.
    type: list
    elements: str
    version_added: 0.5.0
  default_gpus:
    description:
      - The granted flavor that a pod gets if it names none, where several share a resource name. One for each name.
      - Without it, that is the flavor which the project has most of.
      - Of equal counts, the first by name wins. A change of counts that moves the default gives a warning.
    type: list
    elements: str
    version_added: 0.5.0
  borrow:
    description:
      - How many idle devices of its granted models it may use beyond its grant. It is 0 for a new project.
      - A pod borrows by naming the priority class C(accelfleet-borrowed), and is evicted when a holder needs the card.
      - A borrower must ask for a device, and not belong to a DaemonSet. A pod whose class never preempts cannot evict
        it, of which a grant warns.
      - Borrowers' CPU, memory and other resources have a quota of their own. It has as much for each card as the grant
        has, and at least the grant's amount.
      - A project that borrows under several resource names may have this many pods, and this many devices of each name.
    type: str
    version_added: 0.5.0
  device_classes:
    description:
      - Counts by DeviceClass, of the devices that it may claim through DRA. Without any, it can make no claim.
      - They are not counted against the envelope or the pool.
    type: raw
    version_added: 0.5.0
  force:
    description:
      - With O(state=absent), only give the quota back, for a cluster that is gone or that another store grants.
      - Else, take a namespace that is another tenant's project on the cluster, though not in this store.
    type: bool
    default: false
  state:
    description: With V(absent), give the quota back and unbind the members. The namespace stays, and can start no pod.
    type: str
    choices: [present, absent]
    default: present
notes:
  - The namespace is made if it is missing, keeps all that is in it, and is never deleted, also when the project moves
    to another tenant. Its labels and annotations state the grant, and members cannot edit them. After O(state=absent)
    it keeps its Pod Security level and its isolation.
  - The ResourceQuota C(accelfleet) limits requests to the quota and any burst. Every device that is not granted is 0.
    CPU, memory or storage that is left out is 0 if the envelope limits it, and else unlimited. The LimitRange gives a
    container with no request 100m and 128Mi, since Kubernetes would otherwise refuse it.
  - With O(borrow), there are also the quotas C(accelfleet-borrowed), and C(accelfleet-claims) for volumes and DRA.
  - Models that share a resource name each have a quota and a priority class C(accelfleet-MODEL), and a twin of each
    granted class, such as C(accelfleet-nvidia-l4.high), with the original's rank. A pod chooses its model by that
    class, or by a selector or required affinity on the product, the instance type or, up to 32 nodes of a model, the
    host name.
  - Pods with no model's class, such as those from before a second model was granted, count against the default model.
    While such pods run on another model they count against that one, and without steering the default model then needs
    its class. The first sync after their end undoes that.
  - No quota adds up two resource names, so a flavor that is offered under two is divided between them, with a warning.
  - Steering notes what it added in the pod's annotation C(accelfleet.io/steered). Where NVIDIA's product label is
    missing or stands for two flavors, pods select by the C(flavor.accelfleet.io) label. A pod with scheduling gates is
    judged when its last gate goes, so that a queue such as Kueue can add the selectors.
  - The cluster checks a change in a dry run, then the store is written, and then the cluster, first for the projects
    that lose something. If that last step fails, M(accelfleet.core.capacity_info) lists the project as C(unsynced)
    until this task or M(accelfleet.core.project_sync) finishes it.
  - Dropping a member or removing the project warns of RoleBindings that someone else made, as a member with V(admin)
    can.
"""

EXAMPLES = r"""
- name: Give a project two of its team's cards
  accelfleet.core.project_quota:
    cluster: prod
    tenant: vision
    project: vision-training
    cpu: 32
    memory: 128Gi
    gpus: {A100: 2}
    members: ["group:vision"]
    borrow: 2
"""

RETURN = r"""
quota:
  description:
    - Null once it is removed. Else its C(project), C(tenant), C(members), C(member_role), C(isolate), C(enforced),
      C(pod_security), C(priority_classes), C(device_classes), C(borrow), C(default_gpus), C(synced) and
      amounts, which are C(cpu), C(memory), C(storage), C(memory_bytes), C(storage_bytes), C(gpus) and C(resources).
    - C(burst) has the same keys. C(plain_pods_get) has, by resource name, the flavor for a pod that names none.
  returned: success
  type: dict
pods:
  description:
    - The pods that break the grant, or whose next start would be refused or on another flavor, and all of a removed
      project. Null if they were not listed.
    - Each has C(project), C(pod), C(node), C(devices), C(breaks_grant), C(refused), C(restarts_on) and C(reasons).
    - C(breaks_grant) means that it runs outside the pool, has a model that is not granted, or is among the newest that
      exceed an amount or O(borrow). C(refused) means that it would be refused if it were made again. C(restarts_on) has
      the models that a pod which names none would get now.
  returned: success
  type: list
  elements: dict
  version_added: 0.5.0
holds:
  description: Whether the cluster holds pods to the pool and to their models. Null if that was not read.
  returned: success
  type: bool
  version_added: 0.5.0
steers:
  description: Whether the cluster adds the selectors that a pod lacks, rather than refuse it. Null if not read.
  returned: success
  type: bool
  version_added: 0.5.0
exceeded:
  description: Each C(resource) that does not fit, with its C(capacity), what would be C(granted), and the C(holders).
  returned: when it does not fit
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._capacity.fields import project_name
from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._capacity.views import quota_view
from ..module_utils._input.option_specs import AMOUNTS, STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._projects.quotas import remove_quota, set_quota
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "project": {"type": "str", "required": True},
    "tenant": {"type": "str"},
    "members": {"type": "list", "elements": "raw"},
    "member_role": {"type": "str"},
    "isolate": {"type": "bool"},
    "pod_security": {"type": "str"},
    "priority_classes": {"type": "list", "elements": "str"},
    "borrow": {"type": "str"},
    "default_gpus": {"type": "list", "elements": "str"},
    "device_classes": {"type": "raw"},
    "force": {"type": "bool", "default": False},
    **AMOUNTS,
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster, project = RegisteredCluster(store, options["cluster"]), read_option(options, "project", project_name)
    done = (remove_quota if options["state"] == "absent" else set_quota)(cluster, project, options)
    ledger = cluster.ledger()
    quota = quota_view(ledger, project, cluster.devices(ledger)) if project in ledger.quotas else None
    values = {"quota": quota, "pods": done.pods, "holds": done.holds, "steers": done.steers}
    return Outcome(values, bool(done.differences), done.differences)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
