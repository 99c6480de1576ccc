from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_chart_prepare
short_description: Get a cluster ready for NVIDIA's charts
description:
  - Leaves GPUs that someone else's operator or device plugin serves to that, unless it is to be taken over.
  - Makes the namespace and the MIG ConfigMap where they are missing, and clears a revision that a killed or failed
    run left.
  - It reads the releases from the API, so a cluster that is up to date needs neither Helm nor the charts'
    repositories.
options:
  nodes:
    description: For each kind of GPU that this run has, the names of its nodes.
    type: dict
    required: true
  releases:
    description: For each kind, the release's C(name), C(repo), C(version) and C(chart_values), and whether it must be
      C(exactly) that version.
    type: dict
    required: true
  take_over:
    description: For each kind, whether to take over from someone else's.
    type: dict
    default: {}
  keep_installed:
    description: Leave a deployed release alone, whatever its version and values.
    type: bool
    default: false
  warn_of_sharers:
    description: Whether to warn of a scheduler that the hosts' isolation cuts off from the GPUs.
    type: bool
    default: false
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.diff
  - accelfleet.core._common.api
"""

RETURN = r"""
due:
  description: The releases that Helm must install.
  type: list
  returned: success
foreign:
  description: For each kind that someone else's software serves, what that is.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._gpu import installation
from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "nodes": {"type": "dict", "required": True},
    "releases": {"type": "dict", "required": True},
    "take_over": {"type": "dict", "default": {}},
    "keep_installed": {"type": "bool", "default": False},
    "warn_of_sharers": {"type": "bool", "default": False},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    requests = {
        kind: installation.Request(
            options["releases"][kind],
            nodes,
            bool(options["take_over"].get(kind)),
            options["keep_installed"],
            options["warn_of_sharers"],
        )
        for kind, nodes in options["nodes"].items()
    }
    plan = installation.prepare(client_for(Path(options["kubeconfig"])), requests, check_mode)
    result = {"due": plan.due, "foreign": plan.foreign}
    return Outcome(result, changed=bool(plan.differences), diff=plan.differences, warnings=plan.warnings)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
