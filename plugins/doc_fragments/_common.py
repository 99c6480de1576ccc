from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
author: The accelfleet.core maintainers
attributes:
  check_mode:
    description: Says what would change, and changes nothing.
    support: full
"""

    DIFF = r"""
options: {}
attributes:
  diff_mode:
    description: Shows what changes, without secrets.
    support: full
"""

    INTERNAL = r"""
options: {}
notes:
  - This is a part of the collection's roles, not of its public interface. It may change in any release.
"""

    API = r"""
options:
  kubeconfig:
    description: Path to a kubeconfig in a private folder.
    type: path
    required: true
"""
