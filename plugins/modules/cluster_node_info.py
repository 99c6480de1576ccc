#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_node_info
short_description: List the discovered nodes
version_added: 0.2.0
description:
  - Gives the nodes as they were last discovered, and contacts no cluster.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  cluster:
    description: The cluster's name. By default all.
    type: str
  gpu_only:
    description: Only nodes with GPUs.
    type: bool
    default: false
  name:
    description: Only the node of this name.
    type: str
notes:
  - Cards are named and counted by NVIDIA's GPU feature discovery (GFD). It describes one model in a node, so devices
    beyond its count are C(NVIDIA-unknown). Resource names that linger after a repartition are not flavors. GFD's
    timestamp label and taints' times are left out.
  - Without GFD, C(docs/discovery.md) lists the sources that name a card. The first that has a count counts the cards.
  - More devices than cards mean sharing. Devices that turn out to be shares are renamed at once, so a grant of them as
    cards shows as a shortfall. Slices that DRA's dynamic MIG could make are not counted.
  - Under the MIG strategy C(single), labels count slices, and an invalid layout has no flavor. Cards then come from the
    mig-parted entry in effect or a built-in C(all-PROFILE), and are else unknown, unless the profile fits a card only
    once. If the ClusterPolicy cannot be read, the ConfigMap of C(onboard) and the operator's default are tried.
  - A PCI ID, compute capability or memory that no label has comes from the table of MIG cards.
"""

EXAMPLES = r"""
- name: List a cluster's GPU nodes
  accelfleet.core.cluster_node_info:
    cluster: prod
    gpu_only: true
  register: listed
"""

RETURN = r"""
nodes:
  description:
    - Each has its C(cluster), C(name), C(labels), C(taints), C(ready), C(cordoned) and C(roles), and the fields below.
      An unknown value is null.
    - From the kubelet come C(kubelet_version), C(os_image), C(kernel), C(container_runtime), C(architecture) and
      C(internal_ip), and from the cloud's labels C(instance_type), C(zone) and C(node_group).
    - The capacity is C(vcpus), C(memory_mib) and C(pods). Pods can have C(allocatable_cpu_millis) and
      C(allocatable_memory_bytes).
    - A whole card is described by C(gpu_manufacturer), C(gpu_memory_mib), C(driver), C(compute_capability) and
      C(pci_device_id), such as V(20b2). MIG is described by C(mig_capable), C(mig_strategy), C(mig_config) and
      C(mig_state).
  returned: success
  type: list
  elements: dict
  contains:
    managed:
      description: Whether it is in the pool.
      type: bool
    role:
      description: Its roles joined, or V(worker).
      type: str
    status:
      description: V(Not ready), else V(Cordoned), else V(Ready).
      type: str
    not_ready:
      description: Why it is not ready. Left out if it is.
      type: str
    pressure:
      description: Its conditions, such as V(DiskPressure). Left out if it has none.
      type: list
    hold:
      description: The operation that has taken it out of service. Left out if there is none.
      type: dict
    failed_checks:
      description: What it failed at the last C(verify). Left out if nothing.
      type: list
    gpu_node:
      description: It stays true while the device plugin is down.
      type: bool
    gpu_model:
      description: The product, without a suffix for MIG or sharing.
      type: str
    gpu_cards:
      description:
        - Physical cards of all makers. Null for a virtual GPU that is part of a card, and for AMD's partitions.
      type: int
    schedulable_devices:
      description: Allocatable GPU devices.
      type: int
    total_devices:
      description: The capacity in GPU devices.
      type: int
    sharing:
      description: V(time-slicing), V(mps) or null.
      type: str
    replicas:
      description: The devices that each card or slice becomes.
      type: int
    mig_slices:
      description: Physical slices by profile.
      type: dict
    flavors:
      description: Each has C(flavor), C(resource), C(allocatable), C(total) and the C(memory_mib) of the card or slice.
      type: list
    gpu_resources:
      description: Every name by which a pod could reach the GPUs, also after a repartition or a change of sharing.
      type: list
    offered_through:
      description: V(dra), or another plugin's resource, if pods get the cards that way and by no flavor.
      type: str
    daemon_requests:
      description: The C(cpu) in thousandths and C(memory) in bytes that DaemonSets outside projects request, if any.
      type: dict
    resources:
      description: What is allocatable of every other extended resource.
      type: dict
    accelerators:
      description: Those of C(resources) that are accelerators, such as Neuron, Gaudi and TPU.
      type: dict
    fpgas:
      description:
        - The capacity in FPGA devices, which stays for a while after a plugin is gone. Null if a label shows a card and
          the capacity is 0.
      type: int
    fpga_boards:
      description:
        - Each has C(vendor), C(board), allocatable C(resources), C(cards), and C(unadvertised), the cards that no pod
          can get. Without the labels that C(onboard) sets, C(cards) is null and C(unadvertised) is 0.
      type: list
    derived:
      description: For each figure that the node does not state, how it was worked out or why it is unknown.
      type: dict
"""

from typing import Any

from ..module_utils._capacity.node_lists import listed_nodes
from ..module_utils._input.options import matches
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "cluster": {"type": "str"},
    "gpu_only": {"type": "bool", "default": False},
    "name": {"type": "str"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    nodes = listed_nodes(store, [options["cluster"]] if options.get("cluster") else None)
    wanted = (node for node in nodes if node["gpu_node"] or not options["gpu_only"])
    return Outcome({"nodes": [node for node in wanted if matches(options, node)]})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
