"""The keys that backups are sealed to, and those that open them. A key file is age's own, so `age` reads it too."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyrage

from ..._base.awx import would_vanish
from ..._base.errors import InvalidInput, NotFound, Refused
from ..._base.files import create_text
from ..._input import variables
from . import sealing

DEFAULT_KEY_FILE = "~/.config/accelfleet/backup.key"
KEY_VARIABLE = "ACCELFLEET_BACKUP_KEY"
_LONGEST_FILE = 1 << 16


@dataclass(frozen=True)
class Keys:
    """`file` is None for keys from the environment. Without `identities`, the file is missing."""

    file: Path | None
    identities: Sequence[Any] = field(repr=False)

    def __str__(self) -> str:
        return str(self.file or KEY_VARIABLE)


@dataclass(frozen=True)
class Seal:
    """`identities` are those at hand that open what is sealed to `recipients`. `notes` are for the user."""

    recipients: Sequence[Any]
    identities: Sequence[Any] = field(repr=False)
    notes: Sequence[str] = ()


def read(key_file: str | None) -> Keys:
    if not key_file and (text := os.environ.get(KEY_VARIABLE, "").strip()):
        return Keys(None, _identities(text, KEY_VARIABLE))
    file = Path(key_file or DEFAULT_KEY_FILE).expanduser()
    if not file.exists():
        return Keys(file, [])
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        return Keys(file, _identities(stream.read(_LONGEST_FILE), str(file)))


def for_opening(path: Path, key_file: str | None) -> Sequence[Any]:
    if not sealing.is_sealed(path):
        return []
    keys = read(key_file)
    if sealing.needs_another_key(path, keys.identities):
        problem = f"no key in {keys} opens it" if keys.identities else f"there is no key at {keys}"
        raise NotFound(
            f"{path} is sealed, and {problem}. Set backup_key_file or {KEY_VARIABLE} to the key that it was taken "
            "with, or to the private key of one of its backup_recipients."
        )
    return keys.identities


def for_sealing(key_file: str | None, given: Any, folder: Path, elsewhere: Sequence[Path], dry: bool) -> Seal:
    """For a backup in `folder`. Makes the key if there is none and no archive, there or `elsewhere`, needs one."""
    keys, others, notes = read(key_file), _recipients(given), []
    sealed = sorted(folder.glob("*.age"))
    if keys.file and keys.file.resolve().is_relative_to(folder.resolve()):
        raise InvalidInput(
            f"The key {keys} would lie in the backup folder {folder}, so a copy of that folder would open itself. "
            "Set backup_dir or backup_key_file to another place."
        )
    if keys.file and not keys.identities:
        if would_vanish(keys.file):
            if not others:
                raise Refused(
                    "Backups are sealed, and a key that an AWX job makes is gone when the job ends. Make one with "
                    f"`age-keygen`, and give it as {KEY_VARIABLE}, or its public key in backup_recipients."
                )
            return Seal([*others.values()], [])
        if needy := [*sealed, *elsewhere]:
            problem = f"The backup key {keys} is missing, and {needy[-1]} is sealed, so no new key was made."
            remedy = f"Put it back. If it is lost for good, make another with `age-keygen -o {keys}`."
            if not others:
                raise NotFound(f"{problem} {remedy}")
            return Seal([*others.values()], [], [f"{problem} Only backup_recipients open this backup. {remedy}"])
        keys = _make(keys.file, dry)
        notes.append(f"A backup key {'would be' if dry else 'was'} made in {keys}.")
    # The last, so that a key that is added to the file takes over and the earlier ones still open their archives.
    own = [key.to_public() for key in keys.identities if isinstance(key, pyrage.x25519.Identity)][-1:]
    if not own and not others:
        raise InvalidInput(f"{keys} is an SSH key, which only opens backups. Name its public key in backup_recipients.")
    if own and keys.file and others.keys() <= {str(own[0])}:
        notes.append(
            f"Only {keys} opens this backup. Keep a copy of that key away from this machine and from the backups, "
            "or name a second key in backup_recipients."
        )
    if closed := [path for path in sealed if sealing.needs_another_key(path, keys.identities)]:
        more = f" and {len(closed) - 1} more" * (len(closed) > 1)
        notes.append(f"No key in {keys} opens {closed[-1]}{more}. Add the earlier key, on a line before the others.")
    return Seal([*own, *others.values()], keys.identities if own else [], notes)


def _make(file: Path, dry: bool) -> Keys:
    """If another run does so first, its key counts."""
    key = pyrage.x25519.Identity.generate()
    if dry:
        return Keys(file, [key])
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    create_text(file, f"# public key: {key.to_public()}\n{key}\n", 0o600)
    return read(str(file))


def _identities(text: str, source: str) -> list[Any]:
    words = [word for line in text.splitlines() for word in line.partition("#")[0].split()]
    try:
        if "PRIVATE KEY-----" in text:
            return [pyrage.ssh.Identity.from_buffer(f"{text.strip()}\n".encode())]
        return [pyrage.x25519.Identity.from_str(word) for word in words or [""]]
    except pyrage.IdentityError:
        raise InvalidInput(
            f"{source} holds no usable backup key. It takes lines that start with AGE-SECRET-KEY-1, as `age-keygen` "
            "writes them, or an SSH key without a passphrase. Check that it was copied whole."
        ) from None


def _recipients(given: Any) -> dict[str, Any]:
    """An SSH key has spaces in it, and a comment after it."""
    value = variables.structured(given)
    lines = "\n".join(map(str, value if isinstance(value, list) else [value or ""]))
    entries = re.split(r"[\n,]|\s+(?=age1|ssh-(?:ed25519|rsa) )", re.sub(r"(?m)^\s*#.*", "", lines))
    found = {}
    for number, text in enumerate(filter(None, map(str.strip, entries)), 1):
        try:
            found[text] = (pyrage.ssh if text.startswith("ssh-") else pyrage.x25519).Recipient.from_str(text)
        except pyrage.RecipientError:
            # The text stays out of the message, since it may be a private key.
            raise InvalidInput(
                f"Entry {number} of backup_recipients is no public key. Give age1..., ssh-ed25519 ... or ssh-rsa ..."
            ) from None
    return found
