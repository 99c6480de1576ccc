from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_rejoin
short_description: Let re-imaged devices join under their old names
description:
  - Deletes the password by which the cluster knew each device, and the Node of one that was a member of etcd.
  - Leaves a Node alone that has another address than the device.
options:
  kubeconfig:
    description: The path of an admin's kubeconfig.
    type: path
    required: true
  nodes:
    description: For the name of each device that has not joined, its addresses.
    type: dict
    required: true
  timeout:
    description: Seconds to wait for a Node to go.
    type: int
    default: 300
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
forgotten:
  description: The names that were freed.
  type: list
  returned: success
namesakes:
  description: For each name that a Node at another address holds, that address.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._k3s.rejoin import forget
from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "nodes": {"type": "dict", "required": True},
    "timeout": {"type": "int", "default": 300},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    done = forget(client_for(Path(options["kubeconfig"])), options["nodes"], options["timeout"], check_mode)
    return Outcome({"forgotten": done.names, "namesakes": done.namesakes}, changed=bool(done.names))


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
