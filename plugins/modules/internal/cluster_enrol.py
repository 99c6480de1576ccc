#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_enrol
short_description: Register a cluster that has just been onboarded
version_added: 0.2.0
description:
  - Sets up the store and its key where needed, makes a service account, marks the cluster, registers and discovers it.
  - It then syncs the extended resources, if the cluster ever had any. A failure of that is a warning.
  - What discovery finds is no change.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
options:
  kubeconfig:
    description: The run's kubeconfig, in its private folder.
    type: path
    required: true
  cluster:
    description: The cluster's name in the inventory.
    type: str
    required: true
  server:
    description: The server's name in the inventory.
    type: str
    required: true
  local_url:
    description: The API's URL as the server itself sees it.
    type: str
    required: true
  direct_url:
    description: The API's URL from outside, if its port is open.
    type: str
  ssh:
    description: The command that reaches the server. Empty if the server is the controller.
    type: list
    elements: str
    required: true
  route:
    description: The server's C(accelfleet_ssh), if its key is in a Secret.
    type: dict
  devices:
    description: By node, the C(configs) of its device in the inventory, of which the model is kept.
    type: dict
    version_added: 0.3.0
  purposes:
    description: The service account's purposes, beside C(discovery), C(renewal) and any that its definitions need.
    type: list
    elements: str
    required: true
  take_over:
    description: Replace another store's mark.
    type: bool
    required: true
"""

RETURN = r"""
registration:
  description: The cluster's C(name), C(status) and whether it is C(grantable); the C(store) and any C(new_key_file).
  returned: success
  type: dict
"""

from typing import Any

from ...module_utils._clusters.records import CLUSTER
from ...module_utils._clusters.views import cluster_view
from ...module_utils._fleet.enrolment import enrol
from ...module_utils._module import Outcome
from ...module_utils._resources.sync import without_discoveries
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    **{name: {"type": "str", "required": True} for name in ("cluster", "server", "local_url")},
    "direct_url": {"type": "str"},
    **{name: {"type": "list", "elements": "str", "required": True} for name in ("ssh", "purposes")},
    **{name: {"type": "dict"} for name in ("route", "devices")},
    "take_over": {"type": "bool", "required": True},
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    enrolment = enrol(store, options)
    without_discoveries(store)
    record = store.get(CLUSTER, enrolment.name)
    view = cluster_view(store, record) if record else None
    registration = {
        "name": enrolment.name,
        "status": view["status"] if view else None,
        "grantable": view["grantable"] if view else True,
        "store": store.backend.location,
        "new_key_file": enrolment.new_key_file,
    }
    return Outcome({"registration": registration}, bool(enrolment.differences), enrolment.diff)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
