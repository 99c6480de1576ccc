"""A record as a custom resource."""

from __future__ import annotations

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import Any

from ..._base.names import is_subdomain
from .contract import Content, Stored, checksum, decode, encode

GROUP, VERSION = "accelfleet.io", "v1"
KIND_LABEL, NAME_ANNOTATION = f"{GROUP}/kind", f"{GROUP}/name"
# An older release replaces the annotations with the content, so it leaves no stale one.
CHECKSUM_ANNOTATION = f"{GROUP}/checksum"
# How many other writes may pass over a record before a writer whose answer was lost can no longer tell.
REMEMBERED_WRITES = 500
_HASHED = "--"
_LONGEST_SHOWN = 100


@dataclass(frozen=True)
class Resource:
    """`columns` gives the field of a record's body that `kubectl get` shows under each heading."""

    kind: str
    columns: dict[str, str]
    page_size: int = 1000

    @property
    def plural(self) -> str:
        return f"{self.kind.lower()}s"


# A list reads all of a resource, whatever it selects. So what is numerous or large is kept apart from the rest.
OWN_RESOURCES = {
    "device": Resource(
        "FleetDevice", {"Provider": "provider", "Type": "type", "Zone": "zone", "Address": "private_ip"}
    ),
    "cluster-status": Resource(
        "FleetCluster",
        {
            "Status": "status",
            "Version": "version",
            "Nodes": "nodes",
            "GPUs": "gpu_cards",
            "Discovered": "last_discovered",
        },
    ),
    "part": Resource("FleetPart", {"Of": "of"}, page_size=20),
    "audit": Resource("FleetAudit", {"Events": "events"}, page_size=200),
}
OTHERS = Resource("FleetRecord", {"Cluster": "cluster"})
RESOURCES = (OTHERS, *OWN_RESOURCES.values())


def resource_of(kind: str) -> Resource:
    return OWN_RESOURCES.get(kind, OTHERS)


def object_name(kind: str, name: str) -> str:
    """The record's own name where Kubernetes allows it. No two records get the same."""
    whole = name if kind in OWN_RESOURCES else f"{kind}.{name}"
    if is_subdomain(whole) and _HASHED not in whole:
        return whole
    readable = "-".join(re.findall("[a-z0-9]+", whole.lower()))[:80].rstrip("-") or "record"
    return f"{readable}{_HASHED}{hashlib.sha256(whole.encode(errors='surrogatepass')).hexdigest()[:32]}"


def with_new_write(writes: str) -> str:
    return " ".join([*writes.split(), secrets.token_urlsafe(6)][-REMEMBERED_WRITES:])


def has_landed(sent: str, found: str) -> bool | None:
    """Whether a write is among those of the object as it was found later. None if that no longer shows."""
    *before, ours = sent.split()
    known = found.split()
    if ours in known:
        return True
    reaches_back = before[-1] in known if before else 0 < len(known) < REMEMBERED_WRITES
    return False if reaches_back else None


def as_object(kind: str, name: str, content: Content, writes: str, revision: str | None = None) -> dict[str, Any]:
    """The content is one string: the server would reorder fields, round numbers and list each in managedFields."""
    data, resource = encode(kind, name, content), resource_of(kind)
    annotations = {NAME_ANNOTATION: name, CHECKSUM_ANNOTATION: str(checksum(kind, name, data))}
    metadata = {"name": object_name(kind, name), "labels": {KIND_LABEL: kind}, "annotations": annotations}
    # One empty entry makes the server stop keeping managedFields.
    version = {"resourceVersion": revision, "managedFields": [{}]} if revision else {}
    spec = {
        "content": (data if data.startswith(b"{") else base64.b64encode(data)).decode(),
        "writes": writes,
        "shown": _shown(resource, content.get("body") or {}),
    }
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": resource.kind, "metadata": metadata | version, "spec": spec}


def identity(found: dict[str, Any]) -> tuple[str, str]:
    """The record's kind and name. They give the object's name, which cannot be changed."""
    metadata = found["metadata"]
    kind, name = metadata["labels"][KIND_LABEL], metadata["annotations"][NAME_ANNOTATION]
    if object_name(kind, name) != metadata["name"]:
        raise ValueError("Another record's name.")
    return kind, name


def as_stored(found: dict[str, Any]) -> Stored:
    (kind, name), metadata, text = identity(found), found["metadata"], found["spec"]["content"]
    data = text.encode() if text.startswith("{") else base64.b64decode(text)
    expected = metadata["annotations"].get(CHECKSUM_ANNOTATION)
    if expected not in (None, str(checksum(kind, name, data))):
        raise ValueError("Another checksum.")
    return Stored(kind, name, metadata["resourceVersion"], decode(data), found["spec"]["writes"], expected is not None)


def _shown(resource: Resource, body: Content) -> dict[str, str]:
    def text(name: str) -> str:
        value = body[name]
        return "/".join(value) if name == "of" else str(len(value) if isinstance(value, list) else value)

    return {name: text(name)[:_LONGEST_SHOWN] for name in resource.columns.values() if body.get(name) is not None}
