"""From a cluster's hosts to the tunnel, routes and forwarding that each needs. A plan holds no secret."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

from ..._base.findings import Finding
from ..._node.facts.model import Address
from ..._node.network.model import AdmittedPort, Forwarding, Settings, StaticRoute
from ..._node.network.wireguard import INTERFACE
from .. import firewall
from ..config import api_port
from . import ranges, routing
from .hosts import Host, changed_variables, check_choice, choose_gateway, is_tunnelled, read_options
from .site import Site, holds, site_faults, worker_faults

# A worker that runs shakes hands every two minutes.
_GONE_AFTER_SECONDS = 300
_NEIGHBOURS_TRIED = 3
# Each worker's plan repeats what is said of the nodes outside the play.
_REMARKS_REPEATED = 10


class Probe(TypedDict):
    address: str | None
    port: int


class Neighbour(Probe):
    name: str


class Target(Neighbour):
    """The server, with its API's port and its SSH port."""

    ssh: int


class GatewayPeer(TypedDict):
    allowed: list[str]
    endpoint: str | None


@dataclass(frozen=True)
class Plan:
    """For a host in the play. `settings` is for node_network, and None where the host is left as it is."""

    findings: list[Finding] = field(default_factory=list)
    own: Address | None = None
    site_cidrs: list[str] = field(default_factory=list)
    settings: Settings | None = None


@dataclass(frozen=True)
class Layout:
    """`probe` and `visit` name the hosts of which more must be known before the rest can be trusted."""

    gateway: str
    in_use: bool = False
    probe: Mapping[str, Probe | None] = field(default_factory=dict)
    target: Target | None = None
    visit: list[str] = field(default_factory=list)
    plans: Mapping[str, Plan] = field(default_factory=dict)
    # For the gateway, with the variables that it has yet to follow, and for the site's nodes outside the play.
    gateway_settings: Settings | None = None
    changed: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    outside: Mapping[str, Settings] = field(default_factory=dict)
    # For the workers.
    peer: GatewayPeer | None = None
    neighbours: list[Neighbour] = field(default_factory=list)
    # All that the tunnel holds, whether in the play or not.
    tunnelled: list[str] = field(default_factory=list)


def lay_out(hosts: Sequence[Host], server_name: str) -> Layout:
    server = next(host for host in hosts if host.name == server_name)
    gateway, faults = choose_gateway(hosts, server)
    options, invalid = read_options(hosts, gateway)
    tunnelled = {host.name: is_tunnelled(host, gateway) for host in hosts}
    playing = [host for host in hosts if host.in_play and host.facts]
    notes = {host.name: faults + invalid + check_choice(host, tunnelled[host.name], gateway) for host in playing}
    # Only a gateway that this run has not read can hide a tunnel whose workers are outside the play.
    concerned = playing if gateway.facts else hosts
    wanted = options["route_workers"] or any(tunnelled[host.name] is not False for host in concerned)
    if not (wanted or any(host.is_managed for host in hosts) or any(notes.values())):
        return Layout(gateway.name)

    nodes = [host for host in hosts if tunnelled[host.name] is False]
    workers = [host for host in playing if tunnelled[host.name] and host.role == "agent"]
    # The site's other nodes need a change only when the tunnel is new to them.
    needed = nodes if any(not worker.joined for worker in workers) else [gateway]
    layout = Layout(
        gateway.name,
        in_use=True,
        probe={
            host.name: _reverse_probe(host, server)
            for host in playing
            if tunnelled[host.name] is None and server.address
        },
        target={"name": server.name, "address": server.address, "port": _api_port(server), "ssh": server.ssh_port},
        visit=[host.name for host in needed if not host.facts and not host.in_play],
        tunnelled=[host.name for host in hosts if tunnelled[host.name]],
    )
    if faults or invalid or not (lan := gateway.site_entry):
        names = {worker.name for worker in workers}
        return replace(layout, plans={host.name: _left_alone(host, gateway, names, notes) for host in playing})
    return _plan_site(Site(gateway, lan, server, nodes, workers, options), hosts, notes, layout)


def _reverse_probe(host: Host, server: Host) -> Probe | None:
    """What the server tries if the host hears nothing from it, which behind a firewall proves little."""
    return {"address": host.address, "port": host.ssh_port} if server.has_firewall and host.address else None


def _left_alone(host: Host, gateway: Host, workers: Collection[str], notes: Mapping[str, list[Finding]]) -> Plan:
    findings = list(notes[host.name])
    if not findings and host.name in workers:
        problem = f"the gateway {gateway.name} {'has no IPv4 address' if gateway.facts else 'could not be reached'}"
        findings.append(Finding("tunnel", problem, "Mend that and run again.", code="unreachable"))
    return Plan(findings, site_cidrs=_for_k3s(host, host.applied.get("site_cidrs", [])))


def _for_k3s(host: Host, cidrs: list[str]) -> list[str]:
    """A site node's firewall is seen to here. So unless a proxy must be bypassed, its K3s is told of nothing new."""
    return cidrs if host.tunnel_address or host.given("has_proxy") else []


