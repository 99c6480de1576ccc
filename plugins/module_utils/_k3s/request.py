"""What a node's plan starts from, besides its facts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from .._node.facts.model import Address
from .._node.k3s.originals import Originals
from . import servers


class FromNetwork(TypedDict, total=False):
    """Of the role network's plan: the node's address in a tunnel, further ranges of its site, and findings as data."""

    own: Address | None
    site_cidrs: list[str]
    findings: list[dict[str, Any]]


@dataclass(frozen=True)
class Request:
    """The role's variables for one node, and its place in its cluster."""

    role: str
    node_name: str
    node_ip: str | None
    ssh_address: str
    api_address: str
    schedulable: bool
    version: Any
    config: Any
    config_extra_keys: Any
    node_labels: Any
    node_taints: Any
    api_allowed_cidrs: Any
    site_cidrs: Any
    proxy: str | None
    no_proxy: Any
    registries: Any
    device: Mapping[str, Any]
    peers: Sequence[str]
    server_states: servers.States
    server_addresses: list[str]
    fixed_address: str | None
    network: FromNetwork
    # Another installer's files, on a node that is or will be adopted.
    originals: Originals | None = None
    manage_firewall: bool = True
    extra_ports: Any = None
    of_k3s_ansible: bool = False
    close_ports: bool | None = None
    close_node_ports: bool | None = None
    steer_pods: bool | None = None
