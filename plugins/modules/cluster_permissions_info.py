#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_permissions_info
short_description: Ask a cluster what its stored login may do
version_added: 0.2.0
description:
  - Asks the API server about every right of every purpose of M(accelfleet.core.cluster_access). It changes nothing.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
notes:
  - A token from any source can be checked. A right that is held in only some namespaces counts as missing, and
    OpenShift's objects count only on OpenShift.
"""

EXAMPLES = r"""
- name: See what the token lacks
  accelfleet.core.cluster_permissions_info:
    cluster: prod
  register: rights
"""

RETURN = r"""
permissions:
  description:
    - By purpose, whether it is C(granted), the rights that are C(missing), the C(consequence) of that, and whether the
      purpose is C(optional).
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._clusters.access.permissions import permissions
from ..module_utils._clusters.access.tokens import claims
from ..module_utils._clusters.connect import reach
from ..module_utils._clusters.records import registered
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    record = registered(store, options["cluster"])
    with reach(store, record) as client:
        return Outcome({"permissions": permissions(client, claims(store.secrets(record).get("token", "")).account)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
