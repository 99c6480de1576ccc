#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_node
short_description: Record a device
version_added: 0.2.0
description:
  - Records a machine that exists, so that the P(accelfleet.core.devices#inventory) inventory lists it.
    The machine is not contacted. For many devices at once, use M(accelfleet.core.fleet_apply).
  - A new device needs O(provider), O(type), O(private_ip) and O(username).
  - An option that is left out keeps its stored value, and an empty one clears it.
notes:
  - A name is unique in the store, and a private address in its site and in its cluster.
  - A device that names no zone stays in the zone that was the default when it was recorded.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._fleet.membership
  - accelfleet.core._fleet.login
options:
  name:
    description: The device's name, which is also its host's and its Kubernetes node's.
    type: str
    required: true
  provider:
    description: Its profile's name.
    type: str
  zone:
    description: One of its profile's zones. By default the default one.
    type: str
  private_ip:
    description: Its address within the site.
    type: str
  public_ip:
    description: Its address or DNS name from outside, if it has one.
    type: str
  configs:
    description:
      - Its hardware, as in SkyCluster, with C(name), C(vcpus), C(ram), C(price) and C(gpu) (C(enabled),
        C(manufacturer), C(model), C(count), C(unit), C(memory)).
      - With C(gpu.unit) set, such as V(TOPS), C(gpu.count) is the throughput of one device.
    type: dict
  state:
    description: With V(absent), remove the record. The machine and its cluster are not touched.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Record a gateway
  accelfleet.core.device_node:
    name: harbour-gate
    provider: harbour
    type: gateway
    private_ip: 192.0.2.1
    public_ip: 203.0.113.40
    username: ops
    private_key_secret: harbour-ssh

- name: Record a Jetson behind it
  accelfleet.core.device_node:
    name: harbour-orin
    provider: harbour
    type: worker
    private_ip: 192.0.2.11
    username: jetson
    configs:
      gpu: {manufacturer: NVIDIA, model: JetsonAGXOrin, count: 275, unit: TOPS}
"""

RETURN = r"""
device:
  description:
    - The device, or null once it is removed.
    - The fields are the options of M(accelfleet.core.device_node), with C(platform) and C(region). C(gpus) is the
      number of cards in C(configs), and C(gpu_throughput) its C(value) and C(unit).
    - A cloud node also has C(instance_id), C(instance_type), C(image), C(architecture), C(spot), C(launched), and the
      catalog's C(price) and C(currency) at its launch.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._base.names import node_name
from ..module_utils._input.option_specs import LOGIN, MEMBERSHIP, STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._providers.devices.edit import remove_device, save_device
from ..module_utils._providers.snapshot import Snapshot
from ..module_utils._providers.views import device_views
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "provider": {"type": "str"},
    "zone": {"type": "str"},
    "private_ip": {"type": "str"},
    "public_ip": {"type": "str"},
    "configs": {"type": "dict"},
    **MEMBERSHIP,
    **LOGIN,
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name = read_option(options, "name", node_name)
    if options["state"] == "absent":
        remove_device(store, name)
    else:
        save_device(store, name, options)
    return Outcome({"device": device_views(Snapshot(store)).get(name)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
