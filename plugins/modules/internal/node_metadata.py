from __future__ import annotations

DOCUMENTATION = r"""
module: node_metadata
short_description: Wait for nodes, and set their labels and taints
description:
  - Removes only the labels and taints that the same O(owner) set before.
options:
  nodes:
    description: For each node's name, its C(labels), C(taints) and C(default_labels), which replace nobody's.
    type: dict
    required: true
  owner:
    description: The role that sets them.
    type: str
    required: true
  timeout:
    description: Seconds to wait for the nodes to be Ready.
    type: int
    default: 0
  own_cni:
    description: Whether the user installs the CNI. Until some node is Ready, a node then only has to register.
    type: bool
    default: false
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.diff
  - accelfleet.core._common.api
"""

RETURN = r"""
not_ready:
  description: For each node that is not Ready, the reason.
  type: dict
  returned: success
without_cni:
  description: The nodes that lack only that CNI. They are not in RV(not_ready).
  type: list
  elements: str
  returned: success
owners:
  description: Those who had set a label or taint on any of these nodes before.
  type: list
  elements: str
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._kube import node_metadata
from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "nodes": {"type": "dict", "required": True},
    "owner": {"type": "str", "required": True},
    "timeout": {"type": "int", "default": 0},
    "own_cni": {"type": "bool", "default": False},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    wanted = {
        name: node_metadata.Wanted(node["labels"], node.get("taints", []), node.get("default_labels", {}))
        for name, node in options["nodes"].items()
    }
    client = client_for(Path(options["kubeconfig"]))
    done = node_metadata.converge(client, wanted, options["owner"], options["timeout"], check_mode, options["own_cni"])
    result = {"not_ready": done.not_ready, "without_cni": done.without_cni, "owners": done.owners}
    return Outcome(result, changed=bool(done.differences), diff=done.differences)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
