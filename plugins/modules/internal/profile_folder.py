# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: profile_folder
short_description: Begin one use of the profile_run role
version_added: 0.3.0
description:
  - Refuses a misspelt variable, and makes a private folder that M(accelfleet.core.internal.run_directory) can wipe.
  - Works in check mode too, and reports no change.
options:
  known:
    description: The names of the role's variables.
    type: list
    elements: str
    required: true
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
  description: The process id of ansible-playbook, which nothing of the job may outlive.
  type: int
  returned: success
"""
