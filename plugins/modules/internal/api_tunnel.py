from __future__ import annotations

DOCUMENTATION = r"""
module: api_tunnel
short_description: Open a way from the controller to a cluster's API
description:
  - Works in check mode too, and reports no change. The tunnel closes when the run's private folder is wiped.
options:
  src:
    description: A copy of the server's k3s.yaml.
    type: path
    required: true
  dest:
    description: Where to write a kubeconfig for this run, in its private folder.
    type: path
    required: true
  ssh:
    description: The command that reaches the server. Empty if the server is the controller.
    type: list
    elements: str
    required: true
  direct_url:
    description: An address of the API to try before a tunnel.
    type: str
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
server:
  description: The API's URL as the server itself sees it.
  type: str
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._kube import api_tunnel
from ...module_utils._kube.kubeconfig import merge
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "src": {"type": "path", "required": True},
    "dest": {"type": "path", "required": True},
    "ssh": {"type": "list", "elements": "str", "required": True},
    "direct_url": {"type": "str"},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    admin = merge.read_admin(Path(options["src"]))
    warnings = api_tunnel.connect(admin, Path(options["dest"]), options["ssh"], options["direct_url"])
    return Outcome({"server": admin.server}, warnings=warnings)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
