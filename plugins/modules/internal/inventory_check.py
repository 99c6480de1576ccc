# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: inventory_check
short_description: Fail on a bad inventory, and find its clusters
description:
  - Fails if a source could not be read, if no K3s host is in the play, or if a cluster has no server.
options:
  check_variables:
    description: Warn about variables that are nearly a role's, and return nothing. Only before any role has run.
    type: bool
    default: false
  strict_roles:
    description: With O(check_variables), the roles for which that is a failure. V(rollout) has more checks.
    type: list
    elements: str
    default: []
  optional:
    description: Whether the inventory may have no host of ours.
    type: bool
    default: false
  list_members:
    description: Return RV(members), and nothing else.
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
members:
  description: Every K3s host of the inventory, with its C(role), C(cluster), C(address), C(node) and C(gateway).
  type: list
  returned: with O(list_members)
names:
  description: Of all the inventory's clusters, also those without a host in the play.
  type: list
  returned: success
outside:
  description: Those clusters' servers that are not in the play.
  type: list
  returned: success
relays:
  description: By the host of each relay, the gateways of this run's sites that dial out to it.
  type: dict
  returned: success
routes:
  description: By host, the way to those whose SSH keys are in Secrets.
  type: dict
  returned: success
ssh:
  description: By server, the command by which a person reaches it.
  type: dict
  returned: success
stores:
  description: The stores that the hosts name in C(accelfleet_store).
  type: list
  returned: success
under_awx:
  description: Whether the run is a job of AWX's.
  type: bool
  returned: success
"""
