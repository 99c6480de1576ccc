#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: image_registry_info
short_description: Show a cluster's image registry, and where its pull secret is up to date
version_added: 0.3.0
description:
  - Compares each pull secret on the cluster with the store. It returns no password, and does not contact the registry.
  - If the cluster cannot be read, it warns and returns the pull secrets as they were last seen.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  live:
    description: With V(false), answer from the store alone, which needs no master key.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: See which namespaces have the current pull secret
  accelfleet.core.image_registry_info:
    cluster: prod
  register: found
"""

RETURN = r"""
registry:
  description:
    - Null if the cluster has none. Else its C(cluster), C(address), C(username), C(push_username), C(ca_cert),
      C(plain_http), C(test_connection), C(namespaces) and C(secret_name), and whether it is still C(removing).
    - C(last_test) has its time C(at), and how C(pull) and C(push) were let in, V(basic), V(token) or V(anonymous).
      It is null if these settings were never tested.
    - Each of C(pull_secrets) has its C(namespace), whether that is a C(project), C(up_to_date), C(last_written) and a
      C(state), which is V(up_to_date), V(outdated), V(missing), V(unwanted), V(not_ours) or V(no_namespace).
    - C(up_to_date) says whether all are, and C(live) whether they were read from the cluster for this answer.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._clusters.records import registered
from ..module_utils._module import Outcome
from ..module_utils._registry.edit import live_registry_view, registry_view
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "live": {"type": "bool", "default": True},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    record = registered(store, options["cluster"])
    view = live_registry_view(store, record) if options["live"] else registry_view(store, record.name)
    return Outcome({"registry": view})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
