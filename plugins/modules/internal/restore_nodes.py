from __future__ import annotations

DOCUMENTATION = r"""
module: restore_nodes
short_description: Let nodes into a restored cluster, or wait for them
version_added: 0.4.0
description:
  - A node is back when it is Ready and its kubelet has reported since it was let in.
options:
  step:
    description: V(readmit) deletes the nodes' Leases and O(forget)'s password Secrets. V(wait) waits for the nodes.
    type: str
    choices: [readmit, wait]
    required: true
  nodes:
    description: The nodes' names.
    type: list
    elements: str
    required: true
  forget:
    description: The nodes that may come with another password than the backup knows.
    type: list
    elements: str
    default: []
  timeout:
    description: Seconds to wait.
    type: int
    default: 300
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.api
"""

RETURN = r"""
not_back:
  description: For each node that is not back, the reason.
  type: dict
  returned: after waiting
known:
  description: The names of all the cluster's Nodes.
  type: list
  elements: str
  returned: after waiting
"""

from pathlib import Path
from typing import Any

from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.restore import nodes

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "step": {"type": "str", "choices": ["readmit", "wait"], "required": True},
    "nodes": {"type": "list", "elements": "str", "required": True},
    "forget": {"type": "list", "elements": "str", "default": []},
    "timeout": {"type": "int", "default": 300},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    client = client_for(Path(options["kubeconfig"]))
    if options["step"] == "wait":
        not_back, known = nodes.wait(client, options["nodes"], options["timeout"])
        return Outcome({"not_back": not_back, "known": known})
    if not check_mode:
        nodes.readmit(client, options["nodes"], options["forget"], options["timeout"])
    return Outcome(changed=True)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
