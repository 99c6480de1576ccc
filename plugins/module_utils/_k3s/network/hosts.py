"""A cluster's hosts as the network role sees them: their variables, their gateway, and who is outside its site."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, collapse_addresses, ip_address, ip_network
from typing import Any

from ..._base.findings import Finding
from ..._input import variables as settings
from .. import addresses
from .ranges import attached, first_overlap

DEFAULTS = {"tunnel_cidr": "10.44.0.0/16", "tunnel_port": 51830, "tunnel_mtu": 1380, "route_workers": False}
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_ENDPOINT = re.compile(r"(\[[0-9a-f:]+\]|[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?)\.?(?::(\d{1,5}))?")


@dataclass(frozen=True)
class Host:
    """`facts` is None unless this run has read them. `reaches` is None unless it has tried the way to the server."""

    name: str
    role: str
    in_play: bool
    variables: Mapping[str, Any] = field(default_factory=dict)
    facts: Mapping[str, Any] | None = None
    reaches: bool | None = None

    def given(self, variable: str) -> Any:
        value = self.variables.get(variable)
        return (value.strip() or None) if isinstance(value, str) else value

    @property
    def device(self) -> Mapping[str, Any]:
        return self.given("accelfleet_device") or {}

    @property
    def profile(self) -> str | None:
        return self.device.get("provider")

    @property
    def ssh_address(self) -> str:
        return str(self.given("ansible_host") or self.name)

    @property
    def ssh_port(self) -> int:
        return int(self.given("ansible_port") or 22)

    @property
    def config(self) -> Mapping[str, Any]:
        running = self.facts["k3s"]["config"] if self.facts else {}
        return {**running, **(self.given("k3s_config") or {})}

    @property
    def network(self) -> Mapping[str, Any]:
        return self.facts["network"] if self.facts else {"addresses": [], "routes": []}

    @property
    def joined(self) -> bool:
        return bool(self.facts and self.facts["k3s"]["joined"])

    @property
    def has_firewall(self) -> bool:
        return bool(self.facts and any(self.facts["firewall"].values()))

    @property
    def keeps_own_firewall(self) -> bool:
        return _TRUTH.get(str(self.given("k3s_manage_firewall")).lower()) is False

    @property
    def managed(self) -> Mapping[str, Any]:
        """What the role has set up on it before."""
        return self.network.get("managed") or {}

    @property
    def applied(self) -> Mapping[str, Any]:
        return self.managed.get("settings") or {}

    @property
    def tunnel_address(self) -> str | None:
        """The one that it has as a worker. A gateway is told by its port."""
        tunnel = self.applied.get("tunnel")
        return tunnel["address"].partition("/")[0] if tunnel and not tunnel["port"] else None

    @property
    def forced(self) -> bool | None:
        return _TRUTH.get(str(self.given("network_tunnel")).lower())

    @property
    def site_entry(self) -> dict[str, Any] | None:
        """The address, prefix and interface that K3s takes without a tunnel."""
        named = [*settings.items(self.config.get("node-ip")), str(self.given("k3s_node_ip"))]
        through_ssh = [self.ssh_address] if addresses.is_private(self.ssh_address) else []
        entry = addresses.own_address(self.network, [*named, *through_ssh])
        return entry if entry and is_ipv4(entry["address"]) else None

    @property
    def address(self) -> str | None:
        if entry := self.site_entry:
            return str(entry["address"])
        declared = str(self.given("k3s_node_ip") or self.ssh_address)
        return declared if is_ipv4(declared) else None


def is_ipv4(text: str) -> bool:
    try:
        return isinstance(ip_address(text), IPv4Address)
    except ValueError:
        return False


def site_wide(hosts: Sequence[Host], variable: str) -> Any:
    return next((value for host in hosts if (value := host.given(variable)) is not None), None)


def choose_gateway(hosts: Sequence[Host], server: Host) -> tuple[Host, list[Finding]]:
    """The host that is named; else the one that serves already; else the server's way in; else a server."""
    at_home = [host for host in hosts if host.profile == server.profile]
    jumps = {host.device.get("gateway") for host in at_home}
    usual = min(
        (host for host in at_home if host.role == "server" or host.device.get("type") == "gateway"),
        key=lambda host: (host.name not in jumps, host.device.get("type") != "gateway"),
    )
    usual = next((host for host in hosts if host.applied.get("forward")), usual)
    name = site_wide(hosts, "network_gateway")
    if named := next((host for host in hosts if host.name == name), None):
        return named, []
    remedy = f"Name one of the cluster's hosts as the inventory does, such as {usual.name}."
    return usual, [settings.invalid("network_gateway", f"is {name!r}", remedy)] if name is not None else []


