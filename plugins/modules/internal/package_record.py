from __future__ import annotations

DOCUMENTATION = r"""
module: package_record
short_description: Note the packages that an install is about to bring
version_added: 0.4.0
description:
  - Adds those that the device lacks to /var/lib/accelfleet/installed-packages. It installs nothing.
options:
  names:
    description: The packages, as the package manager will be given them.
    type: list
    elements: str
    required: true
  manager:
    description: With apt, the dependencies are noted too.
    type: str
    choices: [apt, dnf]
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
new:
  description: The packages that the device lacks.
  type: list
  returned: success
"""

from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.packages import record

ARGUMENT_SPEC = {
    "names": {"type": "list", "elements": "str", "required": True},
    "manager": {"type": "str", "choices": ["apt", "dnf"], "required": True},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    names = options["names"]
    new = record.new_with_apt(names) if options["manager"] == "apt" else record.new_with_dnf(names)
    return Outcome({"new": new}, changed=record.add(new, check_mode))


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
