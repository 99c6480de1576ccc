#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_health_info
short_description: Find the faults of a cluster's NVIDIA GPUs, and what to do about each
version_added: 0.5.0
description:
  - Reads the Nodes, their pods and every exporter through the API server. The login needs the purpose C(telemetry).
  - The actions are those that NVIDIA prescribes. A node of which too little is known is null, and never healthy.
  - It fails only if the API server cannot be read. An unhealthy node is a warning.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  timeout:
    description: The seconds that one exporter has to answer, at most 300.
    type: raw
    default: 10
notes:
  - C(healthy) is null if no exporter answered or it has no health field, the node is not ready, its device plugin is
    paused, or its MIG layout is changing.
  - C(cards_expected) is the annotation C(accelfleet.io/gpu-cards), which C(onboard) and C(repair) write. Without it the
    last discovery's count serves, so a lost card shows only until the next discovery.
  - C(repair) notes the XIDs that a reset has cleared in the annotation C(accelfleet.io/gpu-reset), since the kernel's
    log keeps them and DCGM reads 79, 119 and 120 from there again. A reboot voids it.
  - The device plugin withdraws a card even on a harmless XID. The action V(restart_pod) then means the plugin's pod.
  - The cluster shows V(driver_mismatch) only once a GPU pod has failed to start. Only the host shows V(driver_down),
    whose action is V(inspect) if the kernel has no module, and V(fabric_manager) on cards before Hopper.
    V(recovery_action) is V(inspect) if the driver's request is not known.
  - A card with MIG slices reports no remapped rows.
  - A Jetson is V(slowed) within 5.5 degrees Celsius of its shutdown. A Xavier or Orin whose GPU has no driver has
    V(missing_cards).
"""

EXAMPLES = r"""
- name: Fail unless every GPU node is known to be healthy
  accelfleet.core.gpu_health_info:
    cluster: prod
  register: health
  failed_when: health is failed or health.nodes | rejectattr('healthy') | list | length > 0
"""

RETURN = r"""
nodes:
  description: The nodes with NVIDIA GPUs, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The node's name.
      type: str
    healthy:
      description: False with a serious fault. Null if its cards could not be seen, and then C(why_unknown) says why.
      type: bool
    action:
      description: The weightiest of its faults' actions.
      type: str
    faults:
      description:
        - The worst first. Each has its C(cause), its C(action), a C(message), and whether it is C(serious).
        - The action is V(none), V(restart_pod), V(reset), V(reboot), V(inspect) or V(replace).
        - A card's fault has its index in C(card), its C(uuid) and its PCI C(address), and an XID's its C(xid).
        - C(serial) and the kernel's C(lines) are filled only by the playbooks that read the host.
      type: list
      elements: dict
    cards:
      description: How many show now.
      type: int
    cards_expected:
      description: How many it once had.
      type: int
    sources:
      description: What was read, of V(node) and V(exporter).
      type: list
      elements: str
    why_unknown:
      description: Null unless C(healthy) is.
      type: str
status:
  description:
    - How much is known, and not how healthy it is. V(ok), V(partial), V(no_answer), V(no_exporter) or V(no_permission).
    - If the API server cannot be read, the task fails, and this is its C(code), such as V(unreachable).
  returned: unless the options or the store are at fault
  type: str
message:
  description: Unless the status is V(ok), what is missing. It is also a warning.
  returned: success
  type: str
"""

from typing import Any

from ..module_utils._clusters.records import registered
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store
from ..module_utils._telemetry.collect import TIMEOUT_OPTION, look_filtered, read_health
from ..module_utils._telemetry.health.view import health_warnings

ARGUMENT_SPEC = {"cluster": {"type": "str", "required": True}, **TIMEOUT_OPTION, **STORE_OPTIONS}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = registered(store, options["cluster"])
    view = look_filtered(store, cluster, read_health, options)
    return Outcome({**view}, warnings=[f"{cluster.name}: {each}" for each in health_warnings(view)])


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
