#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: repartition_step
short_description: One step of the repartition playbook
version_added: 0.3.0
description:
  - V(prepare) checks the end state, lowers the grants and saves the plans. V(drain) drains the busy nodes of a
    batch. V(finish) raises the grants.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._mig
  - accelfleet.core._mig.request
  - accelfleet.core._mig.batch
options:
  step:
    description: The step.
    type: str
    choices: [prepare, drain, finish]
    required: true
  envelopes:
    description: The final envelopes, each as the options of M(accelfleet.core.tenant_envelope).
    type: raw
  quotas:
    description: The final quotas, each as the options of M(accelfleet.core.project_quota).
    type: raw
  variables:
    description: The names of the role's variables that are set, to catch a misspelt one.
    type: list
    elements: str
  drain:
    description: Whether busy nodes will be drained.
    type: bool
    default: false
  drain_force:
    description: Also evict pods that have no controller, or data in an emptyDir.
    type: bool
    default: false
  drain_timeout:
    description: The seconds that a node's drain may take.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Plan, and order the nodes
  accelfleet.core.internal.repartition_step:
    step: prepare
    cluster: prod
    demand: A100/1g.10gb=14
"""

RETURN = r"""
batches:
  description: The nodes in the order in which they are applied. The rest is as M(accelfleet.core.mig_plan) returns it.
  returned: by V(prepare)
  type: list
  elements: list
plan_id:
  description: The id that the plans have in common, or null.
  returned: by V(prepare)
  type: str
pool:
  description: The pool's GPUs C(before) and C(after).
  returned: by V(prepare)
  type: dict
summary:
  description: The plan, as lines of text.
  returned: by V(prepare)
  type: list
  elements: str
changes_grants:
  description: Whether V(finish) has envelopes or quotas to set.
  returned: by V(prepare)
  type: bool
if_stopped:
  description: What to say if the run stops before V(finish), with each grant that was lowered.
  returned: by V(prepare)
  type: list
  elements: str
evicted:
  description: The pods that were evicted.
  returned: by V(drain)
  type: list
  elements: str
"""

from typing import Any

from ...module_utils._capacity.registered_cluster import RegisteredCluster, needing
from ...module_utils._clusters.connect import reach
from ...module_utils._input.option_specs import CLUSTER, MIG_BATCH, MIG_REQUEST
from ...module_utils._input.options import check_positive
from ...module_utils._module import Outcome
from ...module_utils._roles.repartition import steps
from ...module_utils._store.store import Store
from ...module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "step": {"type": "str", "choices": ["prepare", "drain", "finish"], "required": True},
    "envelopes": {"type": "raw"},
    "quotas": {"type": "raw"},
    "variables": {"type": "list", "elements": "str"},
    "drain": {"type": "bool", "default": False},
    "drain_force": {"type": "bool", "default": False},
    "drain_timeout": {"type": "int", "default": 600},
    **CLUSTER,
    **MIG_BATCH,
    **MIG_REQUEST,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    check_positive(options, "batch_size", "drain_timeout", "search_seconds")
    cluster = RegisteredCluster(store, options["cluster"])
    with reach(store, cluster.record) as client, needing(cluster, "mig_write"):
        if options["step"] == "prepare":
            return Outcome(steps.prepare(cluster, client, options))
        if options["step"] == "drain":
            return Outcome({"evicted": (evicted := steps.drain(cluster, client, options))}, bool(evicted))
        differences = steps.finish(cluster, client, options)
        return Outcome({}, bool(differences), differences)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
