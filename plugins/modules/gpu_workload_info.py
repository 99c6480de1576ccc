#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_workload_info
short_description: List the pods that ask for GPUs and other devices
version_added: 0.3.0
description:
  - Lists the unfinished pods that ask for NVIDIA, AMD or Intel GPUs, slices or shares of them, FPGAs or other
    accelerators, or that have DRA claims. The login needs the purpose C(telemetry).
  - Live use comes from the DCGM exporters. Where it cannot be had, it is null and C(live_reason) says why.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  namespace:
    description: Only this namespace's pods.
    type: str
  node:
    description: Only the pods on this node.
    type: str
  idle:
    description: With V(true), only pods whose GPUs are all idle. With V(false), only those known to have a busy one.
    type: bool
  idle_below:
    description: The utilization in percent below which an allocated GPU is idle.
    type: raw
    default: 5
  timeout:
    description: The seconds that one exporter has to answer, at most 300.
    type: raw
    default: 10
"""

EXAMPLES = r"""
- name: List the GPU workloads of a project
  accelfleet.core.gpu_workload_info:
    cluster: prod
    namespace: vision-training
  register: listed
"""

RETURN = r"""
workloads:
  description:
    - Each has C(namespace), C(pod), C(owner), C(node), C(created), C(status), and C(reason) with C(message), which
      are the scheduler's or those of a container that waits or has failed.
    - What it asks for is in C(gpus), C(claims) and C(requests), each of those with C(resource), C(count), C(kind),
      C(shared) and C(flavor).
    - Its live use is in C(utilization_percent), C(vram_used_mib), C(idle), C(includes_others) and C(live_reason).
    - C(includes_others) means that the figures are those of a whole shared GPU.
    - C(live_reason) is V(not_running), V(not_nvidia), V(not_measurable) (a Jetson without our exporter),
      V(no_exporter), V(no_answer), V(no_permission) or V(not_attributed). The last means that the pod has just started,
      shares a GPU, or that the exporter gives no pod labels.
  returned: success
  type: list
  elements: dict
status:
  description: V(ok). A failure has V(no_permission), or its C(code) if the API server cannot be read.
  returned: unless the options or the store are at fault
  type: str
live_status:
  description: The C(status) of M(accelfleet.core.gpu_telemetry_info).
  returned: success
  type: str
live_message:
  description: The C(message) of M(accelfleet.core.gpu_telemetry_info).
  returned: success
  type: str
unattributed:
  description: As M(accelfleet.core.gpu_telemetry_info) has them.
  returned: success
  type: list
  elements: dict
silent_exporters:
  description: As M(accelfleet.core.gpu_telemetry_info) has them.
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._clusters.records import registered
from ..module_utils._input.options import matches
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store
from ..module_utils._telemetry.collect import (
    IDLE_OPTIONS,
    TIMEOUT_OPTION,
    live_use_warnings,
    look_filtered,
    permitted,
    read_workloads,
)

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "namespace": {"type": "str"},
    "node": {"type": "str"},
    **IDLE_OPTIONS,
    **TIMEOUT_OPTION,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = registered(store, options["cluster"])
    view = permitted(cluster.name, look_filtered(store, cluster, read_workloads, options))
    workloads = [workload for workload in view["workloads"] if matches(options, workload)]
    # A pod with no live use may be an idle one, so that filter hides no warning.
    concerned = [workload for workload in view["workloads"] if matches(options | {"idle": ""}, workload)]
    warnings = [f"{cluster.name}: {each}" for each in live_use_warnings(view, concerned)]
    return Outcome({**view, "workloads": workloads}, warnings=warnings)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
