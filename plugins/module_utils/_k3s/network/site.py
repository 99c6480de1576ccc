"""A site as its tunnel needs to know it, and the layouts in which a tunnel cannot work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Network, collapse_addresses

from ..._base.findings import Finding
from ..._input import variables
from ..._node.facts.model import Address
from ..._node.network.model import Options
from .. import addresses
from . import ranges
from .hosts import Host, endpoint_of, is_ipv4, site_wide

_KUBERNETES_RANGES = {"cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16"}


@dataclass(frozen=True)
class Site:
    """`nodes` are in the site, the gateway among them. `lan` is the gateway's address, prefix and interface there."""

    gateway: Host
    lan: Address
    server: Host
    nodes: Sequence[Host]
    workers: Sequence[Host]
    options: Options
    # The addresses of nodes that still run, but are not in this inventory.
    unlisted: Mapping[str, str] = field(default_factory=dict)

    @property
    def cidr(self) -> str:
        return self.options["tunnel_cidr"]

    @cached_property
    def node_addresses(self) -> dict[str, str]:
        """For a node that this run did not visit, the gateway's record is better than the inventory's word."""
        recorded = self.gateway.applied.get("nodes", {})
        known = {node.name: (not node.facts and recorded.get(node.name)) or node.address for node in self.nodes}
        return {**self.unlisted, **{name: address for name, address in known.items() if address}}

    @cached_property
    def fixed_address(self) -> str:
        return variables.split_port(site_wide([*self.nodes, *self.workers], "k3s_fixed_address"))[0]

    @cached_property
    def cluster_addresses(self) -> list[str]:
        # A public address in front of the servers needs no tunnel.
        fixed = filter(addresses.is_private, [str(self.fixed_address)])
        return [*self.node_addresses.values(), *fixed]

    @cached_property
    def ranges(self) -> list[str]:
        return [str(cidr) for cidr in ranges.ipv4(addresses.site_cidrs(self.lan, self.cluster_addresses))]

    @property
    def allowed(self) -> list[str]:
        return list(self.options.get("tunnel_allowed_cidrs", ()))

    @cached_property
    def reachable(self) -> list[str]:
        """What the gateway lets a worker open a connection to. Pods and Services are reached through their nodes."""
        return [str(cidr) for cidr in collapse_addresses(ranges.ipv4([*self.cluster_addresses, *self.allowed]))]

    @cached_property
    def routed(self) -> list[str]:
        """What a worker sends into the tunnel. It has the whole subnet, so a new node there needs no run on it."""
        return [*self.ranges, *(cidr for cidr in self.allowed if not any(holds(own, cidr) for own in self.ranges))]

    @cached_property
    def kubernetes_ranges(self) -> dict[str, list[str]]:
        config = self.server.config
        return {key: variables.items(config.get(key) or usual) for key, usual in _KUBERNETES_RANGES.items()}

    @cached_property
    def endpoint(self) -> tuple[str, int] | None:
        """None if the gateway has no address but one in the site."""
        endpoint = endpoint_of(self.gateway, self.options)
        if not endpoint or endpoint[0] == "localhost":
            return None
        inside = ranges.ipv4([*self.ranges, "127.0.0.0/8"])
        return None if any(ranges.first_overlap(str(each), inside) for each in ranges.ipv4(endpoint[:1])) else endpoint

    @cached_property
    def move_the_tunnel(self) -> str:
        used = ranges.ipv4([*self.routed, *(cidr for each in self.kubernetes_ranges.values() for cidr in each)])
        for host in (*self.nodes, *self.workers):
            used += ranges.attached(host.network["addresses"])
            routed = ranges.ipv4(route["to"] for route in ranges.own_routes(host.network))
            used += [route for route in routed if route.prefixlen >= 16]
        return f"Set network_tunnel_cidr to a range that nobody uses, such as {ranges.free_range(used)}."


