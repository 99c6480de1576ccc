#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_info
short_description: How each MIG-capable card is carved
version_added: 0.3.0
description:
  - Reads the cluster as it is now. Its login needs the purposes C(discovery) and C(mig_read).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
  - accelfleet.core._mig
options:
  node:
    description: Only this node.
    type: str
notes:
  - Kubernetes shows only a node's totals. Each card's layout is taken from the node's entry in the operator's
    ConfigMap, as long as the totals agree with it. Else C(layout) is null, and a plan must name every card.
  - A node has drifted if its devices are not what its configuration says, or not what was last applied from here.
    Applying a plan ends that, even one for the layout that it has.
"""

EXAMPLES = r"""
- name: See the partitioning
  accelfleet.core.mig_info:
    cluster: prod
  register: mig

- name: Fail if a node was carved by other hands
  ansible.builtin.assert:
    that: mig.nodes | selectattr('drifted') | list == []
"""

RETURN = r"""
nodes:
  description:
    - Each has C(name), C(gpu), C(cards), C(partitioning), C(configuration) and C(state), which is V(Applied),
      V(Applying), V(Rebooting), V(Failed), or null before the MIG manager's first run.
    - C(drifted) says whether its layout was changed by other hands, and C(drift) how.
    - C(plan_saved) says whether a plan is waiting, with its C(plan_id), and C(plan_stale) whether the node has changed
      since. C(unfinished) marks a node that an apply holds, or held when it was killed.
    - C(layout) and C(planned) have each card's C(index), C(whole), C(slices), C(slots), C(placements) and C(board).
      C(layout) is null where only the node's totals, C(slices), are known.
    - Also C(managed), C(strategy), C(driver), C(machine), C(paused_operands), C(geometry) and its C(evidence).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._capacity.registered_cluster import RegisteredCluster
from ..module_utils._clusters.connect import reach
from ..module_utils._input.option_specs import CLUSTER
from ..module_utils._input.options import read_filter
from ..module_utils._mig.plan.save import own_cards
from ..module_utils._mig.survey import survey
from ..module_utils._mig.views import node_views, survey_warnings
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "node": {"type": "str"},
    **CLUSTER,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = RegisteredCluster(store, options["cluster"])
    with reach(store, cluster.record) as client:
        found = survey(client, own_cards(cluster.record))
    name = read_filter(options, "node")
    nodes = [found.node(name)] if name else found.nodes.values()
    return Outcome({"nodes": node_views(nodes, cluster.ledger())}, warnings=survey_warnings(found))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
