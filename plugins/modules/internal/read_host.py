from __future__ import annotations

DOCUMENTATION = r"""
module: read_host
short_description: Read all that a plan needs of a device
description:
  - Gathers what M(accelfleet.core.node_facts) does, and how K3s's files and service stand.
  - The action keeps both for the run, where the variable C(_site_facts) reads the facts.
  - It waits for a cloud node that was just launched, and tries no host whose gateway is known to be silent.
  - A host that cannot be read fails only when it reads itself again, in a step.
options:
  data_dir:
    description: Where K3s is to keep its data, if not where it does now.
    type: path
  needs_server:
    description: For the action, which then tries no agent whose servers are all known to be silent.
    type: bool
    default: false
  server:
    description: The C(address) and C(ports) of the likely server, to try. The action gives it with O(needs_server).
    type: dict
  key:
    description: For the files' digests. The action gives it.
    type: str
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.facts import collect
from ...module_utils._node.k3s import drift

ARGUMENT_SPEC = {
    "data_dir": {"type": "path"},
    "needs_server": {"type": "bool", "default": False},
    "server": {"type": "dict"},
    "key": {"type": "str", "no_log": True},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    facts = collect.gather(Path("/"), options["data_dir"])
    installed = drift.describe(facts["k3s"], options["key"])
    reach = drift.reach(facts["k3s"], **options["server"]) if options["server"] else None
    return Outcome({"facts": facts, "installed": installed, "reach": reach})


def main() -> None:
    run_module(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
