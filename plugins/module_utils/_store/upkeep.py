"""Setting a store up, and changing its master key."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from .._base.errors import FleetError, SealerUnconfigured
from .audit import all_records, copy_out, date_batches, merge_batches
from .backends.contract import Content, Stale, Stored
from .faults import Fault, StoreUnreachable
from .image import Image
from .master_key import KeySource, new_key
from .parts import collect_abandoned
from .sealing import Keyring, unlocked
from .store import HEAD, Store
from .wrapper import FORMAT, fetch, retrying


def examined(store: Store) -> Image:
    """Every record, each checked."""
    image = Image(store.backend)
    image.refuse_if_damaged()
    return image


def set_up(store: Store, rotate_to: KeySource | None = None, image: Image | None = None) -> bool:
    """Make the store and its key where they are missing, and rotate if asked. True if anything but records changed."""
    image = image or examined(store)
    if store.is_read_only and not rotate_to:
        if "keyring" in image.body and store.key.read():
            store.keyring()
        return False
    store.refuse_if_read_only()
    was_rotated = bool(rotate_to and _open_with(store, rotate_to))
    try:
        with store.bulk():
            made = retrying(partial(_ensure_key, store, rotate_to))
            keyring = _open_with(store, rotate_to or store.key) or store.keyring()
            # A rotation looks again, for what was sealed while it began.
            sealed = _sealed(all_records(store.backend) if rotate_to else image.live.values())
            outdated = [stored for stored in sealed if stored.content["sealed"]["key"] < len(keyring.keys)]
            for stored in outdated:
                retrying(partial(_reseal, store, keyring, stored))
            store.head()
    except FleetError as error:
        if rotate_to and (was_rotated or store.has_written):
            raise StoreUnreachable(
                f"{error} Only the key in {rotate_to} opens the store now.", outcome="unknown"
            ) from None
        if rotate_to and isinstance(error, Fault):
            either = "Keep both keys until then: one of them opens the store."
            which = either if "outcome" in error.details else f"The key in {store.key} still opens the store."
            raise type(error)(f"{error} {which}", **error.details) from None
        raise
    store.finish()
    if not store.check_mode:
        with store.tidying():
            _tidy(store, image)
    return made or bool(outdated)


def described(location: str, head: Content, records: Iterable[Stored], key: KeySource) -> dict[str, Any]:
    return {
        "location": location,
        "id": head["id"],
        "format": FORMAT,
        "master_key_file": None if key.text else str(key.file),
        "key_generation": head.get("key_generation", 0),
        "records": dict(sorted(Counter(stored.kind for stored in records).items())),
    }


def _tidy(store: Store, image: Image) -> None:
    """What killed runs left riding, and what older releases wrote."""
    backend, records = store.backend, image.everything()

    def add_checksum(stored: Stored) -> None:
        with suppress(Stale):
            backend.replace(stored, stored.content)

    copy_out(backend, records)
    date_batches(backend, records)
    with backend.bulk():
        backend.each(add_checksum, [each for each in records if not each.is_checked])
    merge_batches(backend)
    collect_abandoned(backend)


def _ensure_key(store: Store, rotate_to: KeySource | None) -> bool:
    wanted = rotate_to or store.key
    key = wanted.read()
    if _open_with(store, wanted):
        return False
    head = store.head()
    keyring = store.keyring() if "keyring" in head.body and store.key.read() else None
    if not keyring and (names := [f"{each.kind} {each.name}" for each in _sealed(all_records(store.backend))]):
        raise SealerUnconfigured(
            f"The store {store.backend.location} holds secrets, and there is no master key in {store.key}. A new "
            f"one would not open them. Restore the key or, if it is lost, remove these: {', '.join(names[:50])}."
        )
    # The key is on the disk before anything depends on it.
    made = key or (new_key() if store.check_mode else wanted.make())
    if "keyring" in head.body and unlocked(head.body["keyring"], made):
        return False
    # With nothing sealed, a ring whose key is lost can go. Its places are kept, so that generations count up.
    keyring = keyring or Keyring(tuple(new_key() for _ in range(head.body.get("key_generation", 0))))
    store.lock_keyring(head, keyring.renewed(), made)
    return key is None


def _open_with(store: Store, source: KeySource) -> Keyring | None:
    head, key = store.get(HEAD, HEAD.name), source.read()
    return unlocked(head.body["keyring"], key) if head and key and "keyring" in head.body else None


def _sealed(records: Iterable[Stored]) -> list[Stored]:
    return [stored for stored in records if "sealed" in stored.content]


def _reseal(store: Store, keyring: Keyring, old: Stored) -> None:
    stored = fetch(store.backend, old.kind, old.name)
    if stored and "sealed" in stored.content:
        secrets = keyring.unseal(stored.content["sealed"], old.kind, old.name)
        store.backend.replace(stored, {**stored.content, "sealed": keyring.seal(secrets, old.kind, old.name)})
