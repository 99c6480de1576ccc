"""Secrets are sealed with a data key, and the ring of data keys with the master key.

So one write to the store's head changes the master key, and a store never needs two of them.
"""

from __future__ import annotations

import base64
import json
import os
from dataclasses import dataclass, field
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from .._base.errors import Refused
from .backends.contract import Content
from .master_key import new_key

_NONCE_BYTES = 12
_RING = "keyring"


@dataclass(frozen=True)
class Keyring:
    """The last key seals. Older ones stay, since a writer that began before a rotation may still use one."""

    keys: tuple[bytes, ...] = field(default=(), repr=False)

    def renewed(self) -> Keyring:
        return Keyring((*self.keys, new_key()))

    def locked(self, master_key: bytes) -> str:
        return _encrypt(master_key, [key.hex() for key in self.keys], _RING)

    def seal(self, secrets: dict[str, str], kind: str, name: str) -> Content:
        return {"key": len(self.keys), "data": _encrypt(self.keys[-1], secrets, f"{kind}/{name}")}

    def unseal(self, sealed: Content, kind: str, name: str) -> dict[str, str]:
        secrets: dict[str, str] | None = None
        if sealed["key"] <= len(self.keys):
            secrets = _decrypt(self.keys[sealed["key"] - 1], sealed["data"], f"{kind}/{name}")
        if secrets is None:
            raise Refused(
                f"The sealed part of the {kind} {name} was altered, or is another's. Remove it and set it again."
            )
        return secrets


def unlocked(locked: str, master_key: bytes) -> Keyring | None:
    keys = _decrypt(master_key, locked, _RING)
    return None if keys is None else Keyring(tuple(map(bytes.fromhex, keys)))


def _encrypt(key: bytes, value: Any, bound_to: str) -> str:
    nonce = os.urandom(_NONCE_BYTES)
    return base64.b64encode(nonce + AESGCM(key).encrypt(nonce, json.dumps(value).encode(), bound_to.encode())).decode()


def _decrypt(key: bytes, text: str, bound_to: str) -> Any:
    try:
        data = base64.b64decode(text)
        return json.loads(AESGCM(key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], bound_to.encode()))
    except (InvalidTag, ValueError):
        return None
