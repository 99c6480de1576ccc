from __future__ import annotations

DOCUMENTATION = r"""
module: server_reach_info
short_description: Find out whether a device can reach its server
description:
  - Tries the ports in turn until one answers.
options:
  address:
    description: The server's private address.
    type: str
    required: true
  ports:
    description: TCP ports.
    type: list
    elements: int
    required: true
  timeout:
    description: Seconds to wait for each.
    type: int
    default: 5
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
answers:
  description: For each port tried, V(open), V(closed) or V(silent).
  type: dict
  returned: success
"""


from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.facts import network

ARGUMENT_SPEC = {
    "address": {"type": "str", "required": True},
    "ports": {"type": "list", "elements": "int", "required": True},
    "timeout": {"type": "int", "default": 5},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    return Outcome({"answers": network.first_answer(options["address"], options["ports"], options["timeout"])})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
