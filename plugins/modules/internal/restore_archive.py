from __future__ import annotations

DOCUMENTATION = r"""
module: restore_archive
short_description: Open the backup to restore, or seal the data that it has replaced
version_added: 0.5.0
description:
  - Replaced data is no backup, so C(restore) never picks it and C(backup_keep) never deletes it.
options:
  step:
    description:
      - V(open) finds and verifies the backup, and leaves what the nodes need of it in the run's private folder.
      - V(keep_replaced) seals O(draft).
    type: str
    choices: [open, keep_replaced]
    required: true
  cluster:
    description: The cluster's name.
    type: str
    required: true
  src:
    description: An archive, or a folder whose newest counts. By default, the cluster's own folder.
    type: path
  server:
    description: The server that the data is from.
    type: str
  draft:
    description: The fetched archive, which is masked.
    type: path
  folder:
    description: Where the backups are. By default, the cluster's own folder.
    type: path
  restored:
    description: The backup that was restored. Its folder serves where O(folder) would end with an AWX job.
    type: path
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
archive:
  description: The archive's path.
  type: str
  returned: success
manifest:
  description: What the backup says of itself.
  type: dict
  returned: from V(open)
"""

from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.backup.folder import KEY_OPTIONS
from ...module_utils._roles.restore import archives

ARGUMENT_SPEC = {
    "step": {"type": "str", "choices": ["open", "keep_replaced"], "required": True},
    "cluster": {"type": "str", "required": True},
    "src": {"type": "path"},
    "server": {"type": "str"},
    "draft": {"type": "path"},
    "folder": {"type": "path"},
    "restored": {"type": "path"},
    "run_directory": {"type": "path", "required": True},
    **KEY_OPTIONS,
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if options["step"] == "open":
        path, manifest = archives.open_backup(options, check_mode)
        return Outcome({"archive": str(path), "manifest": manifest})
    path, notes = archives.keep_replaced(options, check_mode)
    return Outcome({"archive": str(path)}, changed=True, warnings=notes)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