def is_tunnelled(host: Host, gateway: Host) -> bool | None:
    """None where this run cannot tell, or not before it has tried the way to the server."""
    if host.name == gateway.name:
        return False
    peer = gateway.managed.get("peers", {}).get(host.name)
    if not host.facts:
        return True if peer else False if _seems_in_site(host, gateway) else None
    if host.joined:
        # The gateway's record covers a worker that has lost its own.
        own = {host.tunnel_address, peer and peer["allowed"][0].partition("/")[0]}
        return bool(own.intersection(settings.items(host.facts["k3s"]["config"].get("node-ip"))))
    if host.forced is not None:
        return host.forced
    if host.tunnel_address or peer:
        return True
    if host.profile == gateway.profile:
        return False
    return None if host.reaches is None else not host.reaches


def _seems_in_site(host: Host, gateway: Host) -> bool:
    if host.name in gateway.applied.get("nodes", {}):
        return True
    if host.profile != gateway.profile:
        return False
    # With `-e network_tunnel=true --limit NEW` every host has the variable, and only that one is meant.
    return not host.forced or bool(host.address and first_overlap(host.address, attached(gateway.network)))


def check_choice(host: Host, tunnelled: bool | None, gateway: Host) -> list[Finding]:
    given = host.given("network_tunnel")
    if host.forced is None and str(given or "auto").lower() != "auto":
        return [settings.invalid("network_tunnel", f"is {given!r}", "Write auto, true or false.")]
    if host.role == "server" and (tunnelled or (host.forced and host.name != gateway.name)):
        remedy = (
            "Servers must share a network. Make it an agent (k3s_role: agent, or the group k3s_agents), or give it a "
            "cluster of its own. If it is in the site after all, set its network_tunnel to false."
        )
        return [Finding("tunnel", f"this server is outside the site of {gateway.name}", remedy)]
    if host.joined and host.forced not in (None, tunnelled) and host.name != gateway.name:
        problem = f"this node joined {'through' if tunnelled else 'without'} a tunnel, and its address cannot change"
        remedy = "Leave network_tunnel unset for it, or take it out with remove_nodes and onboard it again."
        return [Finding("tunnel", problem, remedy, code="conflict")]
    return []


def read_options(hosts: Sequence[Host], gateway: Host) -> tuple[dict[str, Any], list[Finding]]:
    """The site's options. One that no host sets keeps the value that the gateway has."""
    options, findings = {**DEFAULTS, "endpoint": None, **gateway.applied.get("options", {})}, []
    for name, (read, remedy) in _READERS.items():
        if (value := site_wide([gateway, *hosts], f"network_{name}")) is not None:
            try:
                options[name] = read(",".join(settings.items(value)) if read is _cidrs else str(value).lower())
            except (KeyError, ValueError):
                findings.append(settings.invalid(f"network_{name}", f"is {value!r}", remedy))
    return options, findings


def endpoint_of(gateway: Host, options: Mapping[str, Any]) -> tuple[str, int] | None:
    """Where workers dial."""
    try:
        text = _endpoint(str(options["endpoint"] or gateway.device.get("public_ip") or gateway.ssh_address).lower())
    except ValueError:
        return None
    host, colon, port = text.rpartition(":")
    return (host, int(port)) if colon and port.isdecimal() else (text, options["tunnel_port"])


def _endpoint(text: str) -> str:
    if text.count(":") > 1 and not text.startswith("["):
        text = f"[{ip_address(text)}]"
    if not (match := _ENDPOINT.fullmatch(text)):
        raise ValueError(text)
    return f"{match[1]}:{_within(1, 65535)(match[2])}" if match[2] else match[1]


def _within(lowest: int, highest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not lowest <= int(text) <= highest:
            raise ValueError(text)
        return int(text)

    return read


def _cidr(text: str) -> str:
    cidr = ip_network(text, strict=False)
    unusable = cidr.is_global or cidr.is_loopback or cidr.is_multicast or cidr.is_link_local or cidr.is_reserved
    if cidr.version != 4 or unusable or not 8 <= cidr.prefixlen <= 30:
        raise ValueError(text)
    return str(cidr)


def _cidrs(text: str) -> list[str]:
    """Strict, since 192.0.2.50/24 may be meant for one host and would open them all."""
    return [str(cidr) for cidr in collapse_addresses(IPv4Network(each) for each in text.split(",") if each)]


_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "tunnel_cidr": (_cidr, "Give a private IPv4 range from /8 to /30, such as 10.44.0.0/16."),
    "tunnel_port": (_within(1, 65535), "Give a UDP port from 1 to 65535."),
    "tunnel_mtu": (_within(1000, 8920), "Give a number from 1000 to 8920: the path's MTU less 80."),
    "tunnel_allowed_cidrs": (_cidrs, "List IPv4 addresses or ranges, such as 192.0.2.50 or 192.0.2.64/28."),
    "route_workers": (_TRUTH.__getitem__, "Write true or false."),
    "endpoint": (_endpoint, "Write HOST or HOST:PORT, with an IPv6 address in brackets."),
}
