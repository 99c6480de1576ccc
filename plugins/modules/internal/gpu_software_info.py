from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_software_info
short_description: Find NVIDIA's operators and device plugins in a cluster, from one of its servers
description:
  - Finds them under any name, and tells ours from anyone else's.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
software:
  description: The kinds of GPU that have a release of C(ours), what is C(foreign), someone else's C(nfd), and the
    C(sharers) that hand out GPUs by NVIDIA_VISIBLE_DEVICES.
  type: dict
  returned: success
"""

from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node import gpu_software

ARGUMENT_SPEC: dict[str, Any] = {}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    return Outcome({"software": gpu_software.survey(gpu_software.get_by_kubectl)})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
