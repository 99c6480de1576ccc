#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_telemetry_info
short_description: Read how a cluster's NVIDIA GPUs are used now
version_added: 0.3.0
description:
  - Reads every DCGM exporter, and ours on Jetsons, through the API server. The login needs the purpose C(telemetry).
  - A GPU is a whole card or a MIG slice. A value that is not known is null, never 0.
  - It fails only if the API server cannot be read. RV(status) says why there are no figures, or only some.
  - The filters narrow RV(gpus) and RV(matched). All else is of the whole cluster.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  search:
    description: Words that must all be in a GPU's node, UUID, product, flavor, profiles or pods, in any case.
    type: str
  node:
    description: Only this node's GPUs.
    type: str
  partitioning:
    description: Only MIG slices, or only whole cards.
    type: str
    choices: [all, slices, whole]
    default: all
  namespace:
    description: Only the GPUs that this namespace's pods hold.
    type: str
  idle:
    description: With V(true), only the GPUs that are allocated but idle. With V(false), only those known not to be.
    type: bool
  idle_below:
    description: The utilization in percent below which an allocated GPU is idle.
    type: raw
    default: 5
  record:
    description: Add the cluster's RV(summary) to its RV(history). This counts as no change. Check mode adds nothing.
    type: bool
    default: false
  timeout:
    description: The seconds that one exporter has to answer, at most 300.
    type: raw
    default: 10
notes:
  - An exporter is a pod labelled C(app=nvidia-dcgm-exporter), C(app=nvidia-dcgm-exporter-dra) or
    C(app.kubernetes.io/name=dcgm-exporter), outside projects. It is read on its port C(metrics), else 9400, with the
    names and units of dcgm-exporter before and from 4.9. Of two on a node, each GPU's fuller reading counts, and then
    the busier.
  - A GPU is C(allocated) if the exporter names a pod for it. If the node's pods ask for more than are named, its other
    GPUs of that kind are null, or true if the pods ask for all. For shared GPUs that applies only if no pod is named. A
    C(.shared) resource is null unless it is in the exporter's C(NVIDIA_RESOURCE_NAMES).
  - A shared GPU is one row, and each named pod counts as one replica. Unless the exporter measures each pod, the GPU's
    memory is a namespace's own only if no other namespace's pod on the node asks for that resource. Else it is in
    C(shared_vram_used_mib). If every pod shows 0 on a card in use, as without C(hostPID) and C(enablePodUID), they
    count as not measured.
  - On a Jetson, utilization is the mean of five samples in 0.2 seconds. Power is the rail C(VDD_IN), or else the sum of
    the rails. Temperature is the GPU's or, while that sleeps, the chip's hottest point. The exporter runs K3s's own
    busybox, and knows the paths of JetPack 5 to 7.
  - It reads 32 exporters at once, or 4 through SSH, and asks none after 300 seconds. An answer may have 8 MB, and one
    that stalls halfway may take twice O(timeout).
  - A node or namespace that does not exist gives a warning with the nearest name.
"""

EXAMPLES = r"""
- name: Find the GPUs that are held but not used
  accelfleet.core.gpu_telemetry_info:
    cluster: prod
    idle: true
  register: wasted
  failed_when: wasted.status not in ['ok', 'partial']
"""

RETURN = r"""
status:
  description:
    - V(ok), V(partial) (some exporters gave no metrics), V(no_answer) (none did), V(no_exporter) or V(no_permission).
    - If the API server cannot be read, the task fails, and this is its C(code), such as V(unreachable).
    - With V(no_answer) on K3s servers that run no agent, check C(egress-selector-mode). A cluster that has only Jetsons
      without our exporter is V(no_exporter).
  returned: unless the options or the store are at fault
  type: str
message:
  description: Unless the status is V(ok), what is missing and how to mend it. It is also a warning, but for Jetsons.
  returned: success
  type: str
time:
  description: When the exporters were read, in UTC.
  returned: success
  type: str
summary:
  description:
    - In cards, with a slice or replica as its share of one, C(cards), C(cards_allocated), C(cards_allocation_unknown),
      C(cards_idle), C(cards_free), C(cards_broken) and C(cards_measured). Also C(slices) and C(slices_allocated).
    - C(gpus), C(allocated), C(allocation_unknown) and C(idle) count the rows of RV(gpus), in which a slice is one.
    - C(utilization_percent) (the mean over the measured cards), C(vram_used_mib), C(vram_total_mib) and C(power_watts).
    - In that mean, a slice weighs as its share of a card. A card's power counts once, however many slices it has.
  returned: success
  type: dict
matched:
  description:
    - The same as RV(summary), of the GPUs that the filters let through. Null where that is not known.
    - That is when nothing matches, and a match could be among what was not measured.
  returned: success
  type: dict
