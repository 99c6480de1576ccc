"""The routes that a site's nodes need through their gateway."""

from __future__ import annotations

from ipaddress import IPv4Network

from ..._base.findings import Finding
from ..._node.facts.model import Route
from ..._node.network.model import StaticRoute
from . import ranges
from .hosts import Host

Routes = tuple[list[StaticRoute], list[Finding]]


def uplinks(host: Host) -> list[str]:
    """The interfaces of its default routes. K3s's air-gap guide has people add one that leads nowhere."""
    interfaces = (route["interface"] for route in ranges.own_routes(host.network) if route["to"] == "default")
    return sorted({name for name in interfaces if name and not name.startswith("dummy")})


def check_gateway(gateway: Host) -> list[Finding]:
    if uplinks(gateway):
        return []
    problem = f"the gateway {gateway.name} has no default route to share"
    remedy = "Give it one, name another host in network_gateway, or set network_route_workers to false."
    return [Finding("routing", problem, remedy)]


def to_tunnel(node: Host, cidr: str, gateway: str) -> Routes:
    """None is needed where the node's own routes lead to the gateway's address already."""
    covering = [route for route in ranges.own_routes(node.network) if _covers(route, cidr)]
    best = max(covering, key=lambda route: _destination(route).prefixlen, default=None)
    if best and best["via"] == gateway:
        return [], []
    if route := _through(node, cidr, gateway):
        return [route], []
    problem = f"{node.name} is not on the gateway's link, so it cannot be given a route to the tunnel"
    return [], [Finding("routing", problem, f"Have its router send {cidr} to {gateway}.", blocking=False)]


def to_outside(node: Host, gateway: str) -> Routes:
    if uplinks(node):
        return [], []
    if not (route := _through(node, "default", gateway)):
        problem = f"{node.name} has no default route, and is not on the link of the gateway's address {gateway}"
        return [], [Finding("routing", problem, "Give it a default route through its own router.", blocking=False)]
    if node.network.get("nameservers"):
        return [route], []
    remedy = (
        "The gateway routes but does not resolve. Unless your mirrors go by address, set a public or upstream "
        "resolver in /etc/resolv.conf or, for systemd-resolved, as DNS= in resolved.conf."
    )
    return [route], [Finding("routing", f"{node.name} has no DNS server", remedy, blocking=False)]


def _through(node: Host, to: str, gateway: str) -> StaticRoute | None:
    for entry in node.network["addresses"]:
        if ranges.first_overlap(gateway, ranges.attached([entry])):
            return {"to": to, "via": gateway, "interface": entry["interface"]}
    return None


def _destination(route: Route) -> IPv4Network:
    return IPv4Network("0.0.0.0/0" if route["to"] == "default" else route["to"], strict=False)


def _covers(route: Route, cidr: str) -> bool:
    return _destination(route).supernet_of(IPv4Network(cidr))
