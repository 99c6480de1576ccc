# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_survey
short_description: Read each host's variables for an upgrade, and find the servers that a killed run left down
description:
  - Keeps the variables for the plan, and notes the steps that bring those servers back.
options: {}
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""