gpus:
  description:
    - Each has C(node), C(card) (its index), C(uuid), C(product), C(model), C(flavor), C(is_slice), C(instance),
      C(profile) (Kubernetes' name), C(dcgm_profile), C(card_share), C(shared), C(replicas), C(replicas_held),
      C(replicas_free), C(allocated), C(idle), C(pods), and the C(namespaces) whose pods may be on it.
    - C(free) says that a pod could get it. C(xid) is the card's last error, and C(fault) what is wrong with the card.
    - The figures are C(utilization_percent), C(vram_used_mib), C(vram_total_mib), C(power_watts) and
      C(temperature_celsius). On a slice, the last two and the UUID are the whole card's.
    - Utilization is DCGM's C(DEV_GPU_UTIL) or, for a slice or without that, C(PROF_GR_ENGINE_ACTIVE). Total memory is
      used, free and reserved together.
    - A free GPU is not allocated, has no serious fault, and is allocatable on a node that is ready and not cordoned.
      C(free) is null where fewer are free than seem so, since a node does not say which.
    - C(xid) may be old, and many exporters give none. On a node with both C(1g.10gb) and C(1g.10gb+me), DCGM cannot
      tell them apart, and both show as plain.
  returned: success
  type: list
  elements: dict
namespaces:
  description:
    - Each C(namespace) with its C(cards), C(gpus), C(shared_gpus), C(idle), C(utilization_percent),
      C(vram_used_mib) and C(shared_vram_used_mib).
  returned: success
  type: list
  elements: dict
exporters:
  description: How many were found.
  returned: success
  type: int
silent_exporters:
  description:
    - Those that gave no metrics, each with C(namespace), C(pod), C(node), C(message) and C(reason).
    - That is V(not_running), V(unreachable), V(timeout), V(no_permission), V(bad_answer), V(unknown_metrics) or
      V(no_gpus).
  returned: success
  type: list
  elements: dict
nodes_without_exporter:
  description: The discovered nodes with NVIDIA GPUs that have no exporter pod, but for Jetsons.
  returned: success
  type: list
  elements: str
nodes_with_several_exporters:
  description: Those on which more than one answers. It is also a warning.
  returned: success
  type: list
  elements: str
nodes_left_out:
  description: The GPU nodes that are in no figure, because their exporter is missing or silent.
  returned: success
  type: list
  elements: str
unattributed:
  description:
    - Where running pods ask for more than the exporter names pods for, the C(node), the C(resource), and how many
      are C(requested) and C(attributed), and the C(namespaces) that share a GPU unnamed. It is also a warning.
  returned: success
  type: list
  elements: dict
nodes_not_measurable:
  description: The Jetsons that lack our exporter. DCGM does not run there.
  returned: success
  type: list
  elements: str
history:
  description:
    - The recorded samples, oldest first, each with C(time), C(cards), C(cards_allocated), C(gpus), C(allocated),
      C(utilization_percent), C(vram_used_mib), C(power_watts) and C(partial) (GPU nodes were left out).
    - The last 576 are as recorded. Before them come 720 hourly means, and before those 730 daily ones.
    - A reading with no figures leaves a gap. A mean that includes a partial sample is partial. C(allocated) and
      C(cards_allocated) are null if that was unknown of any GPU.
  returned: success
  type: list
  elements: dict
recorded:
  description: Whether a sample was added.
  returned: success
  type: bool
"""

from typing import Any

from ..module_utils._clusters.records import registered
from ..module_utils._input.options import read_filter
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store
from ..module_utils._telemetry.collect import IDLE_OPTIONS, TIMEOUT_OPTION, look_filtered, read_telemetry
from ..module_utils._telemetry.filters import matched
from ..module_utils._telemetry.gpu_view import warnings_of
from ..module_utils._telemetry.gpus import is_wanted
from ..module_utils._telemetry.history import stored_history
from ..module_utils._telemetry.recording import record_view

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "search": {"type": "str"},
    "node": {"type": "str"},
    "partitioning": {"type": "str", "choices": ["all", "slices", "whole"], "default": "all"},
    "namespace": {"type": "str"},
    "record": {"type": "bool", "default": False},
    **IDLE_OPTIONS,
    **TIMEOUT_OPTION,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    cluster = registered(store, options["cluster"])
    view = look_filtered(store, cluster, read_telemetry, options)
    filters = options | {name: read_filter(options, name) for name in ("search", "node", "namespace")}
    gpus = [gpu for gpu in view["gpus"] if is_wanted(gpu, filters)]
    values = {
        **view,
        "gpus": gpus,
        "matched": matched(gpus, view, filters),
        "recorded": options["record"] and record_view(store, cluster.name, view),
        "history": stored_history(store, cluster.name),
    }
    return Outcome(values, warnings=[f"{cluster.name}: {each}" for each in warnings_of(view)])


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
