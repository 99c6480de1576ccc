# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: upload
short_description: Copy a large file to a device
description:
  - M(ansible.builtin.copy) as root and without a diff, timed so that a slow link holds up no other site for long.
options:
  src:
    description: The file on the controller.
    type: path
    required: true
  dest:
    description: Its path on the device.
    type: str
    required: true
  mode:
    description: Its mode, in octal.
    type: str
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""
