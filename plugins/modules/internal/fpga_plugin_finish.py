from __future__ import annotations

DOCUMENTATION = r"""
module: fpga_plugin_finish
short_description: Put the chosen FPGA plugin on its nodes, and remove what is left of another
description:
  - It runs after Helm, and its diff also shows what Helm did.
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
  whole_cluster:
    description: With false, a plugin that is installed and the other nodes stay as they are.
    type: bool
    default: true
  plan:
    description: What M(accelfleet.core.internal.fpga_plugin_prepare) returned.
    type: dict
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.diff
  - accelfleet.core._common.api
"""

from pathlib import Path
from typing import Any

from ...module_utils._fpga import installation, settings
from ...module_utils._fpga.hosts import hosts_of
from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "settings": {"type": "dict", "required": True},
    "nodes": {"type": "list", "elements": "dict", "required": True},
    "whole_cluster": {"type": "bool", "default": True},
    "plan": {"type": "dict", "required": True},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    wanted, plan = settings.read(options["settings"]), installation.Plan(**options["plan"])
    request = installation.Request(wanted, hosts_of(options["nodes"]), options["whole_cluster"])
    client = client_for(Path(options["kubeconfig"]))
    differences = [*plan.release_diff, *installation.finish(client, request, plan.plugin, check_mode)]
    return Outcome(changed=bool(differences), diff=differences)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
