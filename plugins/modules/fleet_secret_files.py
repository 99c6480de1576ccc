#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_secret_files
short_description: Write a stored secret to private files
version_added: 0.2.0
description:
  - Writes each key of the secret to a file of its name, with mode 0600. Remove O(dest) when you are done with them.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  name:
    description: The secret's name.
    type: str
    required: true
  dest:
    description: A folder that no other user can open. It is made if it does not exist.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Write the SSH key of a site
  accelfleet.core.fleet_secret_files:
    name: harbour-ssh
    dest: ~/.cache/harbour-keys
"""

RETURN = r"""
paths:
  description: Each key's file, by the key's name.
  returned: success
  type: dict
"""

from pathlib import Path
from typing import Any

from ..module_utils._base.names import secret_name
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._providers.stored_secrets import write_secret_files
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "dest": {"type": "path", "required": True},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name = read_option(options, "name", secret_name)
    paths, changed = write_secret_files(store, name, Path(options["dest"]).absolute())
    return Outcome({"paths": paths}, changed)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
