#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeconfig_secret
short_description: Keep a cluster's admin kubeconfig in the store
version_added: 0.4.0
description:
  - Seals it as the secret C(kubeconfig-CLUSTER). Without O(src), it only checks that the master key opens the store.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
options:
  cluster:
    description: The cluster's name in the inventory.
    type: str
    required: true
  src:
    description: The server's k3s.yaml, in the run's private folder.
    type: path
  server:
    description: The API's URL, as the kubeconfig is to have it.
    type: str
  hosts:
    description: The names of the cluster's servers.
    type: list
    elements: str
"""

RETURN = r"""
name:
  description: The secret's name.
  returned: success
  type: str
"""

from pathlib import Path
from typing import Any

from ...module_utils._fleet import stored_kubeconfig
from ...module_utils._kube.kubeconfig.merge import read_admin
from ...module_utils._module import Outcome
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "src": {"type": "path"},
    "server": {"type": "str"},
    "hosts": {"type": "list", "elements": "str"},
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = options["cluster"]
    if "src" in options:
        stored_kubeconfig.keep(store, read_admin(Path(options["src"])), cluster, options["server"], options["hosts"])
    else:
        store.rehearsal().keyring()
    return Outcome({"name": stored_kubeconfig.secret_of(cluster)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
