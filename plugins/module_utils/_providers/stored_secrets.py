"""Named secrets: a few keys, each with a text."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from .._base.errors import NotFound, Refused
from .._base.files import replacing
from .._store.store import Store
from .._store.wrapper import retrying
from .changes import Changes, commit
from .records import SECRET
from .snapshot import Snapshot


def stored_secret(store: Store, name: str, user: str = "") -> dict[str, str]:
    record = store.get(SECRET, name)
    if not record:
        wanted = f", which {user} needs" if user else ""
        raise NotFound(f"The store {store.backend.location} has no secret {name}{wanted}. Add it with fleet_secret.")
    return store.secrets(record)


def merge_secret(store: Store, name: str, data: Mapping[str, str | None]) -> list[str]:
    """None removes a key. Returns the keys that the secret then has."""

    def plan(snapshot: Snapshot) -> Changes:
        record = snapshot.record(SECRET, name)
        merged = {**(store.secrets(record) if record else {}), **data}
        return Changes(secrets={name: {key: value for key, value in merged.items() if value is not None}})

    return sorted(commit(store, plan).secrets[name] or ())


def remove_secret(store: Store, name: str, *, force: bool) -> None:
    def regardless() -> None:
        if record := store.get(SECRET, name):
            store.remove(SECRET, record)

    if force:
        retrying(regardless)
    else:
        commit(store, lambda _: Changes(secrets={name: None}))


def write_secret_files(store: Store, name: str, folder: Path) -> tuple[dict[str, str], bool]:
    """Each key's path, and whether any file had to be written."""
    if folder.exists() and folder.stat().st_mode & 0o077:
        raise Refused(f"dest {folder} is open to other users. Give it mode 0700, or name a folder that does not exist.")
    # Ansible's file lookup drops the last line break, without which ssh refuses a key.
    texts = {key: text + "\n" * text.endswith("KEY-----") for key, text in stored_secret(store, name).items()}
    contents = {key: text.encode(errors="surrogateescape") for key, text in texts.items()}
    outdated = [key for key, data in contents.items() if not _holds(folder / key, data)]
    for key in () if store.check_mode else outdated:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(folder / key, 0o600) as stream:
            stream.write(contents[key])
    return {key: str(folder / key) for key in contents}, bool(outdated)


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_mode & 0o777 == 0o600 and path.read_bytes() == data
