"""From a node's variables and facts to what K3s should be on it. A plan holds no secret."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._base.findings import Finding
from .._input import variables
from .._node.facts.model import Address, FirewallFacts, K3sFacts, NodeFacts
from .._node.firewall.rules import Openings
from .._node.k3s import layout
from . import (
    addresses,
    config_keys,
    exposure,
    families,
    firewall,
    installation,
    joining,
    labels,
    servers,
    steering,
    wanted,
)
from .config import (
    Config,
    agent_config,
    api_port,
    data_dir,
    https_url,
    keep_what_cannot_change,
    server_config,
)
from .request import Request

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "armhf", "armv8l": "armhf"}
# These releases of iptables pile up duplicate rules.
_FAULTY_IPTABLES = {f"1.8.{patch}" for patch in range(5)}

# Each costs a rule for each port, which ufw takes one by one, and a place in NO_PROXY.
MOST_PEER_RANGES = 256


@dataclass(frozen=True)
class Server:
    """The leading server as the other nodes need to know it: the config it has or is about to get, and its facts."""

    config: Config
    k3s: K3sFacts


@dataclass(frozen=True)
class Plan:
    """With a blocking finding, the other fields may be empty."""

    findings: list[Finding]
    role: str
    architecture: str | None = None
    version: str | None = None
    needs_binary: bool = False
    config: Config = field(default_factory=dict)
    server_config: Config = field(default_factory=dict)
    api_port: int | None = None
    api_url: str | None = None
    # For NO_PROXY, in the spelling that the node has.
    site_cidrs: list[str] = field(default_factory=list)
    data_dir: str | None = None
    node: wanted.NodeMetadata | None = None
    registration_labels: list[str] = field(default_factory=list)
    # Those that an adopted node registered with. Its owner may have lifted them since.
    registration_taints: list[str] = field(default_factory=list)
    extra_ports: list[str] = field(default_factory=list)
    # Whether another installer made this node or its cluster.
    adopted: bool = False
    # What another installer's K3s runs with, until the node is adopted.
    adopts: Config | None = None
    # What ufw or firewalld must let in, if there is anything to change.
    firewall: Openings | None = None

    @property
    def ports(self) -> list[str]:
        return firewall.site_ports(self.role, self.server_config, self.extra_ports)


def plan_node(request: Request, facts: NodeFacts, server: Server | None) -> Plan:
    """`server` is None for the leading server itself."""
    findings: list[Finding] = []

    def noting(result: tuple[Any, list[Finding]]) -> Any:
        findings.extend(result[1])
        return result[0]

    server_k3s = server.k3s if server else None
    lead = server.config if server else {}
    given, takeover = noting(wanted.node_settings(request, facts, lead))
    k3s = takeover.k3s if takeover else facts["k3s"]
    running = k3s["config"] if k3s["joined"] else {}
    is_owners = layout.ADOPTED in {*lead, *given} or bool(takeover and not takeover.is_of_earlier_release)
    is_adopted = is_owners or bool(takeover) or bool(server and server.k3s["adopted"])
    node, first_taints = noting(wanted.labels_and_taints(request, given, is_owners, takeover))
    extra_ports = noting(variables.read_ports("k3s_extra_ports", request.extra_ports))
    version = noting(installation.version_for(noting(variables.read_version(request.version)), k3s, server_k3s))
    api_clients = noting(variables.read_cidrs("k3s_api_allowed_cidrs", request.api_allowed_cidrs))
    given_site = noting(variables.read_cidrs("k3s_site_cidrs", request.site_cidrs))
    architecture = noting(_architecture(facts))
    own = noting(_own_address(request, given, facts, lead))
    findings += variables.check_proxy(request.proxy) + variables.check_registries(request.registries)
    findings += installation.conflicts(request.role, given, k3s, server_k3s)
    fixed_address, fixed_port = noting(variables.read_address("k3s_fixed_address", request.fixed_address))
    api_address, outer_port = variables.split_port(request.api_address)
    if request.role == "server" and request.api_address != request.ssh_address:
        noting(variables.read_address("k3s_api_address", request.api_address))
    external = "datastore-endpoint" in given
    peers = joining.Peers(request.server_states, request.server_addresses, fixed_address, external, fixed_port)
    findings += [Finding(**finding) for finding in request.network.get("findings", [])]
    if own is None or (server and not server.config):
        return Plan(findings, request.role)

    ranges = families.ranges(lead or {**running, **given}, own["address"])
    node_ips = given.get("node-ip") or families.node_addresses(
        own, ranges, facts["network"], running.get("node-ip", [])
    )
    if own["address"] not in node_ips:
        own = addresses.entry_for(facts["network"], node_ips[0]) or own
    config = {**_host_config(request, own, facts), "node-ip": node_ips, **given}
    config = {key: it for key, it in config.items() if key not in (*config_keys.SECRETS, "node-label", "node-taint")}
    if running:
        config = noting(keep_what_cannot_change(config, running))
    if server and request.role == "agent":
        config = agent_config(config, server.config, joining.agent_url(running, server.config, peers))
    else:
        config = joining.with_bootstrap(ranges | joining.from_lead(lead) | config, running, lead or None, peers)
        config = server_config(config, _advertised(config, running), {api_address, fixed_address} - {""})
        findings += [] if server else servers.check_count(request.server_states, peers.external_datastore)
    if takeover:
        # Through SSH the API is reached at 127.0.0.1, which every certificate has.
        is_asked = api_clients or request.api_address != request.ssh_address
        names = {api_address if is_asked else "", fixed_address} - {""}
        config = takeover.hold(config, names, joins_elsewhere=bool(fixed_address) and request.role == "agent")
    if request.role == "server":
        config = steering.planned(config, running or lead, request.steer_pods, not is_adopted)
    if_new = not is_adopted and _closes_node_ports(request, facts)
    config = exposure.node_ports(config, running, version or "", request.close_node_ports, if_new)
    if "node-ip" not in config.get(layout.LEFT_TO_K3S, ()):
        findings += families.check(node_ips, ranges)
    lead_config = server.config if server else config
    findings += _left_behind(request, facts, server, lead_config)
    site, too_many = _site(request, given_site, own, lead_config["advertise-address"], facts["firewall"])
    findings += too_many
    of_other_family = [] if given_site else exposure.own_subnets(config, facts["network"])[1:]
    sources = [*site, *of_other_family]
    openings = firewall.openings_due(request.role, lead_config, sources, api_clients, facts["firewall"], extra_ports)
    port = api_port(lead_config)
    return Plan(
        findings,
        request.role,
        architecture=architecture,
        version=version,
        needs_binary=not (k3s["joined"] and k3s["version"]),
        config=config,
        server_config=lead_config,
        api_port=port,
        api_url=https_url(api_address, outer_port or port) if api_clients else None,
        site_cidrs=list(addresses.keep_spelling(tuple(site), tuple(k3s["no_proxy"]))) if request.proxy else site,
        data_dir=data_dir(config),
        node=node,
        registration_labels=labels.for_registration(node["labels"]),
        registration_taints=first_taints,
        extra_ports=extra_ports,
        adopted=is_adopted,
        adopts=takeover.adopted.for_diff(given) if takeover and takeover.is_due else None,
        firewall=openings if request.manage_firewall and not too_many else None,
    )


def running_server(k3s: K3sFacts, api_allowed_cidrs: Any, api_address: str) -> Plan:
    """The plan of a server that this run leaves alone is what it runs."""
    config = k3s["config"]
    address, port = variables.split_port(api_address)
    api_url = https_url(address, port or api_port(config)) if variables.items(api_allowed_cidrs) else None
    return Plan([], "server", version=k3s["version"], config=config, api_url=api_url)


def secret_texts(request: Request, site: list[str]) -> dict[str, str]:
    """The files that may hold passwords, as text, less those that the variables say nothing about."""
    user = wanted.user_config(request)
    given, adopted = user.given, user.adopted
    fixed_address = variables.split_port(request.fixed_address)[0]
    secrets = sorted(config_keys.SECRETS & given.keys())
    texts = {
        "secret_config": "".join(f"{key}: {json.dumps(given[key])}\n" for key in secrets),
        "registries": variables.render_registries(request.registries),
        # K3s adds the pod and service ranges itself.
        "environment": variables.render_environment(
            request.proxy, [*site, *variables.items([fixed_address, *variables.items(request.no_proxy)])]
        ),
        "unit": adopted.unit if adopted else None,
    }
    return {name: text for name, text in texts.items() if text is not None}


def files_for_joining(k3s: K3sFacts, config: Config, written: Mapping[str, str], role: str) -> dict[str, str]:
    """Paths on the leading server, from its facts and the `secret_texts` that were written since."""
    optional = {"registries": layout.REGISTRIES, "environment": layout.environment_path("server")}
    # Anyone else's environment file may hold the server's token.
    authors = {"registries": k3s["registries"], "environment": k3s["environment"]}
    shared = {name: path for name, path in optional.items() if written.get(name, authors[name] == "us")}
    folder = f"{data_dir(config)}/server"
    return {
        "token": f"{folder}/agent-token",
        **({"server_token": f"{folder}/token"} if role == "server" else {}),
        **shared,
    }


def _advertised(config: Config, running: Config) -> str:
    """Of the Services' first family. Nodes that are told to meet at their external addresses find the API there too."""
    external = variables.items(config.get("node-external-ip")) if config.get("flannel-external-ip") else []
    usable = [it for it in external if running.get("advertise-address", it) == it] + config["node-ip"]
    first = families.family(config["service-cidr"][0])
    return str(min(usable, key=lambda address: families.family(address) != first))


