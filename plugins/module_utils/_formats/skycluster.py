"""SkyCluster's DeviceNode and ProviderProfile documents, as our records."""

from __future__ import annotations

from typing import Any

from .._base.errors import InvalidInput
from .._base.names import folded, label_value, node_name, plain_name, shown
from .._providers import ssh_values
from .._providers.devices import Device, SecretKey
from .._providers.findings import Findings, Place
from .._providers.profiles import Profile, Zone
from .device_fields import SETTINGS, device_type, labels
from .fields import Fields, ListOf, Nested, Rule, flag, number, whole_number

_PREFIX = "accelfleet.io/"
_SETTINGS = Fields(SETTINGS)
_SETTING_NAMES = {folded(_PREFIX + name) for name in SETTINGS}
_ENVELOPE: dict[str, Rule] = dict.fromkeys(("apiVersion", "kind", "status"))
_UNUSED_METADATA: dict[str, Rule] = dict.fromkeys(
    (
        *("namespace", "labels", "annotations", "uid", "resourceVersion", "generation", "generateName", "selfLink"),
        *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
        *("finalizers", "ownerReferences", "managedFields"),
    )
)


def _texts(data: Any) -> list[str]:
    if not isinstance(data, list) or not all(isinstance(item, str) for item in data):
        raise InvalidInput("must be a list of names.")
    return list(data)


def _our_annotations(data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise InvalidInput("must map names to values.")
    ours = {}
    for key, value in data.items():
        if key.lower().startswith(_PREFIX):
            ours[key[len(_PREFIX) :]] = value
        elif folded(key).startswith("accel") and folded(_PREFIX + key.rpartition("/")[2]) in _SETTING_NAMES:
            raise InvalidInput(f"has {shown(key)}. Did you mean it to start with {_PREFIX}?")
    return ours


def _node_labels(data: Any) -> dict[str, str]:
    checked = labels(data)
    for key in checked:
        if key.startswith(_PREFIX) and folded(key) in _SETTING_NAMES:
            raise InvalidInput(f"has {key}, which takes effect only as an annotation. Move it to annotations.")
    return checked


_CONFIGS = Fields(
    {
        "name": str,
        "nameLabel": str,
        "vcpus": whole_number,
        "ram": str,
        "price": str,
        "generation": str,
        "volumeTypes": Nested(_texts),
        "spot": Fields({"price": str, "enabled": flag}),
        "gpu": Fields(
            {"enabled": flag, "manufacturer": str, "model": str, "count": number, "unit": str, "memory": str}
        ),
    }
)
_AUTH = Fields(
    {"username": ssh_values.username, "privateKeySecretRef": Fields({"name": str, "key": str}, ("name", "key"))},
    required=("username",),
)
_DEVICE_SPEC = Fields(
    {
        "type": device_type,
        "zone": label_value,
        "privateIp": ssh_values.address,
        "publicIp": ssh_values.address,
        "auth": _AUTH,
        "configs": _CONFIGS,
    },
    required=("type", "privateIp", "auth"),
)
_DEVICE_METADATA = Fields(
    {"name": node_name, **_UNUSED_METADATA, "labels": Nested(_node_labels), "annotations": Nested(_our_annotations)},
    required=("name",),
)
_DEVICE_NODE = Fields(
    {
        **_ENVELOPE,
        "metadata": _DEVICE_METADATA,
        "spec": Fields({"providerRef": plain_name, "deviceSpec": _DEVICE_SPEC}, ("providerRef", "deviceSpec")),
    },
    required=("metadata", "spec"),
)

_ZONE = Fields(
    {
        "name": label_value,
        "defaultZone": flag,
        "enabled": flag,
        **dict.fromkeys(("locationName", "borderGroup", "type")),
    },
    required=("name",),
)
_PROFILE_SPEC: dict[str, Rule] = {
    "platform": plain_name,
    "region": label_value,
    "zones": ListOf(_ZONE),
    "enabled": flag,
    **dict.fromkeys(("regionAlias", "continent", "egressCosts")),
}
_PROFILE_NEEDS = ("platform", "region", "zones")
_PROFILE_METADATA: dict[str, Rule] = {"name": plain_name, **_UNUSED_METADATA}
_FULL_PROFILE = Fields(
    {**_ENVELOPE, "metadata": Fields(_PROFILE_METADATA, ("name",)), "spec": Fields(_PROFILE_SPEC, _PROFILE_NEEDS)},
    required=("metadata", "spec"),
)
_BARE_PROFILE = Fields({**_PROFILE_SPEC, "name": plain_name, "metadata": Fields(_PROFILE_METADATA)}, _PROFILE_NEEDS)


def read_device(document: dict[str, Any], place: Place, findings: Findings) -> Device:
    problems: list[str] = []
    values = _DEVICE_NODE.read(document, problems)
    metadata, spec = values.get("metadata", {}), values.get("spec", {})
    fields = spec.get("device_spec", {})
    auth = fields.pop("auth", {})
    secret = auth.get("private_key_secret_ref", {})
    device = Device(
        place=place,
        name=metadata.get("name", ""),
        provider=spec.get("provider_ref", ""),
        username=auth.get("username", ""),
        secret=SecretKey(**secret) if "name" in secret and "key" in secret else None,
        labels=metadata.get("labels", {}),
        **fields,
        **_SETTINGS.read(metadata.get("annotations", {}), problems, _PREFIX),
    )
    findings.faults_of(place, device.name, problems)
    if not device.provider:
        findings.all_read = False
    return device


def is_bare_profile(document: dict[str, Any]) -> bool:
    # Two of the three, so that a profile with one misspelt is reported rather than passed over.
    return sum(folded(key) in _PROFILE_NEEDS for key in document) >= 2


def read_profile(document: dict[str, Any], place: Place, findings: Findings, *, bare: bool) -> Profile:
    """A bare profile may come back without a name."""
    problems: list[str] = []
    values = (_BARE_PROFILE if bare else _FULL_PROFILE).read(document, problems)
    spec = values if bare else values.get("spec", {})
    name = values.get("metadata", {}).get("name") or values.get("name", "")
    zones = tuple(
        Zone(zone["name"], zone.get("default_zone", False), zone.get("enabled", True))
        for zone in spec.get("zones", ())
        if "name" in zone
    )
    if len({zone.name.lower() for zone in zones}) < len(zones):
        problems.append("two zones have one name. Rename or remove one.")
    findings.faults_of(place, name, problems)
    return Profile(place, name, spec.get("platform", ""), spec.get("region", ""), zones, spec.get("enabled", True))
