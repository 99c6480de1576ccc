from __future__ import annotations

DOCUMENTATION = r"""
module: verify_nodes
short_description: Prove nodes by running pods on them
description:
  - Removes all that it made, and notes each node's outcome on its Node. Neither counts as a change.
  - A node that does not pass is no failure of the task. Check mode starts no pod.
options:
  nodes:
    description: The nodes' names. Up to two others serve as their peers.
    type: list
    elements: str
    required: true
  only_due:
    description: Leave out those that did not fail last time, and have not been changed since.
    type: bool
    default: false
  namespace:
    description: Where the pods run.
    type: str
    default: kube-system
  image:
    description: A busybox. By default, K3s's own.
    type: str
  cuda_image:
    description: An image with C(python3) and glibc, for GPUs that NVIDIA's sample does not serve.
    type: str
  outside_name:
    description: A name from outside the cluster that pods must be able to look up.
    type: str
  timeout:
    description: Seconds for pods to start, and for GPUs to be advertised.
    type: int
    default: 300
  patience:
    description: Seconds for which a probe that fails is repeated.
    type: int
    default: 60
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.api
"""

RETURN = r"""
checks:
  description: For each node that was due, its checks.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.verify import run
from ...module_utils._roles.verify.model import Settings

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "nodes": {"type": "list", "elements": "str", "required": True},
    "only_due": {"type": "bool", "default": False},
    "namespace": {"type": "str", "default": "kube-system"},
    "image": {"type": "str"},
    "cuda_image": {"type": "str"},
    "outside_name": {"type": "str"},
    "timeout": {"type": "int", "default": 300},
    "patience": {"type": "int", "default": 60},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    settings, client = Settings.of(options), client_for(Path(options["kubeconfig"]))
    found = run.verify(client, options["nodes"], settings, only_due=options["only_due"], check_mode=check_mode)
    return Outcome({"checks": found.checks}, warnings=found.warnings)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
