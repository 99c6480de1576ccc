"""Profiles, devices and catalogs as the store keeps them. A renamed field here is a new format of the store."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace

from .._base.plain import plain
from .._input.locations import Place
from .._store.backends.contract import Content
from .._store.decoding import decoded, refuse_unknown
from .._store.store import Kind, Record
from .catalog.model import IMAGES, Catalog, Discovered, Failure, title
from .catalog.offerings import Accelerator, Image, Offering
from .devices.model import Device, SecretKey
from .profiles.model import Profile, Zone


def _catalog_summary(body: Content) -> Content:
    """Without the time of the discovery, so that a refresh that finds the same is no change."""
    summary = {title(part, entry): entry for part, entries in body["entered"].items() for entry in entries}
    if found := body.get("discovered"):
        summary["(discovered)"] = {
            "offerings": len(found["offerings"]),
            "images": len(found["images"]),
            "digest": hashlib.sha256(json.dumps([found["offerings"], found["images"]]).encode()).hexdigest()[:16],
        }
    if failure := body.get("failure"):
        # A cloud's message has request ids and times, and failing again in the same way is no change.
        summary["(discovery failed)"] = failure["code"]
    return summary


def _machine_summary(body: Content) -> Content | None:
    if "id" not in body:
        return None
    launch = {name: body["launch"][name] for name in ("instance_type", "zone", "image", "spot")}
    return {"provider": body["provider"], "cluster": body["cluster"], "instance_id": body["id"], **launch}


def _device_summary(body: Content) -> Content:
    return {"cluster": body["provider"], **body}


SECRET = Kind("secret")
PROFILE = Kind("profile")
DEVICE = Kind("device", _device_summary)
CATALOG = Kind("catalog", _catalog_summary, large=True)
MACHINE = Kind("machine", _machine_summary)


def profile_body(profile: Profile) -> Content:
    return _without_identity(plain(profile))


def profile_from(record: Record, location: str) -> Profile:
    where = f"profile {record.name}"
    zones = tuple(decoded(Zone, where, zone) for zone in record.body["zones"])
    return decoded(Profile, where, {**record.body, "zones": zones}, Place(location, where), record.name)


def device_body(device: Device) -> Content:
    body = _without_identity(plain(replace(device, secret=None)))
    if device.secret:
        body["secret"] = {"name": device.secret.name, "key": device.secret.key}
    return body


def device_from(record: Record, location: str) -> Device:
    body, where = record.body, f"device {record.name}"
    fields = {**body, "secret": decoded(SecretKey, where, body["secret"])} if "secret" in body else body
    return decoded(Device, where, fields, Place(location, where), record.name)


def catalog_body(catalog: Catalog) -> Content:
    body: Content = plain(replace(catalog, entered={part: rows for part, rows in catalog.entered.items() if rows}))
    return body


def catalog_from(record: Record) -> Catalog:
    where = f"catalog {record.name}"
    refuse_unknown(where, record.body, ("entered", "discovered", "failure"))
    entered = {part: tuple(entries) for part, entries in record.body["entered"].items()}
    for entry in entered.get(IMAGES, ()):
        refuse_unknown(where, entry, ("source", *Image.__dataclass_fields__))
    failure = decoded(Failure, where, record.body["failure"]) if "failure" in record.body else None
    if not (found := record.body.get("discovered")):
        return Catalog(None, entered, failure)
    listed = {
        "offerings": tuple(offering_from_body(offering, where) for offering in found["offerings"]),
        "images": tuple(decoded(Image, where, image) for image in found["images"]),
        "unread": tuple(found["unread"]),
    }
    return Catalog(decoded(Discovered, where, found | listed), entered, failure)


def discovered_scope(catalog: Record | None) -> Content | None:
    """Without decoding its thousands of offerings."""
    return catalog.body.get("discovered", {}).get("scope") if catalog else None


def lacks_prices(catalog: Record | None) -> bool:
    """Whether a price list could not be read at the last discovery."""
    return bool(catalog and catalog.body.get("discovered", {}).get("unread"))


def failed_scope(catalog: Record | None) -> Content | None:
    return catalog.body.get("failure", {}).get("scope") if catalog else None


def offering_from_body(body: Content, where: str = "machine") -> Offering:
    if "accelerators" in body:
        body = {**body, "accelerators": tuple(decoded(Accelerator, where, each) for each in body["accelerators"])}
    return decoded(Offering, where, body)


def _without_identity(fields: Content) -> Content:
    return {name: value for name, value in fields.items() if name not in ("place", "name") and value != {}}
