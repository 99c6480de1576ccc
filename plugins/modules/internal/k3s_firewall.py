from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_firewall
short_description: Open a device's ufw or firewalld for K3s
version_added: 0.5.0
description:
  - Adds the rules that are missing, then removes those of ours that are no longer wanted. Others' rules stay.
  - A firewall that does not run is left alone.
options:
  sources:
    description: The site's ranges.
    type: list
    elements: str
    required: true
  ports:
    description: What O(sources) may connect to, such as V(10250/tcp).
    type: list
    elements: str
    required: true
  ranges:
    description: The pod and service ranges, which are let in whole.
    type: list
    elements: str
    required: true
  api_clients:
    description: Further ranges that may connect to O(api_port).
    type: list
    elements: str
    required: true
  api_port:
    description: The API server's port.
    type: int
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

from typing import Any, cast

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.firewall.apply import converge
from ...module_utils._node.firewall.rules import Openings

ARGUMENT_SPEC = {
    "sources": {"type": "list", "elements": "str", "required": True},
    "ports": {"type": "list", "elements": "str", "required": True},
    "ranges": {"type": "list", "elements": "str", "required": True},
    "api_clients": {"type": "list", "elements": "str", "required": True},
    "api_port": {"type": "int", "required": True},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    diff = converge(cast(Openings, options), check_mode)
    return Outcome(changed=bool(diff), diff=diff)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
