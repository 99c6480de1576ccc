from __future__ import annotations

DOCUMENTATION = r"""
module: backup_finish
short_description: Verify a fetched backup, seal it, and delete old ones
version_added: 0.4.0
description:
  - A draft that does not pass is deleted, and every earlier backup then stays.
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  draft:
    description: The fetched archive, which is masked.
    type: path
    required: true
  keep:
    description: How many backups with its label stay. With 0, all do.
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
"""

RETURN = r"""
deleted:
  description: The old backups that went.
  type: list
  elements: str
  returned: success
notes:
  description: What the user must know about the backups that stay.
  type: list
  elements: str
  returned: success
"""

import shutil
from pathlib import Path
from typing import Any

from ...module_utils._base import masking
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.backup import folder as backup_folder

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "draft": {"type": "path", "required": True},
    "keep": {"type": "int", "default": 0},
    "run_directory": {"type": "path", "required": True},
    **backup_folder.KEY_OPTIONS,
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if check_mode:
        return Outcome({"deleted": [], "notes": []}, changed=True)
    draft = Path(options["draft"])
    folder = draft.parent.parent
    path = folder / draft.name
    try:
        seal = backup_folder.seal_for(folder, options, dry=False)
        backup_folder.keep(draft, masking.key_of_run(Path(options["run_directory"])), path, seal)
    finally:
        shutil.rmtree(backup_folder.draft_folder(folder, options["cluster"]), ignore_errors=True)
    deleted = backup_folder.thin_out(path, backup_folder.listing(folder, options["cluster"]), options["keep"], seal)
    notes = backup_folder.notes_on_plain(folder, options["cluster"])
    return Outcome({"deleted": [str(path) for path in deleted], "notes": notes}, changed=True, warnings=notes)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
