"""What a profile has beyond SkyCluster's fields: access to its cloud, and the defaults of its nodes."""

from __future__ import annotations

import math
from typing import Any
from urllib.parse import urlsplit

from ..._base.errors import InvalidInput
from ..._base.names import secret_name, shown
from ..._base.quantities import mebibytes
from ..._input.fields import Fields, MapOf, Nested, Rule, flag, one_of, texts, whole_number
from ..catalog.fields import share, size
from ..catalog.offerings import FPGA, GPU, NEURON, OTHER
from ..devices.fields import key_path, key_reference
from ..ssh import values

_ACCELERATOR = Fields(
    {"kind": one_of(GPU, FPGA, NEURON, OTHER), "manufacturer": str, "model": str, "memory": size, "fraction": share}
)


def _endpoint(text: str) -> str:
    try:
        url = urlsplit(text)
    except ValueError:
        url = urlsplit("")
    if url.scheme not in ("http", "https") or not url.hostname or url.username:
        raise InvalidInput("must give each service a URL that starts with https:// and holds no login.")
    return text


def _alias(data: Any) -> dict[str, Any]:
    """A bare word is a GPU's model, or `none` for a device that is no accelerator."""
    if isinstance(data, str):
        return {} if data.lower() in ("", "none", "false") else {"kind": GPU, "model": data}
    problems: list[str] = []
    block = _ACCELERATOR.read(data, problems)
    if problems:
        raise InvalidInput(f"has a fault: {problems[0]}")
    return {"kind": GPU, **block}


def _names(data: Any) -> list[str]:
    return [name.strip() for name in (data.split(",") if isinstance(data, str) else texts(data)) if name.strip()]


def _tags(data: Any) -> dict[str, str]:
    if not isinstance(data, dict) or not all(isinstance(value, str | None) for value in data.values()):
        raise InvalidInput("must map names to single values.")
    if ours := [key for key in data if key.lower().startswith("accelfleet-")]:
        raise InvalidInput(f"has {shown(ours[0])}, but names that start with accelfleet- mark our machines. Rename it.")
    return {key: value or "" for key, value in data.items()}


def _disk_gib(text: str) -> int:
    """Every cloud takes a bare number as GiB."""
    gib = math.ceil(mebibytes(f"{text}Gi" if text.isdigit() else text) / 1024)
    if not 8 <= gib <= 65_536:
        raise InvalidInput(f"{shown(text)} is no size for a root disk. Give from 8Gi to 64Ti.")
    return gib


def _hop_limit(text: str) -> int:
    if not 1 <= whole_number(text) <= 64:
        raise InvalidInput(f"{shown(text)} is no hop limit. Give from 1 to 64: 2 lets pods use the machine's role.")
    return whole_number(text)


ACCESS: dict[str, Rule] = {
    "credentials": secret_name,
    "account": str,
    "endpoints": MapOf(_endpoint),
    "accelerators": MapOf(Nested(_alias)),
}
NODE_DEFAULTS: dict[str, Rule] = {
    "subnets": Nested(_names),
    "security_groups": Nested(_names),
    "ssh_key": str,
    "instance_profile": str,
    "tags": Nested(_tags),
    "root_disk": _disk_gib,
    "assign_public_ip": flag,
    "floating_network": str,
    "metadata_hop_limit": _hop_limit,
    "kms_key": str,
    "username": values.username,
    "private_key_secret": Nested(key_reference),
    "private_key_file": key_path,
}
SETTINGS = Fields(ACCESS | NODE_DEFAULTS)
