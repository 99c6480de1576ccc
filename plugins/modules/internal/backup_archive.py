from __future__ import annotations

DOCUMENTATION = r"""
module: backup_archive
short_description: Do the controller's part of a cluster's backup
version_added: 0.4.0
description:
  - A draft that does not pass is deleted, and every earlier backup then stays.
options:
  step:
    description:
      - V(prepare) checks the cluster, names the backup, and makes the draft's folder, the run's mask and a first key.
      - V(keep) verifies and seals the fetched draft, and deletes old backups.
    type: str
    choices: [prepare, keep]
    required: true
  cluster:
    description: The cluster's name.
    type: str
    required: true
  server:
    description: The server that takes the snapshot.
    type: str
  states:
    description: Each server's facts about K3s, or null.
    type: dict
  folder:
    description: Where the backups are. By default, the cluster's own folder.
    type: path
  label:
    description: The end of the backup's name.
    type: str
    default: ""
  draft:
    description: The fetched archive, which is masked.
    type: path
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
manifest:
  description: What the archive will say of itself.
  type: dict
  returned: from V(prepare)
draft:
  description: Where to fetch it to.
  type: str
  returned: from V(prepare)
archive:
  description: Where it will be kept.
  type: str
  returned: from V(prepare)
deleted:
  description: The old backups that went.
  type: list
  elements: str
  returned: from V(keep)
notes:
  description: What the user must know about the key, or about the backups that stay.
  type: list
  elements: str
  returned: success
"""

from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.backup import cluster
from ...module_utils._roles.backup.folder import KEY_OPTIONS

ARGUMENT_SPEC = {
    "step": {"type": "str", "choices": ["prepare", "keep"], "required": True},
    "cluster": {"type": "str", "required": True},
    "server": {"type": "str"},
    "states": {"type": "dict"},
    "folder": {"type": "path"},
    "label": {"type": "str", "default": ""},
    "draft": {"type": "path"},
    "keep": {"type": "int", "default": 0},
    "run_directory": {"type": "path", "required": True},
    **KEY_OPTIONS,
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if options["step"] == "prepare":
        prepared = cluster.prepare(options, check_mode)
        return Outcome(vars(prepared), changed=check_mode, warnings=prepared.notes)
    deleted, notes = ([], []) if check_mode else cluster.keep(options)
    return Outcome({"deleted": deleted, "notes": notes}, changed=True, warnings=notes)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
