#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: autoscale_policy
short_description: Set what autoscale may buy for a cluster
version_added: 0.4.0
description:
  - Stores the options with which the C(autoscale) playbook plans. It needs at least one of the three limits.
  - The tenants' bursts must fit what the limits can buy. A limit can always be lowered.
  - With O(provider) or O(image), it is refused if nobody could log in to a new machine.
  - Unless O(removable) is set, autoscale removes only the nodes that it bought itself.
  - An option that is left out keeps its stored value, and an empty one clears it.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._scale_plan
options:
  state:
    description:
      - With V(absent), remove the policy. The machines stay, and a warning names them with their cost. It is refused
        while a tenant has a burst.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Let the cluster grow by ten machines, for five dollars an hour at most
  accelfleet.core.autoscale_policy:
    cluster: prod
    provider: aws-east
    max_nodes: 10
    max_hourly_cost: 5
    headroom: 10%
"""

RETURN = r"""
policy:
  description: The stored options. Null once it is removed.
  returned: success
  type: dict
buyable:
  description:
    - For each resource by itself, the most that the limits can buy, with the keys of an envelope.
    - So not all bursts may be possible at once.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._capacity.amounts import view
from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._input.option_specs import STATE
from ..module_utils._module import Outcome
from ..module_utils._scaling.options import PLAN_OPTIONS
from ..module_utils._scaling.policy import edit_policy
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {**PLAN_OPTIONS, **STATE, **STORE_OPTIONS}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    ledger = edit_policy(RegisteredCluster(store, options["cluster"]), options)
    return Outcome({"policy": ledger.autoscale or None, "buyable": view(ledger.buyable)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
