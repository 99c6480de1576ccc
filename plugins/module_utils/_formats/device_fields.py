"""The fields of a device that manifests and spreadsheets have in common."""

from __future__ import annotations

from typing import Any

from .._base.errors import InvalidInput
from .._base.names import label_key, label_value, plain_name, shown
from .._providers import ssh_values
from .._providers.devices import AGENT, GATEWAY, SERVER, WORKER
from .fields import Rule, flag, one_of, whole_number

device_type = one_of(GATEWAY, WORKER)

# What a device has beyond SkyCluster's fields.
SETTINGS: dict[str, Rule] = {
    "cluster": plain_name,
    "k3s_role": one_of(SERVER, AGENT),
    "schedulable": flag,
    "jump": flag,
    "ssh_port": lambda text: ssh_values.port(whole_number(text)),
    "host_key": ssh_values.host_key,
}


def labels(data: Any) -> dict[str, str]:
    if not isinstance(data, dict) or not all(isinstance(value, str | None) for value in data.values()):
        raise InvalidInput("must map names to single values.")
    return {label_key(key): label_value(value) if value else "" for key, value in data.items()}


def labels_from_text(text: str) -> dict[str, str]:
    """Read `rack=a1, tier=edge`. Semicolons and spaces separate as well as commas."""
    pairs: dict[str, str] = {}
    for pair in text.replace(",", " ").replace(";", " ").split():
        key, equals, value = pair.partition("=")
        if not equals or key in pairs:
            raise InvalidInput(f"{shown(pair)} is not a new label. Write each once, as in: rack=a1, tier=edge.")
        pairs[key] = value
    return labels(pairs)
