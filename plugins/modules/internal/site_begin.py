# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: site_begin
short_description: Note each host's place in its cluster
description:
  - Begins a role. What an earlier role of the run has read, noted or planned is forgotten.
options:
  clusters:
    description: As M(accelfleet.core.internal.inventory_check) found them.
    type: dict
    required: true
  hosts:
    description: The hosts that take part.
    type: list
    elements: str
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
outside:
  description: Their clusters' servers that take no part, and must be read all the same.
  type: list
  returned: success
"""
