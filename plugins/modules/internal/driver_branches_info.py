from __future__ import annotations

DOCUMENTATION = r"""
module: driver_branches_info
short_description: Read which branches of NVIDIA's driver some repositories have
description:
  - Reads each one's index from the controller, and keeps nothing.
options:
  repositories:
    description: For each repository's URL, the family of the systems that it serves.
    type: dict
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
branches:
  description: For each URL, the branches, or null if the index could not be read.
  type: dict
  returned: success
"""

from typing import Any

from ...module_utils._gpu import branches
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {"repositories": {"type": "dict", "required": True}}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    return Outcome({"branches": {url: branches.offered(url, it) for url, it in options["repositories"].items()}})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
