from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_files
short_description: Write K3s's unit, config and token
description:
  - Restarts nothing. M(accelfleet.core.internal.k3s_service) sees what changed.
  - Keeps the files of a K3s that runs, for that module to go back to.
options:
  role:
    description: The node's part in its cluster.
    type: str
    choices: [server, agent]
    required: true
  config:
    description: The settings that are not secret.
    type: dict
    required: true
  secret_config:
    description: The secret ones, as lines with JSON values.
    type: str
    default: ""
  labels:
    description: Labels to register with.
    type: list
    elements: str
    default: []
  taints:
    description: Taints to register with.
    type: list
    elements: str
    default: []
  token:
    description: The agents' token. The first server makes its own.
    type: str
    default: ""
  server_token:
    description: The token with which a server joins. Left out, it stays as it is.
    type: str
    default: ""
  registries:
    description: The text of registries.yaml. Left out, the file stays; empty, it is removed.
    type: str
  environment:
    description: The text of the unit's environment file, by the same rule.
    type: str
  unit:
    description: The text of an adopted node's unit, in place of ours.
    type: str
  inherited:
    description: Which of those two came from the server, and so must not replace a file of the user's.
    type: list
    elements: str
    choices: [registries, environment]
    default: []
  adopts:
    description: What another installer's K3s runs with, for the diff. Given, that installer's files are kept aside.
    type: dict
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.diff
"""

RETURN = r"""
changed_files:
  description: The paths that changed.
  type: list
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node import commands
from ...module_utils._node.k3s import earlier, originals, unit
from ...module_utils._node.k3s import files as k3s_files

ARGUMENT_SPEC = {
    "role": {"type": "str", "choices": ["server", "agent"], "required": True},
    "config": {"type": "dict", "required": True},
    "secret_config": {"type": "str", "default": "", "no_log": True},
    "labels": {"type": "list", "elements": "str", "default": []},
    "taints": {"type": "list", "elements": "str", "default": []},
    "token": {"type": "str", "default": "", "no_log": True},
    "server_token": {"type": "str", "default": "", "no_log": True},
    "registries": {"type": "str", "no_log": True},
    "environment": {"type": "str", "no_log": True},
    "unit": {"type": "str", "no_log": True},
    "adopts": {"type": "dict"},
    "inherited": {"type": "list", "elements": "str", "choices": ["registries", "environment"], "default": []},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if options["adopts"] is not None and not check_mode:
        originals.keep(Path("/"), options["role"])
    wanted = k3s_files.wanted_files(options)
    if not check_mode:
        earlier.keep(unit.state(options["role"], commands.ask), {file.path: file.text for file in wanted})
    files = k3s_files.converge(wanted, check_mode)
    differences = files + k3s_files.add_links(check_mode)
    return Outcome({"changed_files": [path for path, _, _ in files]}, changed=bool(differences), diff=differences)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
