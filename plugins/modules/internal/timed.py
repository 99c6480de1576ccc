# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: timed
short_description: Run another collection's module that can take long
description:
  - Gives signs of life meanwhile, and times it, so that a slow site holds up no other for long.
  - The result is that of the module.
options:
  module:
    description: The module's full name.
    type: str
    required: true
  options:
    description: The module's options.
    type: dict
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""
