"""A cluster's own drop rules, and what its owners' rules would turn away. Each node's depend on all the others."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address, ip_network
from itertools import islice
from typing import Any

from ..._base.findings import Finding
from ..._input import variables
from ..._k3s import addresses, exposure, foreign_rules
from ..._k3s.config import Config, api_port
from ..._k3s.foreign_rules import Flow
from ..._k3s.network.plan import Layout
from ..._k3s.plan import Plan
from ..._node.facts.model import PortFilter
from ..._node.firewall import port_filter
from ..site.state import Cluster, Lead
from .hosts import Host

_PEERS_TRIED = 8
_NAMED_AT_MOST = 5


@dataclass
class Firewalls:
    """`plans` are those of the hosts in the play that have a config."""

    cluster: Cluster
    lead: Lead
    hosts: Mapping[str, Host]
    plans: Mapping[str, Plan]
    layout: Layout

    def needs_nodes(self) -> bool:
        """The inventory may lack a node, or know it only by name. So the API is asked before any rules change."""
        state = self.lead.states[self.lead.server]
        planned = ((self.hosts[name], self._filter(self.hosts[name], [])) for name in self.plans)
        return bool(state and state["healthy"]) and any(it and it != _recorded(host) for host, it in planned)

    def to_visit(self) -> list[str]:
        """The hosts outside the play whose rules may not let a new node in."""
        new = [self.hosts[name] for name in self.plans if not self.hosts[name].facts["k3s"]["joined"]]
        # The role network visits the site for a tunnel's workers, and they let in the whole site.
        tunnelled = set(self.layout.tunnelled)
        new = [host for host in new if host.name not in tunnelled]
        subnets = [addresses.parse(self._subnets(host)) for host in new]
        arriving = addresses.parse(address for host in new for address in self._addresses[host.name])
        # A site that gives this one a public address, as over IPv6, gives the others one too.
        public = any(exposure.has_public_address(host.facts["network"]) for host in new)

        def may_refuse(host: Host, address: str) -> bool:
            exposed = public or exposure.is_exposed(host.device, None)
            if host.name in tunnelled or not self._closes(
                host, exposed and (not self._is_adopted or bool(self._server_rules))
            ):
                return False
            if site := addresses.parse(_cidrs(host, "k3s_site_cidrs")):
                return not all(any(cidr.holds(each) for cidr in site) for each in arriving)
            own = addresses.parse([address])
            return not own or not all(any(cidr.holds(own[0]) for cidr in theirs) for theirs in subnets)

        listed = zip(self.cluster.hosts, self.cluster.peers, strict=True) if new else ()
        unread = ((self.hosts[name], address) for name, address in listed if not self.hosts[name].reading)
        return [host.name for host, address in unread if not host.in_play and may_refuse(host, address)]

    def widenings(self) -> dict[str, PortFilter]:
        """For what comes before the hosts' own steps: a new tunnel, and new nodes for the hosts outside the play."""
        playing = [address for name in self.plans for address in self._addresses[name]]
        due = {
            name: exposure.widened(host.facts["filtering"]["ours"], [*self._tunnel, *([] if host.in_play else playing)])
            for name, host in self.hosts.items()
            if host.reading and (name in self.plans or not host.in_play)
        }
        return {name: rules for name, rules in due.items() if rules}

    def change(self, host: Host) -> Mapping[str, Any] | None:
        """The option port_filter of the module k3s_firewall, if there is anything to change."""
        if host.name not in self.plans or self._must_wait(host):
            return None
        recorded = _recorded(host)
        wanted = self._filter(host, self._nodes or (recorded["sources"] if recorded else []))
        return (wanted or {}) if port_filter.differs(wanted, host.facts["filtering"]["ours"]) else None

    def findings(self, host: Host, visits: bool) -> list[Finding]:
        if host.name not in self.plans:
            return []
        may_block = not host.facts["k3s"]["joined"] and bool(host.variables["k3s_manage_firewall"])
        findings = [*self._left_open(host), *(self._unvisited(host) if visits else ())]
        if rulesets := host.facts["filtering"]["others"]:
            flows = [*self._from_peers(host, self._peers_of(host)), *self._from_pods(host)]
            findings += foreign_rules.check(rulesets, flows, may_block)
        return findings

    def at_server(self, host: Host) -> list[Finding] | None:
        """Why the server's API port turns this host away, if its rules say. Nothing, if this run will mend it."""
        facts, own = self.hosts[self.lead.server].facts, self._addresses[host.name][:1]
        server, port = self._server["advertise-address"], f"{api_port(self._server)}/tcp"
        filtering, entry = facts["filtering"], addresses.entry_for(facts["network"], server)
        interface = entry["interface"] if entry else ""
        flows = [Flow("input", self._range_of(host, each), each, server, port, interface) for each in own]
        if found := foreign_rules.check(filtering["others"], flows, may_block=False):
            return [
                Finding("reach", f"on {self.lead.server}, {it.problem}", it.remedy, code="unreachable") for it in found
            ]
        return [] if exposure.widened(filtering["ours"], own) else None

    @cached_property
    def _server(self) -> Config:
        return next(iter(self.plans.values())).server_config if self.plans else {}

    @property
    def _server_rules(self) -> PortFilter | None:
        return _recorded(self.hosts[self.lead.server])

    @property
    def _is_adopted(self) -> bool:
        return any(plan.adopted for plan in islice(self.plans.values(), 1))

    @cached_property
    def _addresses(self) -> dict[str, list[str]]:
        read = {name: host for name, host in self.hosts.items() if host.reading}
        configs = {
            name: self.plans[name].config if name in self.plans else it.facts["k3s"]["config"]
            for name, it in read.items()
        }
        return {name: exposure.node_addresses(configs[name], host.facts["network"]) for name, host in read.items()}

    @cached_property
    def _nodes(self) -> list[str] | None:
        """What the API said, if it was asked and answered."""
        return next(filter(None, (host.notes.get("node_addresses") for host in self.hosts.values())), None)

    @cached_property
    def _tunnel(self) -> list[str]:
        gateway, settings = self.hosts[self.layout.gateway], self.layout.gateway_settings
        if settings is None and gateway.reading and (managed := gateway.facts["network"]["managed"]):
            settings = managed["settings"]
        return (settings or {}).get("site_cidrs", [])

    @cached_property
    def _members(self) -> list[str]:
        return exposure.outermost([*self._tunnel, *(each for own in self._addresses.values() for each in own)])

    def _subnets(self, host: Host) -> list[str]:
        return exposure.own_subnets(self.plans[host.name].config, host.facts["network"])

    def _closes(self, host: Host, usual: bool) -> bool:
        given = host.variables["k3s_close_ports"]
        return bool(host.variables["k3s_manage_firewall"]) and usual if given is None else bool(given)

    def _is_open(self, host: Host) -> bool:
        return exposure.is_exposed(host.device, host.facts["network"]) and not host.facts["filtering"]["by_firewall"]

    def _wants(self, host: Host) -> bool:
        """Rules that are there stay. An adopted cluster's new node does as its server does."""
        unasked = not self._is_adopted or (bool(self._server_rules) and not host.facts["k3s"]["joined"])
        return self._closes(host, bool(host.facts["filtering"]["ours"]) or (unasked and self._is_open(host)))

    def _must_wait(self, host: Host) -> bool:
        """A node that runs is not closed before all its peers are known."""
        state = self.lead.states[self.lead.server]
        unknown = self._nodes is None and not _recorded(host) and bool(state and state["joined"])
        return unknown and host.facts["k3s"]["joined"] and self._wants(host)

    def _filter(self, host: Host, nodes: list[str]) -> PortFilter | None:
        if not self._wants(host):
            return None
        plan, tunnel = self.plans[host.name], self.layout.plans.get(host.name)
        site = _cidrs(host, "k3s_site_cidrs") or [*self._subnets(host), *self.cluster.peers]
        in_front = variables.split_port(host.variables["k3s_fixed_address"])[0]
        sources = [*site, *self._members, *nodes, in_front, *(tunnel.site_cidrs if tunnel else ())]
        clients = _cidrs(host, "k3s_api_allowed_cidrs") if host.role == "server" else []
        ports = exposure.closed_ports(host.role, plan.ports)
        return exposure.port_filter(ports, plan.config, plan.server_config, sources, clients)

    def _left_open(self, host: Host) -> Iterator[Finding]:
        ports, given = ", ".join(self.plans[host.name].ports), host.variables
        if self._must_wait(host):
            problem = f"{ports} stay open to anyone for now, since the API did not list the nodes to let in"
            yield Finding("firewall", problem, "Run again when it answers.", blocking=False)
        elif self._wants(host) or not self._is_open(host):
            return
        elif given["k3s_close_ports"] is None and given["k3s_manage_firewall"]:
            problem = f"{ports} are open to anyone who can reach this host, and an adopted cluster's stay so unasked"
            remedy = "Set k3s_close_ports to true to close them to all but the site, or to false to keep them open."
            yield Finding("firewall", problem, remedy, blocking=False)
        elif host.role == "server" and _cidrs(host, "k3s_api_allowed_cidrs"):
            problem = "neither ufw, firewalld nor rules of ours limit the API port to k3s_api_allowed_cidrs"
            yield Finding("firewall", problem, "Set k3s_close_ports to true, or filter it upstream.", blocking=False)

    @cached_property
    def _unreached(self) -> list[str]:
        return self.to_visit()

    def _unvisited(self, host: Host) -> Iterator[Finding]:
        if self._unreached and not host.facts["k3s"]["joined"]:
            named, more = self._unreached[:_NAMED_AT_MOST], len(self._unreached) - _NAMED_AT_MOST
            problem = f"{', '.join(named)}{f' and {more} more' * (more > 0)} could not be reached to let this node in"
            yield Finding("firewall", problem, "Onboard each again later.", blocking=False)

    def _peers_of(self, host: Host) -> list[str]:
        # A gateway's own chain lets its tunnel in, ahead of the owner's rules.
        passed = self.layout.tunnelled if host.name == self.layout.gateway else ()
        others = (name for name in (self.lead.server, *self._addresses) if name != host.name and name not in passed)
        return [address for name in islice(others, _PEERS_TRIED) for address in self._addresses[name][:1]]

    def _range_of(self, host: Host, address: str) -> str:
        ranges = [*_cidrs(host, "k3s_site_cidrs"), *self._subnets(host), *self._tunnel]
        return next((each for each in ranges if ip_address(address) in ip_network(each)), address)

    def _from_peers(self, host: Host, peers: list[str]) -> Iterator[Flow]:
        plan = self.plans[host.name]
        for peer in peers:
            cidr = self._range_of(host, peer)
            for own in _of_family(plan.config.get("node-ip", []), peer):
                entry = addresses.entry_for(host.facts["network"], own)
                interface = entry["interface"] if entry else plan.config.get("flannel-iface", "")
                yield from (Flow("input", cidr, peer, own, port, interface) for port in plan.ports)

    def _from_pods(self, host: Host) -> Iterator[Flow]:
        plan = self.plans[host.name]
        bridge, overlay = ("", "") if self._server.get("flannel-backend") == "none" else ("cni0", "flannel.1")
        port = f"{api_port(self._server) if host.role == 'server' else 10250}/tcp"
        for cidr in self._server["cluster-cidr"]:
            pod, other = str(ip_network(cidr)[2]), str(ip_network(cidr)[-2])
            for own in _of_family(plan.config.get("node-ip", []), pod):
                yield Flow("input", cidr, pod, own, port, bridge, whole=True)
            yield Flow("forward", cidr, pod, other, "8080/tcp", bridge, overlay, whole=True)


def _recorded(host: Host) -> PortFilter | None:
    installed = host.facts["filtering"]["ours"]
    return installed["settings"] if installed else None


def _cidrs(host: Host, variable: str) -> list[str]:
    return variables.read_cidrs(variable, host.variables[variable])[0]


def _of_family(candidates: list[str], like: str) -> list[str]:
    return [address for address in candidates if (":" in address) == (":" in like)][:1]
