# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: inventory_check
short_description: Fail on a bad inventory, and find its clusters
description:
  - Fails if a source could not be read, if no K3s host is in the play, or if a cluster has no server.
options:
  warn_of_misspellings:
    description: Warn about variables that are nearly a role's. Only before the roles have set facts of their own.
    type: bool
    default: false
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
clusters:
  description: For each cluster with a host in the play, its C(name), C(servers), C(hosts) and C(peers).
  type: dict
  returned: success
servers:
  description: The servers of all those clusters.
  type: list
  returned: success
cluster_of:
  description: The cluster of each host in the play.
  type: dict
  returned: success
"""
