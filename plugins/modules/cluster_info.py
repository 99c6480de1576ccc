#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_info
short_description: List the registered clusters
version_added: 0.2.0
description:
  - Gives them as they were last discovered, and contacts none. It warns of a login that expires within 14 days.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  name:
    description: Only this cluster. The list is empty if there is none.
    type: str
"""

EXAMPLES = r"""
- name: List the clusters
  accelfleet.core.cluster_info:
  register: listed
"""

RETURN = r"""
clusters:
  description:
    - The clusters, by name.
    - The fields are C(name), C(status) (Connected, Disconnected, Error or Unknown) with its C(message), C(platform),
      C(version), C(kubernetes_version), C(infrastructure), C(apps_domain), C(last_discovered) and C(last_tried).
    - The counts are C(nodes), C(gpu_nodes), C(gpu_cards), C(gpu_nodes_with_unknown_cards), C(schedulable_devices)
      and C(fpgas), all null before the first discovery.
    - It also has the settings that are no secret, C(uid), C(login), C(token_expires), C(via_proxy), C(granted_from)
      (the id of the store whose mark it has), C(grantable), C(mig_geometry) and C(extended_resources) (their ids).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._clusters.records import CLUSTER
from ..module_utils._clusters.views import cluster_view, expiry_warnings
from ..module_utils._input.options import matches
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    views = [cluster_view(store, each) for each in store.items(CLUSTER) if matches(options, {"name": each.name})]
    return Outcome({"clusters": views}, warnings=[warning for view in views for warning in expiry_warnings(view)])


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
