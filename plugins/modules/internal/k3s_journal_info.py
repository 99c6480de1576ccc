from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_journal_info
short_description: Say what K3s's journal blames
description:
  - For a node whose unit runs, but that does not become Ready.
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
explanation:
  description: The line that names a cause, and a remedy.
  type: str
  returned: success
"""


from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node import commands
from ...module_utils._node.k3s import journal, unit
from ...module_utils._node.k3s.layout import UNITS

ARGUMENT_SPEC = {"role": {"type": "str", "choices": ["server", "agent"], "required": True}}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    name, state = UNITS[options["role"]], unit.state(options["role"], commands.ask)
    # What ended an earlier start matters only while the unit loops.
    since = state.began if state.invocation and not (state.dead or state.recent_restarts) else 0
    return Outcome({"explanation": journal.explain(name, journal.read(name, since))})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
