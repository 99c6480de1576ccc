# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: onboard_plan
short_description: Plan all hosts, from their variables and facts
description:
  - Fails the hosts with blocking findings, and notes the steps of the others.
  - It reads the variables itself, so that no secret is an option.
options:
  roles:
    description: The roles to check and plan for.
    type: list
    elements: str
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
asks:
  description: Whether the steps only ask some hosts for more, after which all must be planned again.
  type: bool
  returned: success
visit:
  description: Hosts outside the play that must be read first.
  type: list
  returned: success
routes:
  description: By host, the way to those of them whose SSH keys are in Secrets.
  type: dict
  returned: success
"""
