from __future__ import annotations

DOCUMENTATION = r"""
module: autoscale_step
short_description: One step of the autoscale playbook
description:
  - V(describe) returns by zone the groups and variables that a new machine would have as a host.
  - V(begin) takes the cluster for this run, stores the policy's options, buys and removes.
  - Under AWX, V(hosts) describes the devices in O(names) as the devices inventory would.
    A job has a copy of the inventory, which cannot be read again.
  - V(finish) removes the machines that did not join, advertises resources and lets the cluster go.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
  - accelfleet.core._scale_plan
options:
  step:
    description: Which step.
    type: str
    choices: [describe, begin, hosts, finish]
    required: true
  run:
    description: The run's private folder, by which V(begin) and V(finish) know it.
    type: path
  drain_timeout:
    description: How long a node's pods get to leave.
    type: str
    default: 5m
  resume:
    description: Whether to end the pause that follows a failure to join.
    type: bool
    default: false
  inventory_clusters:
    description: The clusters that have a server in the inventory.
    type: list
    elements: str
    default: []
  inventory_reads_store:
    description: Whether the inventory lists the store's devices.
    type: bool
    default: false
  new_hosts:
    description: By zone, the C(labels) and C(taints) that the inventory gives a new machine.
    type: dict
    default: {}
  names:
    description: The devices to describe. Those that the store lacks are left out.
    type: list
    elements: str
    default: []
  joined:
    description: The machines that were onboarded.
    type: list
    elements: str
    default: []
  not_joined:
    description: Those that failed.
    type: list
    elements: str
    default: []
"""

RETURN = r"""
outcome:
  description: What was planned, C(bought) and C(removed), what is C(to_onboard), the C(machines) and the C(errors).
  type: dict
  returned: success
"""

from typing import Any

from ...module_utils._module import Outcome
from ...module_utils._roles.autoscale import steps
from ...module_utils._scaling.options import PLAN_OPTIONS
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store

_STEPS = {"describe": steps.describe, "begin": steps.begin, "hosts": steps.hosts, "finish": steps.finish}
_LISTS = ("inventory_clusters", "names", "joined", "not_joined")
ARGUMENT_SPEC = {
    "step": {"type": "str", "choices": list(_STEPS), "required": True},
    "run": {"type": "path"},
    "drain_timeout": {"type": "str", "default": "5m"},
    **{name: {"type": "bool", "default": False} for name in ("resume", "inventory_reads_store")},
    **{name: {"type": "list", "elements": "str", "default": []} for name in _LISTS},
    "new_hosts": {"type": "dict", "default": {}},
    **PLAN_OPTIONS,
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    outcome = _STEPS[options["step"]](store, options)
    plan = outcome.get("plan", {}) if store.check_mode else {}
    broken = [each for state in ("overdue", "lost") for each in plan.get(state, ()) if each["goes"]]
    return Outcome({"outcome": outcome}, changed=bool(plan.get("scale_up") or plan.get("scale_down") or broken))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
