#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ssh_key_files
short_description: Write the SSH keys that the devices inventory refers to
version_added: 0.1.0
author: The accelfleet.core maintainers
description:
  - The P(accelfleet.core.devices#inventory) inventory holds only references to keys in Secrets or the store.
    This module writes those keys to files of mode 0600, and returns the SSH settings that use them.
  - Run it on the controller, and remove O(dest) when the playbook ends.
  - The files are scratch, so it writes them in check mode too and never reports a change.
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: It writes the files, since a dry run has to log in as well.
  diff_mode:
    description: Reports what it changed.
    support: none
options:
  routes:
    description: The variable C(accelfleet_ssh) of each host that has one, by the host's name.
    type: dict
    required: true
  dest:
    description: An existing folder that no other user can open.
    type: path
    required: true
  master_key:
    description: The master key, for SSH keys that are in the store. By default E(ACCELFLEET_MASTER_KEY).
    type: str
  master_key_file:
    description:
      - The file that holds it, unless the inventory names one.
      - By default E(ACCELFLEET_MASTER_KEY_FILE), else C(~/.config/accelfleet/master.key).
    type: path
requirements:
  - cryptography
  - PyYAML
"""

EXAMPLES = r"""
- name: Write the keys of one host
  accelfleet.core.ssh_key_files:
    routes: "{{ {inventory_hostname: accelfleet_ssh} }}"
    dest: "{{ scratch.path }}"
  delegate_to: localhost
  register: written
"""

RETURN = r"""
connections:
  description:
    - For each host, C(private_key_file) for C(ansible_ssh_private_key_file) and C(common_args) for
      C(ansible_ssh_common_args).
    - C(private_key_file) is null where ssh chooses the key. A C(%) in it is doubled, as ssh's IdentityFile needs.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._module import Outcome, run_module
from ..module_utils._providers.ssh.key_files import write_key_files
from ..module_utils._store_module import KEY_OPTIONS

ARGUMENT_SPEC = {
    "routes": {"type": "dict", "required": True},
    "dest": {"type": "path", "required": True},
    **KEY_OPTIONS,
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    return Outcome({"connections": write_key_files(**options)})


def main() -> None:
    run_module(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
