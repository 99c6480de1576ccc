"""device_node: one device, edited by options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._base.errors import InvalidInput
from .._base.names import label_value, plain_name
from .._formats.device_fields import CONFIGS, SETTINGS, device_type, key_path, key_reference, labels
from .._formats.fields import Fields, Nested, Rule
from .._formats.options import read_options
from .._providers import ssh_values
from .._providers.changes import Changes, commit
from .._providers.devices import Device, SecretKey
from .._providers.findings import Place
from .._providers.records import MACHINE
from .._providers.rules import refuse_if_any
from .._providers.snapshot import Snapshot
from .._store.store import Store

# What a user says of any device, a cloud node too.
MEMBERSHIP: dict[str, Rule] = {"type": device_type, "labels": Nested(labels), **SETTINGS}
_DEVICE = Fields(
    {
        "provider": plain_name,
        "zone": label_value,
        "private_ip": ssh_values.address,
        "public_ip": ssh_values.address,
        "username": ssh_values.username,
        "private_key_secret": Nested(key_reference),
        "private_key_file": key_path,
        "configs": CONFIGS,
        **MEMBERSHIP,
    }
)
_REQUIRED = ("provider", "type", "private_ip", "username")


def save_device(store: Store, name: str, options: Mapping[str, Any]) -> None:
    values = read_options(_DEVICE, options)

    def plan(snapshot: Snapshot) -> Changes:
        device = edited(snapshot.devices.get(name) or Device(Place(""), name), values, Place("device_node"))
        if missing := [option for option in _REQUIRED if not getattr(device, option)]:
            raise InvalidInput(f"The device {name} needs {', '.join(missing)}. Add {'them' if missing[1:] else 'it'}.")
        snapshot.profile(device.provider)
        return Changes(devices={name: device})

    commit(store, plan)


def remove_device(store: Store, name: str) -> None:
    def plan(snapshot: Snapshot) -> Changes:
        refuse_if_any({name} & snapshot.records(MACHINE).keys(), "A cloud machine", "Remove it with cloud_node.")
        return Changes(devices={name: None})

    commit(store, plan)


def edited(device: Device, values: Mapping[str, Any], place: Place) -> Device:
    fields: dict[str, Any] = {**values, **{name: values[name] or {} for name in values.keys() & {"labels", "configs"}}}
    if "private_key_secret" in fields:
        reference = fields.pop("private_key_secret")
        fields["secret"] = reference and SecretKey(**reference)
    return replace(device, place=place, **fields)
