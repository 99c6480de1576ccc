from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_service
short_description: Start or restart K3s when that is due
description:
  - Restarts K3s only if a file that it read at its start has changed, or it has yet to see the NVIDIA runtime.
  - Refuses a restart that would cost etcd its quorum.
  - A start that does not succeed fails with the reason from the journal.
options:
  role:
    description: The node's part in its cluster.
    type: str
    choices: [server, agent]
    required: true
  data_dir:
    description: K3s's data folder.
    type: path
    required: true
  timeout:
    description: Seconds to wait for K3s to be ready.
    type: int
    default: 300
  wait:
    description: Whether to wait for a start.
    type: bool
    default: true
  wait_only:
    description: Do nothing but wait for a start that was not waited for.
    type: bool
    default: false
  runtime_only:
    description: Do nothing but restart a running K3s for the NVIDIA runtime.
    type: bool
    default: false
  unwritten:
    description: In check mode, the files that would have changed.
    type: list
    elements: str
    default: []
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
reasons:
  description: Why it was started or enabled.
  type: list
  returned: success
"""


from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.k3s import service

ARGUMENT_SPEC = {
    "role": {"type": "str", "choices": ["server", "agent"], "required": True},
    "data_dir": {"type": "path", "required": True},
    "timeout": {"type": "int", "default": 300},
    "wait": {"type": "bool", "default": True},
    "wait_only": {"type": "bool", "default": False},
    "runtime_only": {"type": "bool", "default": False},
    "unwritten": {"type": "list", "elements": "str", "default": []},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if options.pop("wait_only"):
        service.await_start(options["role"], options["data_dir"], options["timeout"])
        return Outcome({"reasons": []})
    reasons = service.converge(**options, check_mode=check_mode)
    return Outcome({"reasons": reasons}, changed=bool(reasons))


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
