#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_store
short_description: Set up the store and its master key, or rotate the key
version_added: 0.2.0
description:
  - Makes the store and the master key where they are missing. Only secrets need the key, and nothing else makes one.
  - It never makes a key for a store that holds secrets, and it fails if the key at hand does not open the store.
  - A rotation takes effect in one write. If it is killed, either the old key or the new one opens everything, and the
    same task finishes the work.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  rotate_to:
    description:
      - The file of the new master key. It is made if it does not exist.
      - Afterwards only that key opens the store, so point O(master_key_file) at it or move it into place.
    type: path
  rotate_to_key:
    description: The new master key itself, for one that is kept in a vault. Instead of O(rotate_to).
    type: str
"""

EXAMPLES = r"""
- name: Set up the store
  accelfleet.core.fleet_store:

- name: Change the master key
  accelfleet.core.fleet_store:
    rotate_to: ~/.config/accelfleet/next.key
"""

RETURN = r"""
store:
  description:
    - Its C(location), C(id), C(format), C(master_key_file) (null for a key given as text) and C(key_generation),
      and under C(records) how many it holds of each kind.
  returned: success
  type: dict
"""

from pathlib import Path
from typing import Any

from ..module_utils._base.errors import InvalidInput
from ..module_utils._module import Outcome
from ..module_utils._store.master_key import KeySource
from ..module_utils._store.store import Store
from ..module_utils._store.upkeep import description, set_up
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "rotate_to": {"type": "path"},
    "rotate_to_key": {"type": "str", "no_log": True},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    file, text = options.get("rotate_to"), options.get("rotate_to_key")
    if file and text:
        raise InvalidInput("Give rotate_to or rotate_to_key, not both.")
    new_key = KeySource(Path(file).absolute() if file else None, text, "rotate_to_key") if file or text else None
    changed = set_up(store, new_key)
    return Outcome({"store": description(store, new_key or store.key)}, changed)


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
