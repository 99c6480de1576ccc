"""The name under which a node has joined, whoever installed it and wherever the name was given."""

from __future__ import annotations

import base64
import re
from pathlib import Path

from ..._base.files import text_or_empty

_USER = b"system:node:"


def read(agent_folder: Path) -> str | None:
    """The standard library parses no certificate. In DER the name's length is the byte before it."""
    first = re.search(r"-BEGIN CERTIFICATE-+([^-]+)-", text_or_empty(agent_folder / "client-kubelet.crt"))
    try:
        der = base64.b64decode(first[1] if first else "")
        at = der.index(_USER)
        return der[at + len(_USER) : at + der[at - 1]].decode()
    except ValueError:
        return None
