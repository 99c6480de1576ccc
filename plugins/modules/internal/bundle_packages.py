from __future__ import annotations

DOCUMENTATION = r"""
module: bundle_packages
short_description: Install a bundle's packages on a device, or say which files that takes
version_added: 0.4.0
description:
  - Fails if the bundle's packages and the device's do not add up to those that are named.
options:
  index:
    description: The text of the bundle's index for this system.
    type: str
    required: true
  names:
    description: The packages.
    type: list
    elements: str
    required: true
  install:
    description: Whether to install them from the files that were copied. Otherwise nothing changes.
    type: bool
    default: false
  lock_timeout:
    description: Seconds to wait while another program holds dpkg's lock.
    type: int
    default: 600
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
files:
  description: The files to copy.
  type: list
  returned: unless it installs
folder:
  description: Where to.
  type: str
  returned: unless it installs
"""

from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.packages import bundled

ARGUMENT_SPEC = {
    "index": {"type": "str", "required": True},
    "names": {"type": "list", "elements": "str", "required": True},
    "install": {"type": "bool", "default": False},
    "lock_timeout": {"type": "int", "default": 600},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if not options["install"]:
        files = bundled.files_to_copy(options["index"], options["names"])
        return Outcome({"files": files, "folder": str(bundled.FOLDER)})
    if not check_mode:
        bundled.install(options["index"], options["names"], options["lock_timeout"])
    return Outcome(changed=True)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
