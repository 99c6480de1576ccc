#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_node_info
short_description: List the stored devices
version_added: 0.2.0
description:
  - Lists devices and cloud nodes as they are recorded. No cloud is contacted without O(ask_clouds).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  name:
    description: Only this device. The list is empty if there is none.
    type: str
  provider:
    description: Only the devices of this profile.
    type: str
  cluster:
    description: Only the devices of this cluster.
    type: str
  zone:
    description: Only the devices in this zone.
    type: str
  type:
    description: Only those of type V(gateway), or of type V(worker).
    type: str
  ask_clouds:
    description: Also ask the cloud of O(provider), or of every profile, for states and unclaimed machines.
    type: bool
    default: false
    version_added: 0.5.0
"""

EXAMPLES = r"""
- name: List the workers of a site
  accelfleet.core.device_node_info:
    provider: harbour
    type: worker
  register: listed
"""

RETURN = r"""
devices:
  description:
    - The devices, by name.
    - The fields are the options of M(accelfleet.core.device_node), with C(platform) and C(region). C(gpus) is the
      number of cards in C(configs), and C(gpu_throughput) its C(value) and C(unit).
    - A cloud node also has C(instance_id), C(instance_type), C(image), C(architecture), C(spot), C(launched), and the
      catalog's C(price) and C(currency) at its launch.
  returned: success
  type: list
  elements: dict
machines:
  description:
    - The machines that M(accelfleet.core.cloud_node) has made and not ended, of O(name), O(provider), O(cluster) and
      O(zone).
    - Each has C(name), C(provider), C(cluster), C(id), C(instance_type), C(zone), C(spot), C(launched), C(currency),
      and C(hourly_cost) while it runs at full load, which is null if the catalog has no price.
    - With O(ask_clouds), C(state) is V(pending), V(running), V(stopped), V(failed), V(ending) or V(gone). It is null
      if the cloud was not asked, or does not list the machine.
  returned: success
  type: list
  elements: dict
  version_added: 0.5.0
unclaimed:
  description:
    - The machines that have this store's tag and no record, with the fields of RV(machines). Nothing ends them.
    - Null without O(ask_clouds). A cloud that does not answer gives a warning.
  returned: success
  type: list
  elements: dict
  version_added: 0.5.0
unfinished:
  description:
    - The names of cloud nodes whose machine may exist, but which a run has not got as far as recording.
      Run M(accelfleet.core.cloud_node) for each, to finish or remove it.
  returned: success
  type: list
  elements: str
"""

from dataclasses import asdict
from typing import Any

from ..module_utils._base.names import plain_name
from ..module_utils._clusters.running_machines import RunningMachine, in_the_clouds, in_words, recorded
from ..module_utils._input.options import matches, read_option
from ..module_utils._module import Outcome
from ..module_utils._providers.records import MACHINE
from ..module_utils._providers.snapshot import Snapshot
from ..module_utils._providers.views import device_views
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    **{name: {"type": "str"} for name in ("name", "provider", "cluster", "zone", "type")},
    "ask_clouds": {"type": "bool", "default": False},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    snapshot = Snapshot(store)
    provider = read_option(options, "provider", plain_name) if options["ask_clouds"] and "provider" in options else None
    states, strays = in_the_clouds(store, provider) if options["ask_clouds"] else ({}, None)

    def with_state(machine: RunningMachine) -> dict[str, Any]:
        return asdict(machine) | {"state": states.get(machine.id or "")}

    return Outcome(
        {
            "devices": [view for view in device_views(snapshot).values() if matches(options, view)],
            "machines": [view for view in map(with_state, recorded(store)) if matches(options, view)],
            "unclaimed": strays and list(map(with_state, strays)),
            "unfinished": sorted(snapshot.records(MACHINE).keys() - snapshot.devices.keys()),
        },
        warnings=[f"No record claims {in_words(strays)}. End them in the cloud if nobody needs them."]
        if strays
        else [],
    )


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
