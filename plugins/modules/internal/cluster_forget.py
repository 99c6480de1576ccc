#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_forget
short_description: Remove the kubeconfig and the record of a cluster that is being reset
version_added: 0.4.0
description:
  - Only what has the cluster's own certificate authority goes. A record that something depends on stays.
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
  servers:
    description: By server, the C(k3s) of its facts, or none if it was not reached.
    type: dict
    required: true
  ca_hashes:
    description: The C(ca_hash) of the cluster's devices.
    type: list
    elements: str
    required: true
  kubeconfig:
    description: The file that onboard wrote.
    type: path
    required: true
  merged_into:
    description: The user's own kubeconfig, into which onboard may have put the cluster.
    type: path
    required: true
"""

RETURN = r"""
removed:
  description: What went.
  type: list
  returned: success
kept:
  description: What stays, and why.
  type: list
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome
from ...module_utils._roles.removal.forget import forget
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "servers": {"type": "dict", "required": True},
    "ca_hashes": {"type": "list", "elements": "str", "required": True},
    **{name: {"type": "path", "required": True} for name in ("kubeconfig", "merged_into")},
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    files = Path(options["kubeconfig"]), Path(options["merged_into"])
    result = forget(store, options["cluster"], options["servers"], options["ca_hashes"], *files)
    difference = ("on the controller", "".join(f"{what}\n" for what in result.removed), "")
    return Outcome(vars(result), bool(result.removed), [difference] * bool(result.removed))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
