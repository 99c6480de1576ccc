"""What a node's firewall must let in."""

from __future__ import annotations

from collections.abc import Sequence

from .._node.facts.model import FirewallFacts
from .._node.firewall.rules import Openings, differ
from .config import Config, api_port
from .joining import uses_etcd

_FLANNEL_PORTS = {"vxlan": ["8472/udp"], "wireguard-native": ["51820/udp", "51821/udp"]}


def site_ports(role: str, server: Config, extra: Sequence[str] = ()) -> list[str]:
    """What other nodes connect to on a node of this role."""
    ports = ["10250/tcp", *_FLANNEL_PORTS.get(server.get("flannel-backend", "vxlan"), [])]
    if server.get("embedded-registry"):
        ports.append("5001/tcp")
    if role == "server" or server.get("embedded-registry"):
        ports.append(f"{api_port(server)}/tcp")
    if role == "server" and uses_etcd(server):
        ports += ["2379/tcp", "2380/tcp"]
    return list(dict.fromkeys([*ports, *extra]))


def openings_due(
    role: str,
    server: Config,
    site: Sequence[str],
    api_clients: Sequence[str],
    firewalls: FirewallFacts,
    extra: Sequence[str] = (),
) -> Openings | None:
    """None if the node's rules are as they should be, or it has no firewall."""
    openings = Openings(
        sources=list(site),
        ports=site_ports(role, server, extra),
        ranges=[*server["cluster-cidr"], *server["service-cidr"]],
        api_clients=list(api_clients) if role == "server" else [],
        api_port=api_port(server),
    )
    return openings if differ(openings, firewalls) else None
