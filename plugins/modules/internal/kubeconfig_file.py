from __future__ import annotations

DOCUMENTATION = r"""
module: kubeconfig_file
short_description: Put a cluster into a kubeconfig
description:
  - The file gets mode 0600. Its other clusters, users and contexts stay, and so does its current context.
options:
  src:
    description: A copy of the server's k3s.yaml.
    type: path
    required: true
  dest:
    description: The kubeconfig to write or add to.
    type: path
    required: true
  cluster:
    description: The cluster's name.
    type: str
    required: true
  server:
    description: The API's URL.
    type: str
    required: true
  merge:
    description: Whether the file is the user's own, where even an older cluster of this name must stay.
    type: bool
    default: false
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.diff
"""

RETURN = r"""
path:
  description: The file.
  type: str
  returned: success
context:
  description: The context's name.
  type: str
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._kube.kubeconfig import merge
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "src": {"type": "path", "required": True},
    "dest": {"type": "path", "required": True},
    "cluster": {"type": "str", "required": True},
    "server": {"type": "str", "required": True},
    "merge": {"type": "bool", "default": False},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    admin, dest = merge.read_admin(Path(options["src"])), Path(options["dest"]).absolute()
    changed, context = merge.deliver(admin, options["cluster"], options["server"], dest, options["merge"], check_mode)
    difference = (str(dest), "", f"context {context}: {options['server']}\n")
    return Outcome({"path": str(dest), "context": context}, changed, diff=[difference] * changed)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
