"""A cluster's backup on the controller, before and after a server packs it. Takes the options of backup_archive."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..._base import masking
from ..._base.awx import refuse_if_it_would_vanish
from ..._base.errors import Refused
from . import folder
from .model import Manifest

# By its label, the variable that turns off a backup which another playbook takes.
_SWITCHES = {"before-upgrade": "upgrade_snapshot", "before-adoption": "k3s_backup", "before-etcd": "k3s_backup"}


@dataclass(frozen=True)
class Prepared:
    manifest: Manifest
    draft: str
    archive: str
    notes: Sequence[str]


def prepare(options: Mapping[str, Any], dry: bool) -> Prepared:
    cluster, now = options["cluster"], datetime.now(UTC)
    place = folder.folder_of(options["folder"], cluster)
    switch = _SWITCHES.get(options["label"])
    without = f", or {switch} to false" if switch else ""
    refuse_if_it_would_vanish("The backup folder", place, f"Set backup_dir to a mount that lasts{without}.")
    name = folder.archive_name(cluster, now, folder.read_label(options["label"]))
    try:
        manifest = folder.manifest_for(cluster, options["server"], options["states"], now)
    except Refused as error:
        raise Refused(f"{error} To go on without a backup, set {switch} to false.") if switch else error from None
    seal = folder.seal_for(place, options, dry)
    if not dry:
        folder.open_draft(place, cluster)
        masking.key_of_run(Path(options["run_directory"]))
    return Prepared(manifest, str(folder.draft_folder(place, cluster) / name), str(place / name), seal.notes)


def keep(options: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """Returns the old backups that went, and what the user must know about those that stay."""
    cluster, draft = options["cluster"], Path(options["draft"])
    place = draft.parent.parent
    path = place / draft.name
    try:
        seal = folder.seal_for(place, options, dry=False)
        folder.keep(draft, masking.key_of_run(Path(options["run_directory"])), path, seal)
    finally:
        shutil.rmtree(folder.draft_folder(place, cluster), ignore_errors=True)
    deleted = folder.thin_out(path, folder.listing(place, cluster), options["keep"], seal)
    return [*map(str, deleted)], folder.notes_on_plain(place, cluster, seal)