def _plan_site(site: Site, hosts: Sequence[Host], notes: Mapping[str, list[Finding]], layout: Layout) -> Layout:
    gateway = site.gateway
    held, drop, warnings = _peers(gateway, hosts, layout.tunnelled)
    site, fixed = _keep_range(replace(site, unlisted=_unlisted(site, hosts)), held)
    warnings += _narrowing(site) if held else []
    faults = [*fixed, *site_faults(site)] if site.workers or held else []
    plans = _plan_workers(site, held, {worker.name: [*notes[worker.name], *faults] for worker in site.workers})
    has_tunnel = bool(held) or any(plan.settings for plan in plans.values())
    unroutable = routing.check_gateway(gateway) if site.options["route_workers"] else []
    # A tunnel that works is not changed into one that cannot.
    frozen = bool(unroutable or (held and faults))
    passed_on = [replace(fault, blocking=False) for fault in faults if held]

    outside: dict[str, Settings] = {}
    remarks: list[Finding] = []
    for node in (node for node in site.nodes if node.facts):
        settings, found = (_for_gateway if node is gateway else _for_node)(site, node, has_tunnel)
        due = None if frozen or not (settings or node.is_managed) else settings
        if node is gateway:
            changed = [] if due is None else changed_variables(site.options, gateway)
            layout, found = replace(layout, gateway_settings=due, changed=changed), warnings + passed_on
        if node.in_play:
            own_due, cidrs = None if node is gateway else due, _for_k3s(node, [site.cidr] * has_tunnel)
            plans[node.name] = Plan(notes[node.name] + unroutable + found, None, cidrs, own_due)
        else:
            remarks += found
            outside |= {node.name: due} if due is not None and node is not gateway else {}
    remarks += [
        Finding("tunnel", f"{name} could not be reached to let the tunnel in", "Onboard it again later.", False)
        for name in layout.visit
    ]
    if (more := len(remarks) - _REMARKS_REPEATED) > 0:
        problem = f"{more} more findings concern nodes outside the play"
        remarks[_REMARKS_REPEATED:] = [Finding("tunnel", problem, "Run with those nodes to see them.", False)]
    for worker in site.workers:
        plans[worker.name] = replace(plans[worker.name], findings=plans[worker.name].findings + unroutable + remarks)
    endpoint = "{}:{}".format(*site.endpoint) if site.endpoint else None
    others = [node for node in site.nodes if node.facts and node is not gateway and node is not site.server]
    return replace(
        layout,
        plans={name: plans.get(name) or Plan(found) for name, found in notes.items()},
        drop=drop,
        outside=outside,
        peer={"allowed": [site.cidr, *site.routed], "endpoint": endpoint},
        # A firewall may drop all but the kubelet's port, and until K3s runs that one refuses, which will do.
        neighbours=[{"name": node.name, "address": node.address, "port": 10250} for node in others[:_NEIGHBOURS_TRIED]],
    )


def _peers(
    gateway: Host, hosts: Sequence[Host], tunnelled: Sequence[str]
) -> tuple[dict[str, str], list[str], list[Finding]]:
    """The address of each peer that stays, and the names of those that go."""
    listed, through_tunnel = {host.name for host in hosts}, set(tunnelled)
    renamed = {host.managed["public_key"] for host in hosts if host.joined}
    held, drop, warnings = {}, [], []
    for name, peer in gateway.managed["peers"].items():
        alive = gateway.managed["heard"].get(peer["public_key"], _GONE_AFTER_SECONDS) < _GONE_AFTER_SECONDS
        # A run with part of the inventory must not cut off the rest.
        if stray := alive and name not in listed and peer["public_key"] not in renamed:
            problem = f"{name} uses the tunnel, but is not in this inventory"
            warnings.append(Finding("tunnel", problem, "It stays a peer until it is removed or turned off.", False))
        if stray or name in through_tunnel:
            held[name] = peer["allowed"][0].partition("/")[0]
        else:
            drop.append(name)
    return held, drop, warnings


def _unlisted(site: Site, hosts: Sequence[Host]) -> dict[str, str]:
    """A run with part of the inventory must not cut off the rest. An address whose node is gone may be anyone's."""
    listed = {host.name for host in hosts}
    in_use = {node.address for node in site.nodes}
    running = set(site.gateway.managed.get("running", ()))
    recorded = site.gateway.applied.get("nodes", {})
    return {name: ip for name, ip in recorded.items() if name in running and name not in listed and ip not in in_use}


def _narrowing(site: Site) -> list[Finding]:
    """Said once, in check mode too, to a gateway that still lets its workers into the whole site."""
    if "reachable" in site.gateway.applied.get("forward", {"reachable": ()}):
        return []
    problem = f"the tunnel's workers lose their way to the hosts of {site.ranges[0]} that are not nodes of the cluster"
    return [Finding("tunnel", problem, "List those that they need in network_tunnel_allowed_cidrs.", blocking=False)]