def _left_behind(request: Request, facts: NodeFacts, server: Server | None, lead: Config) -> list[Finding]:
    """What a node needs that the role cannot know."""
    remarks = {}
    if server and not facts["k3s"]["joined"] and server.k3s["registries"] == "other" and request.registries is None:
        remarks["its server has a registries.yaml of the owner's, which is not passed on"] = "Set k3s_registries."
    is_filtered = request.manage_firewall and any(facts["firewall"].values())
    if lead.get("flannel-backend") == "none" and is_filtered and not request.extra_ports:
        remarks["the cluster has a CNI of its own, whose ports the role does not know"] = (
            "List them in k3s_extra_ports."
        )
    findings = [Finding("config", problem, remedy, blocking=False) for problem, remedy in remarks.items()]
    is_first_agent = server and request.role == "agent" and not server.k3s["joined"]
    if is_first_agent and lead.get("flannel-backend") == "none" and not lead.get("disable-network-policy"):
        problem = "with K3s's network policy controller, an agent does not finish starting before the CNI runs"
        remedy = "Set disable-network-policy in k3s_config, or install the CNI and run again."
        findings.append(Finding("config", problem, remedy))
    return findings


def _architecture(facts: NodeFacts) -> tuple[str | None, list[Finding]]:
    if architecture := ARCHITECTURES.get(facts["machine"]):
        return architecture, []
    remedy = "Use an amd64, arm64 or ARMv7 device."
    return None, [Finding("architecture", f"K3s has no build for {facts['machine']}", remedy)]


