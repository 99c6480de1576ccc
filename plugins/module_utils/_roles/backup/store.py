"""A copy of the store among the clusters' backups, sealed and counted as they are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..._base.awx import refuse_if_it_would_vanish
from ..._store.backends.sqlite import Sqlite
from ..._store.copying import copy_store
from ..._store.store import Store
from . import folder


def save(store: Store, options: Mapping[str, Any], dry: bool) -> tuple[Path, Sequence[str]]:
    """Takes the options of the module backup_store. Returns the copy, and what the user must know about the key."""
    place, owner = folder.folder_of(options["folder"], "store"), f"store-{store.head().body['id'][:8]}"
    refuse_if_it_would_vanish("The backup folder", place, "Set backup_dir to a mount that lasts.")
    label = folder.read_label(options["label"])
    path = place / folder.archive_name(owner, datetime.now(UTC), label, "db")
    with TemporaryDirectory(dir=options["run_directory"]) as work:
        copy = Path(work, "fleet.db")
        with closing(Sqlite(copy)) as target:
            copy_store(store.backend, target, list, move=False, overwrite=False, dry=dry)
        seal = folder.seal_for(place, options, dry)
        if not dry:
            with copy.open("rb") as plain:
                folder.put(plain, path, seal)
            folder.thin_out(path, folder.listing(place, owner, "db"), options["keep"], seal)
    return path, seal.notes
