#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_key
short_description: Set or forget an SSH host key that AWX's jobs check
version_added: 0.4.0
description:
  - Under AWX, a host's key is stored at first contact, and no other is accepted afterwards.
    This module stores one beforehand, replaces it, or forgets it.
  - Runs outside AWX use ssh's own files. A device's own C(host_key) wins everywhere.
notes:
  - The checks cover gateways, devices, the tunnel to the API and a registered cluster's C(ssh_jump). A job in check
    mode, or with the hub's reader role, stores no key. C(remove_nodes), or removing a device from the store, forgets
    its key.
  - In an inventory of your own, keys are filed by address, or by C(HostKeyAlias). A C(ProxyJump), or a
    C(ProxyCommand) that runs ssh, is checked if it is in C(ansible_ssh_common_args). A C(StrictHostKeyChecking) in
    C(ansible_ssh_args) wins over ours.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  name:
    description:
      - The name that ssh files the key under, as a refused job says it.
      - C(DEVICE.SITE.accelfleet) for a device. Else the address, as C([ADDRESS]:PORT) if the port is not 22.
    type: str
    required: true
  key:
    description: The public key, as a line of a C(.pub) file. Without it, the stored key is only returned.
    type: str
  state:
    description: With V(absent), the next job accepts the key that it meets.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Let the jobs learn the key of a re-imaged jump host
  accelfleet.core.host_key:
    name: bastion.example.com
    state: absent

# A play of your own gets the checks from the role site. Put this first, in its pre_tasks.
- name: Check host keys against the hub
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: prepare}

# Put this last, in its post_tasks.
- name: Store new host keys
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: disconnect}
"""

RETURN = r"""
key:
  description: The key that is now stored, or null.
  returned: success
  type: str
"""

from typing import Any

from ..module_utils._input.option_specs import STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._providers.ssh import host_keys, values
from ..module_utils._providers.ssh.awx_logins import key_name
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "key": {"type": "str", "no_log": False},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name = read_option(options, "name", key_name)
    if options["state"] == "absent":
        host_keys.forget(store, [name])
    elif "key" in options:
        host_keys.set_key(store, name, read_option(options, "key", values.host_key))
    return Outcome({"key": host_keys.stored_keys(store, [name]).get(name)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
