"""What a backup says of itself, and what the steps of the role note."""

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypedDict


class Manifest(TypedDict):
    """`node` gave the snapshot. `hosts` has each server's node name, and `servers` each such node's config."""

    format: int
    cluster: str
    time: str
    ca_hash: str
    version: str
    datastore: Literal["etcd", "sqlite"]
    node: str
    hosts: dict[str, str]
    servers: dict[str, dict[str, Any]]
    # By member, once the server has packed them.
    sha256: NotRequired[dict[str, str]]
    modes: NotRequired[dict[str, int]]


class Taken(TypedDict):
    path: str
    datastore: str
    version: str
    notes: list[str]


class Expiring(TypedDict):
    """`expires` is None for a certificate that cannot be read."""

    path: str
    expires: str | None
    days: int
    authority: bool
