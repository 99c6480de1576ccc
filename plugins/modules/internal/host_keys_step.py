#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_keys_step
short_description: Check a job's SSH host keys against the store
version_added: 0.4.0
description:
  - V(begin) writes the stored keys to a known_hosts file, in check mode too, and returns ssh arguments that use it.
  - V(record) stores the keys that ssh has added to it. V(forget) removes keys from the store.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
options:
  step:
    description: What to do.
    type: str
    choices: [begin, record, forget]
    required: true
  path:
    description: The known_hosts file, in the run's private folder.
    type: path
    required: true
  logins:
    description: For V(begin). By host, its ssh command and its common arguments.
    type: dict
    default: {}
  names:
    description: The keys to record, or to forget. V(begin) forgets these first, and also takes hosts' names.
    type: list
    elements: str
    default: []
"""

RETURN = r"""
common_args:
  description: By host, the value for C(ansible_ssh_common_args).
  returned: for V(begin)
  type: dict
names:
  description: By host, the name of its key, or null if the inventory has the key.
  returned: for V(begin)
  type: dict
unknown:
  description: The names that have no key yet.
  returned: for V(begin)
  type: list
  elements: str
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome
from ...module_utils._providers.ssh import host_keys, known_hosts
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "step": {"type": "str", "choices": ["begin", "record", "forget"], "required": True},
    "path": {"type": "path", "required": True},
    "logins": {"type": "dict", "default": {}},
    "names": {"type": "list", "elements": "str", "default": []},
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    path, names = Path(options["path"]), options["names"]
    if options["step"] == "begin":
        return Outcome(known_hosts.begin(store, path, options["logins"], names))
    if options["step"] == "record":
        known_hosts.record(store, path, names)
    else:
        host_keys.forget(store, names)
    return Outcome()


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
