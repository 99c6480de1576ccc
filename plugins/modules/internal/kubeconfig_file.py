from __future__ import annotations

DOCUMENTATION = r"""
module: kubeconfig_file
short_description: Put a cluster into a kubeconfig
description:
  - The file gets mode 0600. Its other clusters, users and contexts stay, and so does its current context.
options:
  src:
    description: A copy of the server's k3s.yaml. Left out, the module only checks that O(dest) could be written.
    type: path
  dest:
    description: The kubeconfig to write or add to.
    type: path
    required: true
  cluster:
    description: The cluster's name.
    type: str
    required: true
  server:
    description: The API's URL. It goes with O(src).
    type: str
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
  returned: with O(src)
context:
  description: The context's name.
  type: str
  returned: with O(src)
"""

from pathlib import Path
from typing import Any

from ...module_utils._base.awx import refuse_if_it_would_vanish
from ...module_utils._kube.kubeconfig import merge
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "src": {"type": "path"},
    "dest": {"type": "path", "required": True},
    "cluster": {"type": "str", "required": True},
    "server": {"type": "str"},
    "merge": {"type": "bool", "default": False},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if not options["src"]:
        advice = "Without onboard_kubeconfig and onboard_kubeconfig_merge, it is sealed in the hub."
        refuse_if_it_would_vanish("The kubeconfig", Path(options["dest"]), advice)
        merge.check_destination(Path(options["dest"]))
        return Outcome()
    admin, dest = merge.read_admin(Path(options["src"])), Path(options["dest"]).absolute()
    changed, context = merge.deliver(admin, options["cluster"], options["server"], dest, options["merge"], check_mode)
    difference = (str(dest), "", f"context {context}: {options['server']}\n")
    return Outcome({"path": str(dest), "context": context}, changed, diff=[difference] * changed)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
