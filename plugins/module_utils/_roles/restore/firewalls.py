"""What a restore changes in firewalls: enough for the nodes to come back, with no port left open to strangers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..._input import variables
from ..._k3s import addresses, exposure, firewall
from ..._node.facts.model import PortFilter
from ..._node.firewall.rules import Openings
from ..._node.k3s.layout import ADOPTED
from .model import Config, Host


def openings(host: Host, config: Config, configs: Iterable[Config]) -> Openings | None:
    """For a re-imaged server's ufw or firewalld. The rest of its rules are onboard's."""
    firewalls = host.facts["firewall"]
    if host.k3s["config"] or not any(firewalls.values()) or not _setting(host, "manage_firewall", True):
        return None
    own: Any = addresses.entry_for(host.facts["network"], config["node-ip"][0])
    site = _cidrs(host, "site_cidrs") or addresses.site_cidrs(own, _node_ips(configs))
    return firewall.openings_due("server", config, site, [], firewalls, _extra_ports(host))


def port_filter(host: Host, config: Config, configs: Iterable[Config]) -> PortFilter | None:
    """A re-imaged server gets its rules again. Other nodes' let in a server that comes back at another address."""
    filtering, network, peers = host.facts["filtering"], host.facts["network"], _node_ips(configs)
    if host.k3s["config"]:
        return exposure.widened(filtering["ours"], peers)
    is_open = exposure.is_exposed(host.firewall.get("device") or {}, network) and not filtering["by_firewall"]
    if not _setting(host, "close_ports", _setting(host, "manage_firewall", True) and is_open and ADOPTED not in config):
        return None
    site = _cidrs(host, "site_cidrs") or [*exposure.own_subnets(config, network), *host.firewall.get("peers", ())]
    sources = [*site, *peers, variables.split_port(host.firewall.get("fixed_address"))[0]]
    ports = exposure.closed_ports("server", firewall.site_ports("server", config, _extra_ports(host)))
    return exposure.port_filter(ports, config, config, sources, _cidrs(host, "api_allowed_cidrs"))


def _node_ips(configs: Iterable[Mapping[str, Any]]) -> list[str]:
    return [address for each in configs for address in each.get("node-ip", [])]


def _setting(host: Host, name: str, usual: bool) -> bool:
    return variables.TRUTH.get(str(host.firewall.get(name)).lower(), usual)


def _cidrs(host: Host, name: str) -> list[str]:
    return variables.read_cidrs(f"k3s_{name}", host.firewall.get(name))[0]


def _extra_ports(host: Host) -> list[str]:
    return variables.read_ports("k3s_extra_ports", host.firewall.get("extra_ports"))[0]
