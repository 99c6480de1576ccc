"""The tunnel's addresses, and the ranges that must not overlap for it to work."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterable
from ipaddress import IPv4Network
from itertools import chain

from ..._node.facts.model import Address, NetworkFacts, Route
from ..._node.network.wireguard import INTERFACE
from ..addresses import MADE_BY_KUBERNETES, parse

# These hold only addresses that the pod and service ranges, or the tunnel's, stand for.
_NOT_THE_HOSTS_OWN = re.compile(rf"{MADE_BY_KUBERNETES.pattern}|{INTERFACE}$")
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


def attached(addresses: Iterable[Address]) -> list[IPv4Network]:
    own = (entry for entry in addresses if not _NOT_THE_HOSTS_OWN.match(entry["interface"]))
    return ipv4(f"{entry['address']}/{entry['prefix']}" for entry in own)


def own_routes(network: NetworkFacts) -> list[Route]:
    """The routes that the device's owner set, the preferred first."""
    return [
        route
        for route in network["routes"]
        if not route.get("ours") and not _NOT_THE_HOSTS_OWN.match(route["interface"] or "")
    ]


def first_overlap(cidr: str, others: Iterable[IPv4Network]) -> IPv4Network | None:
    return next(filter(IPv4Network(cidr).overlaps, others), None)


def first_clash(cidrs: Iterable[str], network: NetworkFacts, but_via: str | None = None) -> tuple[str, str] | None:
    """The first of `cidrs` whose traffic a network or route of the device's would take, and that network or route.

    A wider route loses to ours.
    """
    subnets = parse(map(str, attached(network["addresses"])))
    routed = parse(route["to"] for route in own_routes(network) if not but_via or route.get("via") != but_via)
    for ours in parse(cidrs):
        for theirs in chain(filter(ours.overlaps, subnets), filter(ours.holds, routed)):
            return ours.cidr, theirs.cidr
    return None


def free_range(used: Collection[IPv4Network]) -> str:
    blocks = (block for spare in _SPARE for block in IPv4Network(spare).subnets(new_prefix=16))
    return next((str(block) for block in blocks if not any(map(block.overlaps, used))), "a small one between them")