def _own_address(
    request: Request, given: Config, facts: NodeFacts, lead: Config
) -> tuple[Address | None, list[Finding]]:
    network = facts["network"]
    if tunnelled := request.network.get("own"):
        return tunnelled, []
    if named := next(iter(given.get("node-ip", [])), request.node_ip):
        own = addresses.entry_for(network, named)
    else:
        preferred = [*facts["k3s"]["config"].get("node-ip", [])]
        if interface := given.get("flannel-iface"):
            preferred += families.on_interface(network, interface)
            if not preferred:
                remedy = "Correct it in k3s_config, or bring the interface up."
                return None, [Finding("address", f"flannel-iface is {interface}, which has no address here", remedy)]
        # The owner of an adopted cluster has chosen its network.
        preferred += families.beside(network, lead.get("node-ip", [])) if layout.ADOPTED in lead else []
        through_ssh = addresses.if_inside(network, request.ssh_address)
        own = addresses.own_address(network, [*preferred, *through_ssh])
    if own:
        return own, []
    present = ", ".join(entry["address"] for entry in network["addresses"]) or "none that `ip address` shows"
    problem = f"no interface has {named or 'a usable address'} (the device has {present})"
    return None, [Finding("address", problem, "Correct the device's privateIp, or k3s_node_ip.")]


def _host_config(request: Request, own: Address, facts: NodeFacts) -> dict[str, Any]:
    """Left to itself K3s would follow the default route, which on a gateway is the public side."""
    config: dict[str, Any] = {
        "node-name": request.node_name,
        "node-ip": [own["address"]],
        "flannel-iface": own["interface"],
    }
    if facts["os"]["selinux"] and facts["os"]["family"] == "rhel":
        config["selinux"] = True
    if facts["network"]["iptables"] in _FAULTY_IPTABLES:
        config["prefer-bundled-bin"] = True
    return config


def _site(
    request: Request, given: list[str], own: Address, server_address: str, firewalls: FirewallFacts
) -> tuple[list[str], list[Finding]]:
    through_tunnel = request.network.get("site_cidrs", [])
    site, findings = given or addresses.site_cidrs(own, (*request.peers, server_address), through_tunnel), []
    if not given and (count := len(site) - 1) > MOST_PEER_RANGES:
        site = site[:1]
        if request.proxy or (request.manage_firewall and any(firewalls.values())):
            problem = (
                f"the cluster's nodes outside {site[0]} make {count} separate ranges, and at most {MOST_PEER_RANGES} "
                f"are listed in {'NO_PROXY' if request.proxy else 'a firewall'}"
            )
            remedy = "Set k3s_site_cidrs to the subnets that hold all of the cluster's nodes."
            findings.append(Finding("site", problem, remedy, code="invalid_input"))
    return list(dict.fromkeys([*site, *through_tunnel])), findings


def _closes_node_ports(request: Request, facts: NodeFacts) -> bool:
    """For a new node. In a cluster that runs with them open, it does as the others do."""
    servers = [state["config"] for state in request.server_states.values() if state and state["joined"]]
    is_usual = not servers or any(map(exposure.closes_node_ports, servers))
    return is_usual and request.close_ports is not False and exposure.is_exposed(request.device, facts["network"])
