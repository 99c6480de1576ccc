# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: new_host_info
short_description: Find the labels and taints that the inventory would give a host that it lacks
description:
  - Evaluates C(k3s_node_labels), C(k3s_node_taints) and C(k3s_config) as for a member of the given groups.
options:
  hosts:
    description: Under any key, a host's C(name), C(groups) and C(variables).
    type: dict
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
hosts:
  description: Under the same keys, the C(labels) and C(taints).
  type: dict
  returned: success
"""
