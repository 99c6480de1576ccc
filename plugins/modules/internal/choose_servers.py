# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: choose_servers
short_description: Choose the server that the run works with in each cluster
description:
  - Also fails the hosts that could not be read, and says why.
options:
  avoid:
    description: Servers to take only if no other will do.
    type: list
    elements: str
    default: []
  keep_unread:
    description: Do not fail the hosts that could not be read. Each gets the reason as its note C(unread).
    type: bool
    default: false
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
failures:
  description: By host, each failure so far, with C(msg), C(code), C(origin) and C(blocker).
  type: dict
  returned: success
"""
