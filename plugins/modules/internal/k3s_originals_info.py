from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_originals_info
short_description: Read the files that another installer wrote for K3s
description:
  - They may hold tokens, so the task needs C(no_log).
options:
  role:
    description: The node's part in its cluster.
    type: str
    choices: [server, agent]
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
originals:
  description: The lines of the C(unit), its C(environment), the texts of the C(configs), the C(hostname), and more.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.k3s import originals

ARGUMENT_SPEC = {"role": {"type": "str", "choices": ["server", "agent"], "required": True}}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    return Outcome({"originals": originals.read(Path("/"), options["role"])})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
