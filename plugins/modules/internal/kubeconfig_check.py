from __future__ import annotations

DOCUMENTATION = r"""
module: kubeconfig_check
short_description: Fail if a cluster could not be put into these kubeconfigs
description:
  - Lets a run find that out before it changes any device.
options:
  paths:
    description: The files. They need not exist yet.
    type: list
    elements: path
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

from pathlib import Path
from typing import Any

from ...module_utils._base.awx import refuse_if_it_would_vanish
from ...module_utils._kube.kubeconfig import merge
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {"paths": {"type": "list", "elements": "path", "required": True}}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    for path in options["paths"]:
        advice = "Without onboard_kubeconfig and onboard_kubeconfig_merge, it is sealed in the hub."
        refuse_if_it_would_vanish("The kubeconfig", Path(path), advice)
        merge.check_destination(Path(path))
    return Outcome()


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
