# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: run_directory
short_description: Make or wipe a run's private folder
description:
  - The folder is also wiped, and its tunnels are closed, when ansible-playbook ends in any way.
  - Works in check mode too, and reports no change.
options:
  wipe:
    description: The folder to wipe. Left out, a new one is made.
    type: path
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
path:
  description: The new folder.
  type: str
  returned: success
playbook:
  description: The process id of ansible-playbook.
  type: int
  returned: success
"""
