"""Taking an ended cluster out of a kubeconfig. A name proves nothing, so its certificate authority must match too."""

from __future__ import annotations

import base64
import fcntl
import hashlib
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ..._base.files import write_text
from .read import load


def has_authority(pem: str, ca_hashes: Collection[str]) -> bool:
    """K3s's tokens carry the hash of the CA's file or, where that is a chain, of its root."""
    forms = [pem.encode()]
    with suppress(ValueError):
        forms += map(base64.b64decode, re.findall(r"-----BEGIN CERTIFICATE-----([^-]+)", pem))
    return any(hashlib.sha256(form).hexdigest() in ca_hashes for form in forms)


def withdraw(path: Path, cluster: str, ca_hashes: Collection[str], is_own: bool, check_mode: bool) -> str | None:
    """What went, if anything. The file that onboard made goes too, unless it holds more."""
    if not (path := path.resolve()).is_file():
        return None
    # As when a cluster is put in: the file is replaced, so its folder is locked.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        before = load(path)
        names = [entry["name"] for entry in before["clusters"] if _is_ours(entry, cluster, ca_hashes)]
        if not names:
            return None
        after = _without(before, names)
        if is_own and not any(after[section] for section in ("clusters", "users", "contexts")):
            if not check_mode:
                path.unlink()
            return f"the kubeconfig {path}"
        if not check_mode:
            write_text(path, yaml.safe_dump(after, sort_keys=False), 0o600)
        return f"the context {names[0]} from {path}"
    finally:
        os.close(folder)


def _is_ours(entry: Mapping[str, Any], cluster: str, ca_hashes: Collection[str]) -> bool:
    body = entry.get("cluster") or {}
    if {"name": "accelfleet.io", "extension": {"cluster": cluster}} not in (body.get("extensions") or ()):
        return False
    try:
        return has_authority(base64.b64decode(body.get("certificate-authority-data", "")).decode(), ca_hashes)
    except (ValueError, TypeError):
        return False


def _without(document: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """onboard gives the cluster, the user and the context one name."""
    after = dict(document)
    for section in ("clusters", "users", "contexts"):
        after[section] = [entry for entry in document[section] if entry["name"] not in names]
    if after.get("current-context") in names:
        after["current-context"] = ""
    return after
