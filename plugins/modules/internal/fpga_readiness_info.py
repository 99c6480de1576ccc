from __future__ import annotations

DOCUMENTATION = r"""
module: fpga_readiness_info
short_description: Wait for nodes to advertise their FPGAs
description:
  - For a node that does not, it says what is missing. Check mode does not wait.
version_added: 0.3.0
options:
  settings:
    description: The role's variables, without their prefix.
    type: dict
    required: true
  nodes:
    description: The nodes in the play, each with its C(name), its C(cards) and the facts about their software.
    type: list
    elements: dict
    required: true
  plugin:
    description: The cluster's plugin.
    type: str
    required: true
    choices: [amd, inaccel, none]
  timeout:
    description: Seconds to wait.
    type: int
    required: true
  patient:
    description: Whether to go on waiting for a pod that has failed to pull its image or to start.
    type: bool
    default: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.api
"""

RETURN = r"""
nodes:
  description: For each node with cards, its C(devices), and its C(problem) and C(code) or null.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._fpga import readiness, settings
from ...module_utils._fpga.hosts import hosts_of
from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "settings": {"type": "dict", "required": True},
    "nodes": {"type": "list", "elements": "dict", "required": True},
    "plugin": {"type": "str", "required": True, "choices": ["amd", "inaccel", "none"]},
    "timeout": {"type": "int", "required": True},
    "patient": {"type": "bool", "default": True},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    nodes = readiness.wait(
        client_for(Path(options["kubeconfig"])),
        hosts_of(options["nodes"]),
        options["plugin"],
        settings.read(options["settings"]),
        None if check_mode else options["timeout"],
        options["patient"],
    )
    return Outcome({"nodes": nodes})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
