"""The tunnel's addresses, and the ranges that must not overlap for it to work."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from ipaddress import IPv4Network
from typing import Any

INTERFACE = "accelfleet0"
# These hold only addresses that the pod and service ranges, or the tunnel's, stand for.
_NOT_THE_HOSTS_OWN = re.compile(rf"cni\d|flannel|veth|kube-|cilium|cali|tunl|vxlan\.calico|{INTERFACE}$")
_SPARE = ("10.44.0.0/14", "172.28.0.0/14", "10.240.0.0/12", "100.96.0.0/12")


def gateway_address(cidr: str) -> str:
    return str(IPv4Network(cidr)[1])


def allocate(name: str, cidr: str, taken: Collection[str]) -> str | None:
    """From the name, so that runs that know nothing of each other seldom choose the same."""
    block = IPv4Network(cidr)
    room = block.num_addresses - 3
    start = int.from_bytes(hashlib.sha256(name.encode()).digest()[:4], "big")
    tried = (str(block[2 + (start + step) % room]) for step in range(min(room, len(taken) + 1)))
    return next((address for address in tried if address not in taken), None)


def ipv4(texts: Iterable[str]) -> list[IPv4Network]:
    """Those that are IPv4 addresses or ranges."""
    found = []
    for text in texts:
        try:
            found.append(IPv4Network(text, strict=False))
        except ValueError:
            continue
    return found


def attached(network: Mapping[str, Any]) -> list[IPv4Network]:
    own = (entry for entry in network["addresses"] if not _NOT_THE_HOSTS_OWN.match(entry["interface"]))
    return ipv4(f"{entry['address']}/{entry['prefix']}" for entry in own)


def own_routes(network: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The routes that the device's owner set, the preferred first."""
    return [
        route
        for route in network["routes"]
        if not route.get("ours") and not _NOT_THE_HOSTS_OWN.match(route["interface"] or "")
    ]


def first_overlap(cidr: str, others: Iterable[IPv4Network]) -> IPv4Network | None:
    return next(filter(IPv4Network(cidr).overlaps, others), None)


def in_the_way(cidr: str, network: Mapping[str, Any], but_via: str | None = None) -> IPv4Network | None:
    """A network or route of the device's that would take traffic meant for `cidr`. A wider route loses to ours."""
    routed = ipv4(route["to"] for route in own_routes(network) if not but_via or route.get("via") != but_via)
    return first_overlap(cidr, [*attached(network), *filter(IPv4Network(cidr).supernet_of, routed)])


def free_range(used: Collection[IPv4Network]) -> str:
    blocks = (block for spare in _SPARE for block in IPv4Network(spare).subnets(new_prefix=16))
    return next((str(block) for block in blocks if not any(map(block.overlaps, used))), "a small one between them")
