#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_hosts_info
short_description: Describe stored devices as the devices inventory would
version_added: 0.4.0
description:
  - AWX hands a job a copy of the inventory, which cannot be read again. This gives the hosts that it lacks.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
options:
  names:
    description: The devices. Those that the store lacks are left out.
    type: list
    elements: str
    required: true
"""

RETURN = r"""
hosts:
  description: Each one's C(name), C(groups) and C(variables), which is a list of C(key) and C(value).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ...module_utils._module import Outcome
from ...module_utils._providers.devices.new_hosts import hosts_of
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {"names": {"type": "list", "elements": "str", "required": True}, **HOST_STORE_OPTIONS, **STORE_OPTIONS}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    location, key_file = options.get("host_store") or store.backend.location, options.get("host_master_key_file", "")
    hosts = hosts_of(store, options["names"], location, key_file)
    passed_on = {"accelfleet_store": options.get("host_store"), "accelfleet_master_key_file": key_file}
    for host in hosts:
        variables = host["variables"] | {name: value for name, value in passed_on.items() if value}
        host["variables"] = [{"key": name, "value": value} for name, value in variables.items()]
    return Outcome({"hosts": hosts})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
