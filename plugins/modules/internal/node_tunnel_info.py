from __future__ import annotations

DOCUMENTATION = r"""
module: node_tunnel_info
short_description: Find out whether a worker's tunnel leads to its site
version_added: 0.4.0
description:
  - Waits for the server to answer through the tunnel. If it does not, tells from the handshake where the way ends.
options:
  server:
    description: Its C(name), and the C(address) and C(port) of its API.
    type: dict
    required: true
  neighbours:
    description: Other nodes of the site, in the same form. One that is silent gives a warning.
    type: list
    elements: dict
    default: []
  timeout:
    description: Seconds to wait for the server.
    type: int
    default: 30
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
findings:
  description: What does not work, each with a remedy.
  type: list
  returned: success
"""

from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.network import wireguard_check

ARGUMENT_SPEC = {
    "server": {"type": "dict", "required": True},
    "neighbours": {"type": "list", "elements": "dict", "default": []},
    "timeout": {"type": "int", "default": 30},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    findings = wireguard_check.check(options["server"], options["neighbours"], options["timeout"])
    return Outcome({"findings": [vars(finding) for finding in findings]})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
