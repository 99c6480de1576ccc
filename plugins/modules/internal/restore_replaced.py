from __future__ import annotations

DOCUMENTATION = r"""
module: restore_replaced
short_description: Seal the data that a restore has replaced on a server
version_added: 0.5.0
description:
  - The archive is no backup, so C(restore) never picks it and C(backup_keep) never deletes it.
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  server:
    description: The server that the data is from.
    type: str
    required: true
  draft:
    description: The fetched archive, which is masked.
    type: path
    required: true
  folder:
    description: Where the backups are. By default, the cluster's own folder.
    type: path
  restored:
    description: The backup that was restored. Its folder serves where O(folder) would end with an AWX job.
    type: path
    required: true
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
  description: Where it is kept.
  type: str
  returned: success
"""

import gzip
import re
import zlib
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ...module_utils._base import masking
from ...module_utils._base.awx import refuse_if_it_would_vanish, would_vanish
from ...module_utils._base.errors import Refused
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.backup import folder as backup_folder

ARGUMENT_SPEC = {
    "cluster": {"type": "str", "required": True},
    "server": {"type": "str", "required": True},
    "draft": {"type": "path", "required": True},
    "folder": {"type": "path"},
    "restored": {"type": "path", "required": True},
    "run_directory": {"type": "path", "required": True},
    **backup_folder.KEY_OPTIONS,
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    folder = backup_folder.folder_of(options["folder"], options["cluster"])
    if would_vanish(folder):
        folder = Path(options["restored"]).parent
    refuse_if_it_would_vanish("The backup folder", folder, "Set backup_dir to a mount that lasts.")
    seal = backup_folder.seal_for(folder, options, check_mode)
    server = re.sub(r"[^\w.-]", "-", options["server"])
    now = datetime.now(timezone.utc)
    path = folder / backup_folder.archive_name(options["cluster"], now, "", f"replaced-on-{server}.tar.gz")
    if not check_mode:
        draft, mask = Path(options["draft"]), masking.key_of_run(Path(options["run_directory"]))
        _check(draft, mask)
        with masking.reading(draft, mask) as plain:
            backup_folder.put(plain, path, seal)
        draft.unlink()
    return Outcome({"archive": str(path)}, changed=True, warnings=seal.notes)


def _check(draft: Path, mask: str) -> None:
    """The server's own copy goes next."""
    try:
        with masking.reading(draft, mask) as plain, gzip.GzipFile(fileobj=plain, mode="rb") as unzipped:
            while unzipped.read(1 << 16):
                pass
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise Refused("The replaced data did not arrive whole.") from None


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
