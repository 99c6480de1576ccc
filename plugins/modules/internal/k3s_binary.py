from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_binary
short_description: Switch K3s's binary, or go back to the one before
version_added: 0.4.0
description:
  - Restarts nothing. M(accelfleet.core.internal.k3s_service) sees what changed.
options:
  state:
    description:
      - V(staged) checks that the staged binary runs. V(switched) puts it in place, on trial.
      - V(rolled_back) puts the old binary and config back if that is safe. V(settled) ends the trial.
    type: str
    choices: [staged, switched, rolled_back, settled]
    required: true
  version:
    description: The release of the staged binary.
    type: str
  before:
    description: The last release that the node was in service on.
    type: str
  settings:
    description: The keys of config.yaml that the new release needs changed.
    type: dict
    default: {}
  reversible:
    description: Whether the old binary is still safe once the new one has started.
    type: bool
    default: false
  snapshot:
    description: The path of the snapshot from before the upgrade, for a run that finds no API to ask.
    type: str
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
before:
  description: The release that is in place again, or null.
  type: str
  returned: for V(rolled_back)
stuck:
  description: Whether the new binary stays because going back is not safe.
  type: bool
  returned: for V(rolled_back)
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.k3s.binaries import Binaries

ARGUMENT_SPEC = {
    "state": {"type": "str", "choices": ["staged", "switched", "rolled_back", "settled"], "required": True},
    "version": {"type": "str"},
    "before": {"type": "str"},
    "settings": {"type": "dict", "default": {}},
    "reversible": {"type": "bool", "default": False},
    "snapshot": {"type": "str"},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    binaries, state = Binaries(Path("/"), check_mode), options.pop("state")
    if state == "staged":
        binaries.check_staged(options["version"])
        return Outcome()
    if state == "switched":
        return Outcome(changed=binaries.switch(**options))
    if state == "rolled_back":
        values = binaries.go_back()
        return Outcome(values, changed=values["changed"])
    return Outcome(changed=binaries.settle())


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
