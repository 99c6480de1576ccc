"""The archives that a restore reads and writes on the controller. Takes the options of the module restore_archive."""

from __future__ import annotations

import base64
import gzip
import json
import re
import shutil
import zlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..._base import masking
from ..._base.awx import refuse_if_it_would_vanish, would_vanish
from ..._base.errors import Conflict, Refused
from ..._base.files import write_text
from ..backup import archive, folder, keys, sealing
from ..backup.model import Manifest


def open_backup(options: Mapping[str, Any], dry: bool) -> tuple[Path, Manifest]:
    """Leaves three files in the run's folder: what servers need of it, what agents do, and a masked copy."""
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
    if not dry:
        mask = masking.key_of_run(run)
        with sealing.opened(path, identities) as plain, masking.writing(run / "restore-archive", mask) as masked:
            shutil.copyfileobj(plain, masked)
    return path, manifest


def keep_replaced(options: Mapping[str, Any], dry: bool) -> tuple[Path, Sequence[str]]:
    """Returns the sealed archive, and what the user must know about the key."""
    place = folder.folder_of(options["folder"], options["cluster"])
    if would_vanish(place):
        place = Path(options["restored"]).parent
    refuse_if_it_would_vanish("The backup folder", place, "Set backup_dir to a mount that lasts.")
    seal = folder.seal_for(place, options, dry)
    server = re.sub(r"[^\w.-]", "-", options["server"])
    now = datetime.now(UTC)
    path = place / folder.archive_name(options["cluster"], now, "", f"replaced-on-{server}.tar.gz")
    if not dry:
        draft, mask = Path(options["draft"]), masking.key_of_run(Path(options["run_directory"]))
        _check(draft, mask)
        with masking.reading(draft, mask) as plain:
            folder.put(plain, path, seal)
        draft.unlink()
    return path, seal.notes


def _check(draft: Path, mask: str) -> None:
    """The server's own copy goes next."""
    try:
        with masking.reading(draft, mask) as plain, gzip.GzipFile(fileobj=plain, mode="rb") as unzipped:
            while unzipped.read(1 << 16):
                pass
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise Refused("The replaced data did not arrive whole.") from None
