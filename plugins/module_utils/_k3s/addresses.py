"""A node's own address, the ranges that make up its site, and ranges that clash with them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Any

from .._base.findings import Finding

_MADE_BY_KUBERNETES = re.compile(r"cni\d|flannel|veth|kube-|cilium|cali|tunl|vxlan\.calico|nodelocaldns")
_LOCAL_BRIDGE = re.compile(r"docker|br-|virbr|lxdbr|podman|l4tbr")


def own_address(network: Mapping[str, Any], preferred: Iterable[str]) -> dict[str, Any] | None:
    """The first preferred address that the node has; else a private one, nearest the default route."""
    candidates = [entry for entry in network["addresses"] if not _MADE_BY_KUBERNETES.match(entry["interface"])]
    for address in preferred:
        if entry := entry_for(network, address):
            return entry
    default_interfaces = {route["interface"] for route in network["routes"] if route["to"] == "default"}
    return min(
        (entry for entry in candidates if not _LOCAL_BRIDGE.match(entry["interface"])),
        key=lambda entry: (
            ip_address(entry["address"]).version,
            not is_private(entry["address"]),
            entry["interface"] not in default_interfaces,
        ),
        default=None,
    )


def entry_for(network: Mapping[str, Any], address: str) -> dict[str, Any] | None:
    return next((entry for entry in network["addresses"] if entry["address"] == address), None)


def is_private(address: str) -> bool:
    try:
        return not ip_address(address).is_global
    except ValueError:
        return False


def site_cidrs(own: Mapping[str, Any], peers: Iterable[str]) -> list[str]:
    """The node's subnet, unless that is a public one shared with strangers, and each peer outside it."""
    prefix = f"/{own['prefix']}" if is_private(own["address"]) else ""
    subnet = ip_network(own["address"] + prefix, strict=False)
    outside = {network for network in _networks(peers) if not _overlap(network, subnet)}
    return [str(subnet), *sorted(map(str, outside))]


def overlaps(ranges: Mapping[str, list[str]], network: Mapping[str, Any], site: Iterable[str]) -> list[Finding]:
    """`ranges` holds cluster-cidr and service-cidr."""
    attached = [
        f"{entry['address']}/{entry['prefix']}"
        for entry in network["addresses"]
        if not _MADE_BY_KUBERNETES.match(entry["interface"])
    ]
    routed = [route["to"] for route in network["routes"] if not _MADE_BY_KUBERNETES.match(route["interface"] or "")]
    findings = []
    for key, cidrs in ranges.items():
        others = [cidr for other, theirs in ranges.items() if other > key for cidr in theirs]
        remedy = f"Set {key} in the server's k3s_config to a range that the site does not use."
        for cidr in _networks(cidrs):
            if clash := _first_overlap(cidr, [*attached, *site, *others]):
                findings.append(Finding("ranges", f"{key} {cidr} overlaps {clash}, which is in use", remedy))
            elif clash := _first_overlap(cidr, routed):
                problem = f"{key} {cidr} hides part of the route to {clash}"
                findings.append(Finding("ranges", problem, remedy, blocking=False))
    return findings


def _first_overlap(cidr: IPv4Network | IPv6Network, others: Iterable[str]) -> IPv4Network | IPv6Network | None:
    return next((other for other in _networks(others) if _overlap(cidr, other)), None)


def _overlap(one: IPv4Network | IPv6Network, other: IPv4Network | IPv6Network) -> bool:
    return one.version == other.version and one.overlaps(other)


def _networks(texts: Iterable[str]) -> list[IPv4Network | IPv6Network]:
    """Those that are addresses or ranges: a peer may be known by name, and a route may be `default`."""
    networks = []
    for text in texts:
        try:
            networks.append(ip_network(text, strict=False))
        except ValueError:
            continue
    return networks
