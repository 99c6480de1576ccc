from __future__ import annotations

DOCUMENTATION = r"""
module: restore_source
short_description: Find and verify the backup to restore
version_added: 0.4.0
description:
  - Leaves what servers and agents need of it, besides the snapshot, as two files in the run's private folder,
    and a masked copy of the archive as a third.
options:
  cluster:
    description: The cluster that it must be of.
    type: str
    required: true
  src:
    description: An archive, or a folder whose newest counts. By default, the cluster's own folder.
    type: path
  run_directory:
    description: The run's private folder.
    type: path
    required: true
  key_file:
    description: The file with the key that opens it.
    type: path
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
  description: What it says of itself.
  type: dict
  returned: success
identity:
  description: What tells it from every other backup.
  type: str
  returned: success
"""

import base64
import json
import shutil
from pathlib import Path
from typing import Any

from ...module_utils._base import masking
from ...module_utils._base.errors import Conflict
from ...module_utils._base.files import write_text
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.backup import archive, folder, keys, sealing
from ...module_utils._roles.restore import plan

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "src": {"type": "path"},
    "run_directory": {"type": "path", "required": True},
    "key_file": {"type": "path", "no_log": False},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    cluster, run = options["cluster"], Path(options["run_directory"])
    path = folder.find(folder.folder_of(options["src"], cluster), cluster)
    identities = keys.for_opening(path, options.get("key_file"))
    with sealing.opened(path, identities) as plain:
        backup = archive.read(plain, path)
    manifest = backup.manifest
    if manifest["cluster"] != cluster:
        raise Conflict(f"{path} is a backup of {manifest['cluster']}, not of {cluster}. Correct restore_from.")
    own = {name: [base64.b64encode(data).decode(), mode] for name, (data, mode) in backup.own_files.items()}
    kits = {
        "server": {
            "node": manifest["node"],
            "datastore": manifest["datastore"],
            "files": backup.files,
            "own_files": own,
        },
        "agent": {"token": backup.files["agent-token"]},
    }
    for role, kit in kits.items():
        # In base64, which Ansible will not take for a dictionary or a template.
        text = base64.b64encode(json.dumps(kit).encode()).decode()
        write_text(run / f"restore-{role}", text, 0o600)
    if not check_mode:
        mask = masking.key_of_run(run)
        with sealing.opened(path, identities) as plain, masking.writing(run / "restore-archive", mask) as masked:
            shutil.copyfileobj(plain, masked)
    return Outcome({"archive": str(path), "manifest": manifest, "identity": plan.identity(manifest)})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
