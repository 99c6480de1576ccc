from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_firewall
short_description: Open a device's ufw or firewalld for K3s, and close K3s's ports to strangers
version_added: 0.5.0
description:
  - Adds the rules that are missing, then removes those of ours that are no longer wanted. Others' rules stay.
  - A firewall that does not run is left alone.
  - The device undoes the change unless the action confirms it with a fresh login.
options:
  openings:
    description: From the plan, what ufw and firewalld must let in. Left out or empty, they stay as they are.
    type: dict
  port_filter:
    description: From the plan, our own rules. Empty takes them away. Left out, the device keeps what it has.
    type: dict
  undo_seconds:
    description: How long a change waits for a fresh login before the device undoes it. The action gives it.
    type: int
    default: 0
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node import way_back
from ...module_utils._node.firewall.apply import converge

ARGUMENT_SPEC = {
    "openings": {"type": "dict"},
    "port_filter": {"type": "dict"},
    "undo_seconds": {"type": "int", "default": 0},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    own_rules: Any = "keep" if options["port_filter"] is None else options["port_filter"] or None
    with way_back.turn(options["undo_seconds"], check_mode) as turn:
        diff = converge(options["openings"], own_rules, turn, check_mode)
    return Outcome({"way_back": turn.script}, bool(diff), diff)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
