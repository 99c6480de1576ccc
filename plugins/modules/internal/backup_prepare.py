from __future__ import annotations

DOCUMENTATION = r"""
module: backup_prepare
short_description: Check that a cluster can be backed up, and make room on the controller
version_added: 0.4.0
description:
  - Names the backup, and makes a private folder for its draft, the run's mask, and the key if there is none.
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  server:
    description: The server that takes the snapshot.
    type: str
    required: true
  states:
    description: Each server's facts about K3s, or null.
    type: dict
    required: true
  folder:
    description: Where the backups are. By default, the cluster's own folder.
    type: path
  label:
    description: The end of the backup's name.
    type: str
    default: ""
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
  returned: success
draft:
  description: Where to fetch it to.
  type: str
  returned: success
archive:
  description: Where it will be kept.
  type: str
  returned: success
notes:
  description: What the user must know about the key.
  type: list
  elements: str
  returned: success
"""

from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ...module_utils._base import masking
from ...module_utils._base.awx import refuse_if_it_would_vanish
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.backup import folder as backup_folder

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "server": {"type": "str", "required": True},
    "states": {"type": "dict", "required": True},
    "folder": {"type": "path"},
    "label": {"type": "str", "default": ""},
    "run_directory": {"type": "path", "required": True},
    **backup_folder.KEY_OPTIONS,
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    cluster, now = options["cluster"], datetime.now(timezone.utc)
    folder = backup_folder.folder_of(options["folder"], cluster)
    without = ", or upgrade_snapshot to false" * (options["label"] == "before-upgrade")
    refuse_if_it_would_vanish("The backup folder", folder, f"Set backup_dir to a mount that lasts{without}.")
    name = backup_folder.archive_name(cluster, now, backup_folder.read_label(options["label"]))
    manifest = backup_folder.manifest_for(cluster, options["server"], options["states"], now)
    seal = backup_folder.seal_for(folder, options, check_mode)
    if not check_mode:
        backup_folder.open_draft(folder, cluster)
        masking.key_of_run(Path(options["run_directory"]))
    draft = backup_folder.draft_folder(folder, cluster) / name
    values = {"manifest": manifest, "draft": str(draft), "archive": str(folder / name), "notes": seal.notes}
    return Outcome(values, changed=check_mode, warnings=seal.notes)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
