"""A node's own address, the ranges that make up its site, and ranges that clash with them."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_address, ip_network
from itertools import takewhile
from typing import NamedTuple

from .._base.findings import Finding
from .._node.facts.model import Address, NetworkFacts

MADE_BY_KUBERNETES = re.compile(r"cni\d|flannel|veth|kube-|cilium|cali|tunl|vxlan\.calico|nodelocaldns")
_LOCAL_BRIDGE = re.compile(r"docker|br-|virbr|lxdbr|podman|l4tbr")
_CARRIERS = ip_network("100.64.0.0/10")


class Range(NamedTuple):
    """Its ends are numbers, IPv6 above IPv4, since comparing `ipaddress` objects would be most of a plan's cost."""

    first: int
    last: int
    cidr: str

    def holds(self, other: Range) -> bool:
        return self.first <= other.first and other.last <= self.last

    def overlaps(self, other: Range) -> bool:
        return self.first <= other.last and other.first <= self.last


def own_address(network: NetworkFacts, preferred: Iterable[str]) -> Address | None:
    """The first preferred address that the node has; else a private one, nearest the default route."""
    candidates = [entry for entry in network["addresses"] if not MADE_BY_KUBERNETES.match(entry["interface"])]
    for address in preferred:
        if entry := entry_for(network, address):
            return entry
    default_interfaces = {route["interface"] for route in network["routes"] if route["to"] == "default"}
    return min(
        (entry for entry in candidates if not _LOCAL_BRIDGE.match(entry["interface"])),
        key=lambda entry: (
            ip_address(entry["address"]).version,
            not is_private(entry["address"]),
            ip_address(entry["address"]).is_global,
            entry["interface"] not in default_interfaces,
        ),
        default=None,
    )


def entry_for(network: NetworkFacts, address: str) -> Address | None:
    return next((entry for entry in network["addresses"] if entry["address"] == address), None)


def is_private(address: str) -> bool:
    """Not so one in a carrier's range, whose neighbours are its other customers."""
    try:
        return not ip_address(address).is_global and ip_address(address) not in _CARRIERS
    except ValueError:
        return False


def if_inside(network: NetworkFacts, address: str) -> list[str]:
    """The address, if it is private or a mesh VPN's. Those use the carriers' range too, but not as an uplink."""
    entry = entry_for(network, address)
    uplinks = {route["interface"] for route in network["routes"] if route["to"] == "default"}
    is_mesh = bool(entry and ip_address(address) in _CARRIERS and entry["interface"] not in uplinks)
    return [address] * (is_private(address) or is_mesh)


def site_cidrs(own: Address, peers: Iterable[str], covered: Sequence[str] = ()) -> list[str]:
    """The node's subnet, unless that is a public one shared with strangers, then the peers outside it and `covered`.

    Adjacent peers are merged, but no range has an address that is not a peer's.
    """
    (subnet,) = parse([own["address"] + (f"/{own['prefix']}" if is_private(own["address"]) else "")])
    blocks, cidrs = _merged(tuple(peers), tuple(covered))
    start = bisect_left(blocks, subnet.first, key=lambda block: block.first)
    end = bisect_right(blocks, subnet.last, key=lambda block: block.last)
    return [subnet.cidr, *cidrs[:start], *cidrs[max(start, end) :]]


@lru_cache(maxsize=256)
def keep_spelling(site: tuple[str, ...], no_proxy: tuple[str, ...]) -> tuple[str, ...]:
    """`site` as a node's NO_PROXY lists it, if that is the same addresses. To write them anew would restart K3s."""
    if site[0] not in no_proxy:
        return site
    blocks, cidrs = _merged(site)

    def is_of_site(entry: str) -> bool:
        found = _range(entry) if "/" in entry else None
        return found is not None and any(block.holds(found) for block in blocks)

    listed = tuple(takewhile(is_of_site, no_proxy[no_proxy.index(site[0]) :]))
    return listed if _merged(listed)[1] == cidrs else site


def overlaps(ranges: Mapping[str, list[str]], network: NetworkFacts, site: Iterable[str]) -> list[Finding]:
    """`ranges` holds cluster-cidr and service-cidr."""
    attached = [
        f"{entry['address']}/{entry['prefix']}"
        for entry in network["addresses"]
        if not MADE_BY_KUBERNETES.match(entry["interface"])
    ]
    routed = [route["to"] for route in network["routes"] if not MADE_BY_KUBERNETES.match(route["interface"] or "")]
    findings = []
    for key, cidrs in ranges.items():
        others = [cidr for other, theirs in ranges.items() if other > key for cidr in theirs]
        remedy = f"Set {key} in the server's k3s_config to a range that the site does not use."
        for each in parse(cidrs):
            if clash := _first_overlap(each, [*attached, *site, *others]):
                findings.append(Finding("ranges", f"{key} {each.cidr} overlaps {clash}, which is in use", remedy))
            elif clash := _first_overlap(each, routed):
                problem = f"{key} {each.cidr} hides part of the route to {clash}"
                findings.append(Finding("ranges", problem, remedy, blocking=False))
    return findings


def _first_overlap(one: Range, others: Iterable[str]) -> str | None:
    return next((other.cidr for other in parse(others) if one.overlaps(other)), None)


# All of a cluster's hosts ask about the same peers.
@lru_cache(maxsize=256)
def _merged(texts: tuple[str, ...], covered: tuple[str, ...] = ()) -> tuple[list[Range], list[str]]:
    """The fewest ranges that hold just these addresses, in order, and their text."""
    left_out = parse(covered)
    networks = [ip_network(each.cidr) for each in parse(texts) if not any(out.holds(each) for out in left_out)]
    cidrs = [
        *map(str, collapse_addresses(each for each in networks if isinstance(each, IPv4Network))),
        *map(str, collapse_addresses(each for each in networks if isinstance(each, IPv6Network))),
    ]
    return parse(cidrs), cidrs


def parse(texts: Iterable[str]) -> list[Range]:
    """Those that are addresses or ranges: a peer may be known by name, and a route may be `default`."""
    return list(filter(None, map(_range, texts)))


@lru_cache(maxsize=1 << 15)
def _range(text: str) -> Range | None:
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        return None
    first = int(network.network_address) + (1 << 32 if network.version == 6 else 0)
    return Range(first, first + network.num_addresses - 1, str(network))
