from __future__ import annotations

DOCUMENTATION = r"""
module: backup_store
short_description: Save a sealed copy of the store, and delete old ones
version_added: 0.5.0
description:
  - Where there is no store, it does nothing. A damaged store fails, and every earlier copy then stays.
options:
  folder:
    description: Where the copies are. By default, a folder beside the clusters' own.
    type: path
  label:
    description: The end of the copy's name.
    type: str
    default: ""
  keep:
    description: How many of this store's copies with its label stay. With 0, all do.
    type: int
    default: 0
  run_directory:
    description: The run's private folder.
    type: path
    required: true
  key_file:
    description: The file with the backup key.
    type: path
  recipients:
    description: Further public keys to seal to.
    type: raw
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
"""

RETURN = r"""
saved:
  description: The store's C(location), the copy's C(path) (null where there is no store), and C(notes) about the key.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.backup.folder import KEY_OPTIONS
from ...module_utils._roles.backup.store import save
from ...module_utils._store.opening import open_store, place_of
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, store_choice

ARGUMENT_SPEC = {
    "folder": {"type": "path"},
    "label": {"type": "str", "default": ""},
    "keep": {"type": "int", "default": 0},
    "run_directory": {"type": "path", "required": True},
    **KEY_OPTIONS,
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    choice = store_choice(options)
    place = place_of(choice[0], options["store_kubeconfig"], options["store_context"])
    saved: dict[str, Any] = {"location": str(place), "path": None, "notes": []}
    # An AWX job may not even open a file that would end with it.
    if not isinstance(place, Path) or place.exists():
        with open_store(*choice) as store:
            if store.exists:
                path, notes = save(store, options, check_mode)
                saved |= {"path": str(path), "notes": notes}
    return Outcome({"saved": saved}, changed=bool(saved["path"]))


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
