"""The settings that the controller plans for the module node_network, and that a device keeps on record."""

from __future__ import annotations

from typing import TypedDict


class Tunnel(TypedDict):
    """Only a gateway has a `port`."""

    address: str
    port: int | None
    mtu: int


class StaticRoute(TypedDict):
    to: str
    via: str | None
    interface: str


class AdmittedPort(TypedDict):
    interface: str | None
    source: str | None
    port: str
    protocol: str


class _Forwarding(TypedDict):
    interface: str
    site: list[str]
    tunnel: str | None
    uplinks: list[str]


class Forwarding(_Forwarding, total=False):
    """With a tunnel: what its workers may connect to, and the part of that which is outside the site."""

    reachable: list[str]
    beyond: list[str]


class _Options(TypedDict):
    tunnel_cidr: str
    tunnel_port: int
    tunnel_mtu: int
    route_workers: bool
    endpoint: str | None


class Options(_Options, total=False):
    """The site's `network_` variables."""

    tunnel_allowed_cidrs: list[str]


class Settings(TypedDict, total=False):
    tunnel: Tunnel
    routes: list[StaticRoute]
    admit: list[AdmittedPort]
    site_cidrs: list[str]
    # A gateway's. `nodes` has the address of each node in the site.
    forward: Forwarding
    options: Options
    nodes: dict[str, str]


class _Peer(TypedDict):
    public_key: str
    allowed: list[str]


class Peer(_Peer, total=False):
    endpoint: str | None


class Managed(TypedDict):
    """The record, the seconds since each public key was heard, and the recorded nodes whose kubelet answers."""

    settings: Settings
    peers: dict[str, Peer]
    public_key: str | None
    heard: dict[str, int]
    running: list[str]
