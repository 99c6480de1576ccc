"""A cluster's hosts as the network role sees them: their variables, their gateway, and who is outside its site."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network, collapse_addresses, ip_address, ip_network
from typing import Any, cast

from ..._base.findings import Finding
from ..._input.variables import TRUTH, invalid, items
from ..._node.facts.model import Address, NetworkFacts, NodeFacts
from ..._node.network.model import Managed, Options, Settings
from .. import addresses, families
from ..config import Config
from .ranges import attached, first_overlap

DEFAULTS = Options(tunnel_cidr="10.44.0.0/16", tunnel_port=51830, tunnel_mtu=1380, route_workers=False, endpoint=None)
_UNKNOWN_NETWORK = NetworkFacts(
    addresses=[], routes=[], ipv6_default=None, nameservers=[], managed=None, listening=[], iptables=None
)
_UNMANAGED = Managed(settings={}, peers={}, public_key=None, heard={}, running=[])
_ENDPOINT = re.compile(r"(\[[0-9a-f:]+\]|[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?)\.?(?::(\d{1,5}))?")


@dataclass(frozen=True)
class Host:
    """`facts` is None unless this run has read them. `reaches` is None unless it has tried the way to the server."""

    name: str
    role: str
    in_play: bool
    variables: Mapping[str, Any] = field(default_factory=dict)
    facts: NodeFacts | None = None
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

    @cached_property
    def config(self) -> Config:
        running = self.facts["k3s"]["config"] if self.facts else {}
        return {**running, **(self.given("k3s_config") or {})}

    @property
    def network(self) -> NetworkFacts:
        return self.facts["network"] if self.facts else _UNKNOWN_NETWORK

    @property
    def joined(self) -> bool:
        return bool(self.facts and self.facts["k3s"]["joined"])

    @property
    def has_firewall(self) -> bool:
        return bool(self.facts and any(self.facts["firewall"].values()))

    @property
    def keeps_own_firewall(self) -> bool:
        return TRUTH.get(str(self.given("k3s_manage_firewall")).lower()) is False

    @property
    def managed(self) -> Managed:
        """What the role has set up on it before."""
        return self.network["managed"] or _UNMANAGED

    @property
    def is_managed(self) -> bool:
        return bool(self.network["managed"])

    @property
    def applied(self) -> Settings:
        return self.managed["settings"] or {}

    @property
    def tunnel_address(self) -> str | None:
        """The one that it has as a worker. A gateway is told by its port."""
        tunnel = self.applied.get("tunnel")
        return tunnel["address"].partition("/")[0] if tunnel and not tunnel["port"] else None

    @property
    def forced(self) -> bool | None:
        return TRUTH.get(str(self.given("network_tunnel")).lower())

    @cached_property
    def site_entry(self) -> Address | None:
        """The address, prefix and interface that K3s takes without a tunnel."""
        named = [*items(self.config.get("node-ip")), str(self.given("k3s_node_ip"))]
        named += families.on_interface(self.network, str(self.config.get("flannel-iface")))
        through_ssh = addresses.if_inside(self.network, self.ssh_address)
        entry = addresses.own_address(self.network, [*named, *through_ssh])
        return entry if entry and is_ipv4(entry["address"]) else None

    @cached_property
    def address(self) -> str | None:
        if entry := self.site_entry:
            return entry["address"]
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
    return usual, [invalid("network_gateway", f"is {name!r}", remedy)] if name is not None else []


def is_tunnelled(host: Host, gateway: Host) -> bool | None:
    """None where this run cannot tell, or not before it has tried the way to the server."""
    if host.name == gateway.name:
        return False
    peer = gateway.managed["peers"].get(host.name)
    if not host.facts:
        return True if peer else False if _seems_in_site(host, gateway) else None
    if host.joined:
        # The gateway's record covers a worker that has lost its own.
        own = {host.tunnel_address, peer["allowed"][0].partition("/")[0] if peer else None}
        return bool(own.intersection(items(host.facts["k3s"]["config"].get("node-ip"))))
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
    return not host.forced or bool(host.address and first_overlap(host.address, attached(gateway.network["addresses"])))


def check_choice(host: Host, tunnelled: bool | None, gateway: Host) -> list[Finding]:
    given = host.given("network_tunnel")
    if host.forced is None and str(given or "auto").lower() != "auto":
        return [invalid("network_tunnel", f"is {given!r}", "Write auto, true or false.")]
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


def read_options(hosts: Sequence[Host], gateway: Host) -> tuple[Options, list[Finding]]:
    """The site's options. One that no host sets keeps the value that the gateway has."""
    options: dict[str, Any] = {**DEFAULTS, **gateway.applied.get("options", DEFAULTS)}
    findings = []
    for name, (read, remedy) in _READERS.items():
        if (value := site_wide([gateway, *hosts], f"network_{name}")) is not None:
            try:
                options[name] = read(",".join(items(value)) if read is _cidrs else str(value).lower())
            except (KeyError, ValueError):
                findings.append(invalid(f"network_{name}", f"is {value!r}", remedy))
    return cast(Options, options), findings


def changed_variables(options: Options, gateway: Host) -> list[str]:
    """Those that are new to the site's running nodes. A first tunnel takes nothing from them, whatever its options."""
    if "options" not in gateway.applied:
        return ["network_route_workers"] * options["route_workers"]
    before = {**DEFAULTS, **gateway.applied["options"]}
    return [f"network_{name}" for name, value in options.items() if value != before.get(name)]


def endpoint_of(gateway: Host, options: Options) -> tuple[str, int] | None:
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
    "route_workers": (TRUTH.__getitem__, "Write true or false."),
    "endpoint": (_endpoint, "Write HOST or HOST:PORT, with an IPv6 address in brackets."),
}