def site_faults(site: Site) -> Iterator[Finding]:
    """What keeps every worker out."""
    gateway, port, hub = site.gateway, site.options["tunnel_port"], site.gateway.applied.get("tunnel")
    if not site.endpoint:
        remedy = (
            f"Give it a public address, or forward UDP port {port} to it and set network_endpoint to the router's. "
            "If another host has the way in, name it in network_gateway."
        )
        yield Finding("tunnel", f"the gateway {gateway.name} has no address outside its site to dial", remedy)
    if f"{port}/udp" in gateway.network["listening"] and not (hub and hub["port"] == port):
        yield Finding(
            "tunnel", f"UDP port {port} is in use on {gateway.name}", "Set network_tunnel_port to a free one."
        )
    if site.server.config.get("flannel-backend") == "host-gw":
        remedy = "Use the vxlan backend, or give this worker a cluster of its own."
        yield Finding("tunnel", "flannel's host-gw backend needs all nodes on one link", remedy)
    if any(":" in cidr for cidr in site.kubernetes_ranges["cluster-cidr"]):
        remedy = "Join this worker to an IPv4 cluster, or route the networks yourself and set network_tunnel to false."
        yield Finding("tunnel", "the cluster has IPv6 pods, and the tunnel carries only IPv4", remedy)
    yield from _allowed_too_much(site)
    for what, cidrs in {**site.kubernetes_ranges, "the site's": site.ranges}.items():
        if clash := ranges.first_overlap(site.cidr, ranges.ipv4(cidrs)):
            yield Finding("ranges", f"the tunnel's range {site.cidr} overlaps {what} {clash}", site.move_the_tunnel)
            return
    for node in site.nodes:
        if used := ranges.first_clash([site.cidr], node.network, but_via=site.lan["address"]):
            problem = f"the tunnel's range {site.cidr} overlaps {used[1]}, which {node.name} uses"
            yield Finding("ranges", problem, site.move_the_tunnel)
            return


def _allowed_too_much(site: Site) -> Iterator[Finding]:
    """A worker would send these into the tunnel, and lose its pods or the tunnel itself."""
    taken = {**site.kubernetes_ranges, "the tunnel's range": [site.cidr], "the endpoint": (site.endpoint or ("",))[:1]}
    for cidr in site.allowed:
        for what, cidrs in taken.items():
            if clash := ranges.first_overlap(cidr, ranges.ipv4(cidrs)):
                problem = f"has {cidr}, which overlaps {what} {clash}"
                yield variables.invalid("network_tunnel_allowed_cidrs", problem, "List narrower ranges.")


def worker_faults(site: Site, worker: Host) -> Iterator[Finding]:
    for cidr in site.routed[len(site.ranges) :]:
        if clash := ranges.first_clash([cidr], worker.network):
            problem = f"has {cidr}, which overlaps {clash[1]}, which this worker uses"
            yield variables.invalid("network_tunnel_allowed_cidrs", problem, "List narrower ranges.")
    if clash := ranges.first_clash(site.ranges, worker.network):
        remedy = (
            f"Put the worker in a subnet or VPC outside {', '.join(site.ranges[:5])}, or renumber the site. "
            "If the two are one network, or are routed already, set its network_tunnel to false."
        )
        yield Finding("ranges", f"the site's range {clash[0]} overlaps {clash[1]}, which this worker uses", remedy)
    if clash := ranges.first_clash([site.cidr], worker.network):
        problem = f"the tunnel's range {site.cidr} overlaps {clash[1]}, which this worker uses"
        in_use = site.gateway.managed["peers"]
        yield Finding("ranges", problem, "Put it in another subnet or VPC." if in_use else site.move_the_tunnel)
    if worker.given("has_proxy") and not site.server.in_play and not site.gateway.applied.get("tunnel"):
        problem = f"{site.server.name} will send the tunnel's range to its proxy, so `kubectl logs` may fail here"
        yield Finding("tunnel", problem, "Run onboard with the servers too, which restarts K3s once.", blocking=False)
    fixed = site.fixed_address
    if fixed and not (site.allowed or ":" in str(fixed) or is_ipv4(str(fixed))):
        problem = f"k3s_fixed_address is the name {fixed}, and the gateway passes only addresses that it knows"
        remedy = "If the name leads to a host in the site that is no node, list it in network_tunnel_allowed_cidrs."
        yield Finding("tunnel", problem, remedy, blocking=False)
    kernel = worker.facts["kernel"] if worker.facts else None
    if kernel and "wireguard" in kernel["missing_modules"] and not worker.tunnel_address:
        problem = f"kernel {kernel['release']} has no wireguard module"
        yield Finding("tunnel", problem, "wireguard-go stands in for it, and is slower.", blocking=False)


def holds(cidr: str, address: str) -> bool:
    return IPv4Network(address).subnet_of(IPv4Network(cidr))