def _keep_range(site: Site, held: Mapping[str, str]) -> tuple[Site, list[Finding]]:
    kept = site.gateway.applied.get("options", site.options)["tunnel_cidr"]
    if not held or kept == site.cidr:
        return site, []
    problem = f"the tunnel's range is {kept} and cannot become {site.cidr} while it has workers"
    finding = Finding("tunnel", problem, "Put network_tunnel_cidr back, or remove those workers.", code="conflict")
    return replace(site, options={**site.options, "tunnel_cidr": kept}), [finding]


def _plan_workers(site: Site, held: Mapping[str, str], found: Mapping[str, list[Finding]]) -> dict[str, Plan]:
    # A node that has joined keeps its address, even if its gateway has been installed anew.
    assigned = {**held, **{w.name: w.tunnel_address for w in site.workers if w.joined and w.tunnel_address}}
    taken, plans = set(assigned.values()), {}
    holders = {address: name for name, address in held.items()}
    prefix, site_cidrs = int(site.cidr.partition("/")[2]), [*site.ranges, site.cidr]
    routes = [StaticRoute(to=cidr, via=None, interface=INTERFACE) for cidr in site.routed]
    for worker in sorted(site.workers, key=lambda worker: worker.name):
        findings = [*found[worker.name], *worker_faults(site, worker)]
        address = assigned.get(worker.name) or ranges.allocate(worker.name, site.cidr, taken)
        if not address:
            remedy = "Remove a worker, or remove them all and set a wider network_tunnel_cidr."
            plans[worker.name] = Plan([*findings, Finding("tunnel", f"the range {site.cidr} is full", remedy)])
            continue
        taken.add(address)
        rival = holders.get(address) if held.get(worker.name) != address else None
        if rival or not holds(site.cidr, address):
            problem = f"this node's address {address} " + (f"belongs to {rival}" if rival else f"is not in {site.cidr}")
            remedy = "Set network_tunnel_cidr to the range it joined in, or remove it with remove_nodes and onboard it."
            findings.append(Finding("tunnel", problem, remedy, code="conflict"))
        settings: Settings = {
            "tunnel": {"address": f"{address}/{prefix}", "port": None, "mtu": site.options["tunnel_mtu"]},
            "routes": routes,
            "site_cidrs": site_cidrs,
        }
        own: Address = {"address": address, "prefix": prefix, "interface": INTERFACE}
        plans[worker.name] = Plan(findings, own, site_cidrs, None if any(f.blocking for f in findings) else settings)
    return plans


def _for_gateway(site: Site, gateway: Host, has_tunnel: bool) -> tuple[Settings, list[Finding]]:
    options = site.options
    if not (has_tunnel or options["route_workers"]):
        return {}, []
    forward: Forwarding = {
        "interface": site.lan["interface"],
        "site": site.ranges,
        "tunnel": site.cidr if has_tunnel else None,
        "uplinks": routing.uplinks(gateway) if options["route_workers"] else [],
    }
    settings: Settings = {"forward": forward, "options": options, "nodes": site.node_addresses}
    if has_tunnel:
        address = f"{ranges.gateway_address(site.cidr)}/{site.cidr.partition('/')[2]}"
        handshakes = AdmittedPort(interface=None, source=None, port=str(options["tunnel_port"]), protocol="udp")
        forward["reachable"] = site.reachable
        forward["beyond"] = site.routed[len(site.ranges) :]
        settings |= {
            "tunnel": {"address": address, "port": options["tunnel_port"], "mtu": options["tunnel_mtu"]},
            "admit": [] if gateway.keeps_own_firewall else [handshakes, *_admitted(site, gateway, INTERFACE)],
            "site_cidrs": [site.cidr],
        }
    return settings, []


def _for_node(site: Site, node: Host, has_tunnel: bool) -> tuple[Settings, list[Finding]]:
    inward, said = routing.to_tunnel(node, site.cidr, site.lan["address"]) if has_tunnel else ([], [])
    outward, more = routing.to_outside(node, site.lan["address"]) if site.options["route_workers"] else ([], [])
    entry = node.site_entry
    guarded = has_tunnel and node.has_firewall and not node.keeps_own_firewall
    admit = _admitted(site, node, entry["interface"]) if guarded and entry else []
    settings: Settings = {"routes": inward + outward, "admit": admit, "site_cidrs": [site.cidr] * has_tunnel}
    return settings if inward or outward or admit else {}, said + more


def _admitted(site: Site, node: Host, interface: str) -> list[AdmittedPort]:
    # Not etcd's ports, which no worker needs.
    config = {
        key: site.server.config[key] for key in ("flannel-backend", "embedded-registry") & site.server.config.keys()
    }
    config["https-listen-port"] = _api_port(site.server)
    ports = (each.split("/") for each in firewall.site_ports(node.role, config))
    return [{"interface": interface, "source": site.cidr, "port": port, "protocol": kind} for port, kind in ports]


def _api_port(server: Host) -> int:
    """The k3s role reports a port that is no number."""
    return api_port(server.config if str(server.config.get("https-listen-port")).isdecimal() else {})
