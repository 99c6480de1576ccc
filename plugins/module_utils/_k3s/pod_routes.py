"""What a node's own addresses and routes mean for the traffic of pods and Services."""

from __future__ import annotations

from ipaddress import ip_address, ip_interface

from .._base.findings import Finding
from .._node.facts.model import Address, NetworkFacts
from . import addresses
from .config import Config


def flannel_addresses(config: Config, network: NetworkFacts) -> list[Address]:
    """One of each family. flannel ignores node-ip, and takes its interface's first: static ones before leases."""
    defaults = (route["interface"] for route in network["routes"] if route["to"] == "default")
    interface = config.get("flannel-iface") or next(defaults, None) or network.get("ipv6_default")
    on_it = [entry for entry in network["addresses"] if entry["interface"] == interface]
    on_it.sort(key=lambda entry: (entry.get("dynamic", False), entry.get("secondary", False)))
    families = dict.fromkeys(":" in address for address in config.get("node-ip", []))
    firsts = (next((entry for entry in on_it if (":" in entry["address"]) == is_6), None) for is_6 in families)
    return list(filter(None, firsts))


def check_flannel(config: Config, server: Config, network: NetworkFacts, may_block: bool) -> list[Finding]:
    if server.get("flannel-backend") == "none" or server.get("flannel-external-ip"):
        return []
    findings = []
    own = list(filter(None, (addresses.entry_for(network, address) for address in config.get("node-ip", []))))
    for taken in flannel_addresses(config, network):
        theirs = ip_address(taken["address"])
        # One on another interface was chosen for flannel on purpose.
        for entry in (each for each in own if each["interface"] == taken["interface"] and each != taken):
            subnet = ip_interface(f"{entry['address']}/{entry['prefix']}").network
            if subnet.version == theirs.version:
                problem = (
                    f"flannel takes {theirs} of {entry['interface']}, not the node's address {entry['address']}, "
                    "so other nodes send their pods' traffic there"
                )
                remedy = (
                    f"Make {entry['address']} that interface's first static address, move {theirs} to another "
                    "interface, or make it the node's address (privateIp, or k3s_node_ip)."
                )
                findings.append(Finding("flannel", problem, remedy, may_block and theirs not in subnet))
    return findings


def check_default_route(server: Config, network: NetworkFacts) -> list[Finding]:
    """kube-proxy sees only packets that have a route. The facts hold IPv4 routes alone."""
    routed = addresses.parse("0.0.0.0/0" if each["to"] == "default" else each["to"] for each in network["routes"])
    services = addresses.parse(cidr for cidr in server["service-cidr"] if ":" not in cidr)
    if all(any(route.holds(cidr) for route in routed) for cidr in services):
        return []
    problem = (
        f"there is no default route, so this host and its hostNetwork pods cannot reach Services in {services[0].cidr}"
    )
    remedy = "Set network_route_workers to true, or give it a lasting default route: one to a dummy interface will do."
    return [Finding("routing", problem, remedy, blocking=False)]
