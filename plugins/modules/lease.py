#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lease
short_description: Take, renew or give back resources of a pool
version_added: 0.3.0
description:
  - It takes O(count) resources or none, and waits in a queue that is served in order. Acquiring again in one run, or
    with the same O(request), gives the same lease, with its time starting anew.
  - A lease that is not renewed within O(ttl) ends by itself, and its holder then gets C(lease_lost).
  - Check mode does not wait.
notes:
  - A request that needs several resources is not overtaken in the queue, even by one that does not wait. A dead
    waiter loses its place within 30 seconds. O(ttl) and O(wait) may be up to 30 days.
  - Once a run has asked for an owner's lease, even in vain, its renewals and releases mean only its own. Releasing
    twice is no fault. Releasing an expired lease fails with C(lease_lost), as long as it is among the pool's last
    500.
  - C(lease_unavailable) comes with the counts C(free), C(dirty), C(held) and C(waiting), and also means that the pool
    is too small or its record full. C(conflict) means that the request is for another count, or that the owner has
    several leases and none was named. C(not_owner) means that the request is another owner's.
  - If a cleaning job's lease expires, its resources are dirty again.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  type:
    description: The pool.
    type: str
    required: true
  owner:
    description:
      - Who holds the lease, such as a job's name.
      - Up to 200 ASCII characters, as for O(request). Hosts of one play that each need a lease put
        C(inventory_hostname) into it.
    type: str
    required: true
  request:
    description:
      - Names the lease. By default it is made of the owner and this run of ansible-playbook, so another run gets a
        lease of its own. Runs that mean to share a lease give the same one.
      - A run that did not ask for the lease itself can renew or release it without this, if the owner holds only one.
    type: str
  count:
    description:
      - How many resources to acquire.
      - Those that have been free longest are taken.
    type: int
    default: 1
  ttl:
    description: How long the lease lasts, in seconds or as V(90m). By default 30 minutes or, on renewal, as before.
    type: str
  wait:
    description: How long to wait for resources, in seconds or as V(2h).
    type: str
    default: "0"
  dirty:
    description:
      - With V(acquired), take dirty resources, as a janitor does.
      - With V(released), leave the resources dirty.
    type: bool
    default: false
  names:
    description: With V(released), give back only these.
    type: list
    elements: str
  lease_id:
    description: With V(renewed) or V(released), fail if the request has got another lease since this one.
    type: int
  state:
    description: What to do.
    type: str
    choices: [acquired, renewed, released]
    default: acquired
"""

EXAMPLES = r"""
- name: Wait up to ten minutes for a Jetson
  accelfleet.core.lease: {type: jetson, owner: nightly-42, wait: 10m, ttl: 1h}
  register: board

- name: Give it back, to be cleaned
  accelfleet.core.lease: {type: jetson, owner: nightly-42, state: released, dirty: true}
"""

RETURN = r"""
leases:
  description:
    - What the request holds now. Each has C(name), C(type), C(owner), C(request), C(lease_id), C(ttl) and C(expires),
      and in a pool of devices its C(device), as M(accelfleet.core.device_node_info) has it.
  returned: success
  type: list
  elements: dict
released:
  description: The names that went back.
  returned: when O(state=released)
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._leases.pools.actions import carry_out
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    **{name: {"type": "str", "required": True} for name in ("type", "owner")},
    **{name: {"type": "str"} for name in ("request", "ttl")},
    "count": {"type": "int", "default": 1},
    "wait": {"type": "str", "default": "0"},
    "dirty": {"type": "bool", "default": False},
    "names": {"type": "list", "elements": "str"},
    "lease_id": {"type": "int"},
    "state": {"type": "str", "choices": ["acquired", "renewed", "released"], "default": "acquired"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    return Outcome(*carry_out(store, options))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
