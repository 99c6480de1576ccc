#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_secret
short_description: Keep a secret in the store
version_added: 0.2.0
description:
  - A secret has a name and a few keys, each with a text, such as an SSH key or a cloud's credentials.
  - It is sealed with the master key that M(accelfleet.core.fleet_store) makes. No module returns its values.
notes:
  - Values are encrypted with AES-256-GCM and bound to their record. The names of secrets and keys are not encrypted,
    and are case-sensitive.
  - From ansible-core 2.22, Ansible masks each value wherever it occurs in later output, so a very short one can
    garble a message.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  name:
    description: The secret's name.
    type: str
    required: true
  data:
    description:
      - Keys and their values. They are merged with the stored ones, and a null value removes its key.
      - A list or mapping is stored as JSON.
      - A value that is still encrypted, as by Ansible Vault, SOPS, age or PGP, is refused. Ansible decrypts its own
        C(!vault) variables before the module sees them.
    type: dict
  force:
    description: Remove the secret even if a profile or a device uses it.
    type: bool
    default: false
  state:
    description: Whether the secret exists.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Store the SSH key of a site
  accelfleet.core.fleet_secret:
    name: harbour-ssh
    data:
      privateKey: "{{ lookup('ansible.builtin.file', '~/.ssh/harbour') }}"
"""

RETURN = r"""
key_names:
  description: The names of the secret's keys.
  returned: success
  type: list
  elements: str
"""

from functools import partial
from typing import Any

from ..module_utils._base.names import secret_name
from ..module_utils._input.option_specs import STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome, run_module
from ..module_utils._providers.secrets import given_values
from ..module_utils._providers.stored_secrets import merge_secret, remove_secret
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "data": {"type": "dict", "no_log": True},
    "force": {"type": "bool", "default": False},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name, keys = read_option(options, "name", secret_name), []
    if options["state"] == "absent":
        remove_secret(store, name, force=options["force"])
    else:
        keys = merge_secret(store, name, given_values(options.get("data", {})))
    return Outcome({"key_names": keys})


def main() -> None:
    run_module(ARGUMENT_SPEC, partial(with_store, act), never_shown="data")


if __name__ == "__main__":
    main()
