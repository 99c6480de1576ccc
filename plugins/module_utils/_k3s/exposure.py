"""Which nodes strangers may reach, and what closes K3s's ports and the NodePorts to them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from ipaddress import ip_address
from typing import Any

from .._node.facts.model import InstalledFilter, NetworkFacts, PortFilter
from . import addresses, pod_routes
from .config import Config, api_port, data_dir

# Also where K3s does not use them today, since a drop-in of the user's may turn them on.
_ALWAYS = {
    "agent": ("10250/tcp", "8472/udp", "5001/tcp"),
    "server": ("10250/tcp", "8472/udp", "5001/tcp", "2379/tcp", "2380/tcp"),
}
# WireGuard answers no stranger, and its peers may roam.
_NEVER = ("51820/udp", "51821/udp")
# Cilium and Calico may give pods addresses outside cluster-cidr.
_OF_OTHER_CNIS = ("lxc*", "cilium_*", "cali*")
_NODE_PORTS = "nodeport-addresses="
_FIRST_MINOR_WITH_PRIMARY = 31


def is_exposed(device: Mapping[str, Any], network: NetworkFacts | None) -> bool:
    """An address behind a cloud's NAT looks private. So only a device behind its gateway is known to be hidden."""
    return not device.get("gateway") or bool(device.get("public_ip")) or bool(network and has_public_address(network))


def has_public_address(network: NetworkFacts) -> bool:
    return any(ip_address(entry["address"]).is_global for entry in network["addresses"])


def own_subnets(config: Config, network: NetworkFacts) -> list[str]:
    """A public IPv6 prefix is the site's own on a link whose IPv4 subnet is private."""
    entries = list(filter(None, (addresses.entry_for(network, address) for address in config.get("node-ip", []))))
    lans = {entry["interface"] for entry in entries if addresses.is_private(entry["address"])}
    whole = (
        f"{it['address']}/{it['prefix']}"
        if ":" in it["address"] and it["interface"] in lans
        else addresses.site_cidrs(it, ())[0]
        for it in entries
    )
    return [each.cidr for each in addresses.parse(whole)]


def node_addresses(config: Config, network: NetworkFacts) -> list[str]:
    """All that the node's packets to its peers may come from."""
    external = config.get("node-external-ip", [])
    named = [*config.get("node-ip", []), *([external] if isinstance(external, str) else external)]
    of_flannel = (entry["address"] for entry in pod_routes.flannel_addresses(config, network))
    return [*(address for each in named for address in each.split(",")), *of_flannel]


def closed_ports(role: str, in_use: Iterable[str]) -> list[str]:
    return sorted({*_ALWAYS[role], *in_use}.difference(_NEVER), key=lambda port: int(re.split("[-/]", port)[0]))


def port_filter(
    ports: list[str], config: Config, server: Config, site: Iterable[str], api_clients: Sequence[str]
) -> PortFilter:
    return {
        "ports": ports,
        "interfaces": ["lo", *(_OF_OTHER_CNIS if server.get("flannel-backend") == "none" else ())],
        "sources": outermost([*site, *server.get("cluster-cidr", ()), *server.get("service-cidr", ())]),
        "api_clients": outermost(api_clients),
        "api_port": api_port(server),
        "data_dir": data_dir(config),
    }


def widened(installed: InstalledFilter | None, sources: Iterable[str]) -> PortFilter | None:
    """The rules that a node has, with these sources too. None if it has none, or they let those in already."""
    if not installed or not (settings := installed["settings"]):
        return None
    wider = outermost([*settings["sources"], *sources])
    return None if wider == settings["sources"] else {**settings, "sources": wider}


def outermost(texts: Iterable[str]) -> list[str]:
    """In order, less the names and the ranges that lie in others, which nft refuses."""
    kept: list[addresses.Range] = []
    for each in sorted(addresses.parse(texts), key=lambda each: (each.first, -each.last)):
        if not kept or not kept[-1].holds(each):
            kept.append(each)
    return [each.cidr for each in kept]


def node_ports(config: Config, running: Config, version: str, asked: bool | None, if_new: bool) -> dict[str, Any]:
    """`config`, with NodePorts closed where that is due. Unasked, a node that has joined stays as it is."""
    closes = (closes_node_ports(running) if running else if_new) if asked is None else asked
    return _with_node_ports_closed(config, running, version) if closes else dict(config)


def closes_node_ports(config: Config) -> bool:
    return any(argument in config.get("kube-proxy-arg", []) for argument in _node_port_arguments(config))


def _with_node_ports_closed(config: Config, running: Config, version: str) -> dict[str, Any]:
    """NodePorts are forwarded, so they pass every input rule. Only kube-proxy can keep them to the node's address."""
    arguments = config.get("kube-proxy-arg", [])
    if any(_NODE_PORTS in argument for argument in arguments):
        return dict(config)
    primary, spelt_out = _node_port_arguments(config)
    minor = re.match(r"v1\.(\d+)", version)
    is_old = minor and int(minor[1]) < _FIRST_MINOR_WITH_PRIMARY
    # To respell it after an upgrade would restart K3s.
    argument = spelt_out if is_old or spelt_out in running.get("kube-proxy-arg", []) else primary
    return {**config, "kube-proxy-arg": [*arguments, argument]}


def _node_port_arguments(config: Config) -> tuple[str, str]:
    own = ",".join(each.cidr for each in addresses.parse(config.get("node-ip", [])))
    return f"{_NODE_PORTS}primary", f"{_NODE_PORTS}{own}"
