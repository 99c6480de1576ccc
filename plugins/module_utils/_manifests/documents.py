"""Stored records as SkyCluster's documents: those that fleet_apply reads, and a catalog's ConfigMap."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import yaml

from .._base.plain import plain
from .._base.quantities import as_size
from .._input.manifests import PREFIX
from .._providers.catalog.model import IMAGES, INSTANCE_TYPES, Catalog
from .._providers.catalog.offerings import FPGA, GPU, Accelerator, Offering
from .._providers.devices.fields import CLOUD_MARKS, SETTINGS
from .._providers.devices.model import GATEWAY, WORKER, Device
from .._providers.profiles.model import BAREMETAL, Profile

Document = dict[str, Any]
_NAMESPACE = "skycluster-system"
_KIND_OF_PART = {IMAGES: "Image", INSTANCE_TYPES: "InstanceType"}
_AFTER_UNDERSCORE = re.compile(r"_([a-z])")


def profile_document(profile: Profile) -> Document:
    spec = {
        "platform": profile.platform,
        "region": profile.region,
        "region_alias": profile.region_alias or profile.region,
        "continent": profile.continent,
        "enabled": profile.enabled,
        "zones": [{**plain(zone), "default_zone": zone.default, "default": None} for zone in profile.zones],
    }
    costs = {"egressCosts": _with_whole_numbers(profile.egress_costs)} if profile.egress_costs else {}
    return _document("ProviderProfile", profile.name, _camel(spec) | costs, profile.settings)


def device_document(device: Device) -> Document:
    settings = {name: getattr(device, name) for name in (*SETTINGS, *CLOUD_MARKS, "private_key_file")}
    spec = {"providerRef": device.provider, "deviceSpec": _device_spec(device)}
    document = _document("DeviceNode", device.name, spec, settings)
    if device.labels:
        document["metadata"]["labels"] = dict(device.labels)
    return document


def listing_documents(profile: Profile, catalog: Catalog, part: str) -> Iterator[Document]:
    """Only entries made by hand: applied again, discovered ones would hide every later price."""
    for source in sorted({entry["source"] for entry in catalog.entries(part)}):
        entries = [_camel({**entry, "source": None}) for entry in catalog.entries(part) if entry["source"] == source]
        listed = {"images": entries} if part == IMAGES else {"offerings": _by_zone(entries)}
        yield _document(_KIND_OF_PART[part], source, {"providerRef": profile.name, **listed}, {})


def config_map(profile: Profile, catalog: Catalog, devices: Sequence[Device]) -> Document:
    contents: dict[str, Any]
    zones = profile.open_zones
    if profile.platform == BAREMETAL:
        offered = [device for device in devices if device.zone in zones]
        contents = {
            kind: {each.name: _device_spec(each) for each in offered if each.type == kind} for kind in (GATEWAY, WORKER)
        }
    else:
        images = [plain(image) for image in catalog.images(profile)]
        contents = {
            "images.yaml": [
                _camel({**image, "zone": zone}) for zone in zones for image in images if image.get("zone", zone) == zone
            ],
            "flavors.yaml": _by_zone(map(_offering, catalog.offerings(profile))),
        }
    labels = {
        "managed-by": "skycluster",
        "config-type": "provider-profile",
        "provider-profile": profile.name,
        "provider-platform": profile.platform,
        "provider-region": profile.region,
    }
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": profile.name.replace("_", "-"),
            "namespace": _NAMESPACE,
            "labels": {f"skycluster.io/{name}": value for name, value in labels.items()},
        },
        "data": {name: as_yaml([value]) for name, value in contents.items()},
    }


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def as_yaml(documents: Iterable[Any]) -> str:
    return str(yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True))


def _document(kind: str, name: str, spec: Document, settings: Mapping[str, Any]) -> Document:
    annotations = {
        PREFIX + key.replace("_", "-"): value if isinstance(value, str) else json.dumps(value)
        for key, value in settings.items()
        if value is not None
    }
    metadata = {"name": name, "namespace": _NAMESPACE, **({"annotations": annotations} if annotations else {})}
    return {"apiVersion": "core.skycluster.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def _device_spec(device: Device) -> Document:
    secret = device.secret and {"name": device.secret.name, "key": device.secret.key}
    spec: Document = _camel(
        {
            **{name: getattr(device, name) for name in ("type", "zone", "private_ip", "public_ip")},
            "auth": {"username": device.username, "private_key_secret_ref": secret},
            "configs": device.configs or None,
        }
    )
    return spec


def _offering(offering: Offering) -> Document:
    cards = {each.kind: each for each in reversed(offering.accelerators or ())}
    ram = offering.memory_mib and as_size(offering.memory_mib)
    fields: Document = _camel(
        {
            **{name: getattr(offering, name) for name in ("name", "zone", "vcpus", "architecture", "generation")},
            "name_label": f"{offering.vcpus}vCPU-{ram}" if offering.vcpus and ram else None,
            "ram": ram,
            "price": _price(offering.price),
            "currency": offering.currency,
            "spot": {"enabled": True, "price": _price(offering.spot_price)} if offering.spot else None,
            **{kind: _card(cards[kind]) for kind in (GPU, FPGA) if kind in cards},
        }
    )
    return fields


def _card(card: Accelerator) -> Document:
    return {
        "enabled": True,
        "manufacturer": card.manufacturer,
        "model": card.model,
        "count": card.count,
        "fraction": card.fraction if card.fraction < 1 else None,
        "memory": card.memory_mib and as_size(card.memory_mib),
    }


def _price(price: float | None) -> str | None:
    return None if price is None else format(Decimal(repr(price)), "f")


def _by_zone(entries: Iterable[Document]) -> list[Document]:
    zones: dict[str | None, list[Document]] = {}
    for entry in entries:
        zones.setdefault(entry.pop("zone", None), []).append(entry)
    return [*zones.pop(None, []), *({"zone": zone, "zoneOfferings": listed} for zone, listed in zones.items())]


def _camel(value: Any) -> Any:
    """With SkyCluster's spelling of the names, and without what is None."""
    if isinstance(value, list):
        return [_camel(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    return {
        _AFTER_UNDERSCORE.sub(lambda match: match[1].upper(), name): _camel(item)
        for name, item in value.items()
        if item is not None
    }


def _with_whole_numbers(costs: Any, name: str = "") -> Any:
    """Egress costs are kept as they were written, all text, but the schema has two integers among them."""
    if isinstance(costs, list):
        return [_with_whole_numbers(item) for item in costs]
    if isinstance(costs, dict):
        return {key: _with_whole_numbers(item, key) for key, item in costs.items()}
    return int(costs) if name in ("fromGb", "toGb") and re.fullmatch("[0-9]{1,18}", costs or "") else costs
