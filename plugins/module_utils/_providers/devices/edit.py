"""device_node: one device, edited by options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.names import label_value, plain_name
from ..._input.fields import Fields, Nested, Rule
from ..._input.locations import Place
from ..._input.options import read_options
from ..._store.store import Store
from ..changes import Changes, commit
from ..records import MACHINE
from ..rules import refuse_cloud_nodes
from ..snapshot import Snapshot
from ..ssh.values import address, host, username
from .fields import CONFIGS, KEY_OPTIONS, SETTINGS, device_type, key_path, key_reference, labels, with_one_key
from .model import Device, SecretKey

# What a user says of any device, a cloud node too.
MEMBERSHIP: dict[str, Rule] = {"type": device_type, "labels": Nested(labels), **SETTINGS}
_DEVICE = Fields(
    {
        "provider": plain_name,
        "zone": label_value,
        "private_ip": address,
        "public_ip": host,
        "username": username,
        "private_key_secret": Nested(key_reference),
        "private_key_file": key_path,
        "configs": CONFIGS,
        **MEMBERSHIP,
    }
)
LOGIN = ("username", *KEY_OPTIONS)
_REQUIRED = ("provider", "type", "private_ip", "username")


def save_device(store: Store, name: str, options: Mapping[str, Any]) -> None:
    values = with_one_key(read_options(_DEVICE, options))

    def plan(snapshot: Snapshot) -> Changes:
        device = snapshot.devices.get(name) or _new_device(snapshot, name, values.get("provider"))
        device = edited(device, values, Place("device_node"))
        if missing := [option for option in _REQUIRED if not getattr(device, option)]:
            raise InvalidInput(f"The device {name} needs {', '.join(missing)}. Add {'them' if missing[1:] else 'it'}.")
        snapshot.profile(device.provider)
        return Changes(devices={name: device})

    commit(store, plan)


def remove_device(store: Store, name: str) -> None:
    def plan(snapshot: Snapshot) -> Changes:
        refuse_cloud_nodes({name} & snapshot.records(MACHINE).keys())
        return Changes(devices={name: None})

    commit(store, plan)


def _new_device(snapshot: Snapshot, name: str, provider: str | None) -> Device:
    settings = snapshot.profile(provider).settings if provider else {}
    return edited(Device(Place(""), name), {key: settings[key] for key in LOGIN if key in settings}, Place(""))


def edited(device: Device, values: Mapping[str, Any], place: Place) -> Device:
    fields: dict[str, Any] = {**values, **{name: values[name] or {} for name in values.keys() & {"labels", "configs"}}}
    if "private_key_secret" in fields:
        reference = fields.pop("private_key_secret")
        fields["secret"] = reference and SecretKey(**reference)
    return replace(device, place=place, **fields)
