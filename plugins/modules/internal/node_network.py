from __future__ import annotations

DOCUMENTATION = r"""
module: node_network
short_description: Set up or take away a device's tunnel, routes and forwarding
version_added: 0.4.0
description:
  - Writes a script and a unit that keep them in force. The private key is made on the device and stays there.
  - Does nothing while a package is missing, and names it.
  - The device undoes a change unless the action confirms it with a fresh login.
options:
  settings:
    description: From the network role's plan. Empty takes everything away. Left out, the device keeps what it has.
    type: dict
  peers:
    description: Peers to add or replace, by name. Each has C(public_key) and C(allowed), and may have C(endpoint).
    type: dict
    default: {}
  drop:
    description: Names of peers to take out.
    type: list
    elements: str
    default: []
  undo_seconds:
    description: How long a change waits for a fresh login before the device undoes it. The action gives it.
    type: int
    default: 0
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
public_key:
  description: The device's own, or null without a tunnel.
  type: str
  returned: success
missing:
  description: The packages to install before a second call.
  type: list
  returned: success
"""

from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node import way_back
from ...module_utils._node.network import routing

ARGUMENT_SPEC = {
    "settings": {"type": "dict"},
    "peers": {"type": "dict", "default": {}},
    "drop": {"type": "list", "elements": "str", "default": []},
    "undo_seconds": {"type": "int", "default": 0},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    with way_back.turn(options.pop("undo_seconds"), check_mode) as turn:
        result = routing.converge(**options, turn=turn, check_mode=check_mode)
    values = {"public_key": result.public_key, "missing": result.missing, "way_back": turn.script}
    return Outcome(values, result.changed, result.diff)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
