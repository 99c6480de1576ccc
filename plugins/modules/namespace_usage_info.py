#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: namespace_usage_info
short_description: Show what each namespace requests of its quota, and what it uses
version_added: 0.3.0
description:
  - Counts requests as Kubernetes does, with init containers, sidecars and overhead.
  - The login needs the purpose C(discovery), and C(telemetry) for pods and for live CPU and memory.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  namespace:
    description: Only this one, even if it is a system namespace.
    type: str
  hide_system:
    description:
      - Leave out the namespaces of Kubernetes, the platform and the GPU Operator.
      - Those start with C(kube-), C(openshift-), C(cattle-), C(gke-), C(gmp-), C(calico-) or C(nvidia-), or are
        C(openshift), C(accelfleet-system), C(gpu-operator), C(node-feature-discovery), C(cert-manager),
        C(tigera-operator), C(istio-system), C(longhorn-system), C(metallb-system), C(gatekeeper-system) or
        C(system-upgrade).
    type: bool
    default: true
notes:
  - Pod-level resources count, and finished pods do not. Live figures need metrics-server.
  - Of several ResourceQuotas the smallest limit counts. One with scopes is named but not compared, unless it is a
    project's own. What a project borrows comes on top of its quota.
"""

EXAMPLES = r"""
- name: Compare requests with quotas
  accelfleet.core.namespace_usage_info:
    cluster: prod
  register: usage
"""

RETURN = r"""
namespaces:
  description:
    - Each has C(namespace), C(system), C(quotas) (their names), C(pods) and C(pods_quota).
    - C(cpu_requested_millis), C(cpu_quota_millis) and C(cpu_live_millis).
    - C(memory_requested_bytes), C(memory_quota_bytes) and C(memory_live_bytes).
    - C(storage_claimed_bytes) and C(storage_quota_bytes).
    - C(gpus_requested), C(gpus_quota), and C(devices), which has C(requested) and C(quota) by resource name.
    - C(cards_requested) is C(gpus_requested) in cards, with a slice or a replica as its share of one.
    - A quota of null is no limit. Any other null is not known.
  returned: success
  type: list
  elements: dict
status:
  description:
    - V(ok), or V(partial) if pods may not be listed, so that only what quotas count is known.
    - A failure has V(no_permission), or its C(code) if the API server cannot be read.
  returned: unless the options or the store are at fault
  type: str
message:
  description: Unless the status is V(ok), what is missing and how to mend it.
  returned: success
  type: str
live_status:
  description: V(ok), or why live CPU and memory are null, which is V(no_permission), V(no_metrics_api) or V(no_answer).
  returned: success
  type: str
live_message:
  description: The same in words, with how to mend it.
  returned: success
  type: str
"""

from functools import partial
from typing import Any

from ..module_utils._clusters.records import registered, stored_nodes
from ..module_utils._input.options import read_filter
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store
from ..module_utils._telemetry.collect import look_at, permitted, read_namespaces
from ..module_utils._telemetry.filters import no_such

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "namespace": {"type": "str"},
    "hide_system": {"type": "bool", "default": True},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = registered(store, options["cluster"])
    read = partial(read_namespaces, nodes=stored_nodes(store, cluster.name))
    view = permitted(cluster.name, look_at(store, cluster, read))
    if name := read_filter(options, "namespace"):
        rows = [row for row in view["namespaces"] if row["namespace"] == name]
    else:
        rows = [row for row in view["namespaces"] if not (row["system"] and options["hide_system"])]
    warnings = [f"{cluster.name}: {each}" for each in (view["message"], view["live_message"]) if each]
    if name and not rows:
        known = (row["namespace"] for row in view["namespaces"])
        warnings.insert(0, f"{cluster.name}: {no_such('namespace', name, known)}")
    return Outcome({**view, "namespaces": rows}, warnings=warnings)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
