"""From a node's variables and facts to what K3s should be on it. A plan holds no secret."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from .._base.findings import Finding
from .._base.names import is_node_name
from .._input import variables
from .._node.facts.model import Address, FirewallFacts, K3sFacts, NodeFacts
from .._node.firewall.rules import Openings
from .._node.k3s import layout
from . import addresses, config_keys, firewall, installation, joining, labels, servers
from .adoption import settings
from .config import (
    Config,
    agent_config,
    api_port,
    data_dir,
    https_url,
    keep_what_cannot_change,
    read_user_config,
    server_config,
)

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "armhf", "armv8l": "armhf"}
# These releases of iptables pile up duplicate rules.
_FAULTY_IPTABLES = {f"1.8.{patch}" for patch in range(5)}

# Each costs a rule for each port, which ufw takes one by one, and a place in NO_PROXY.
MOST_PEER_RANGES = 256


class FromNetwork(TypedDict, total=False):
    """Of the role network's plan: the node's address in a tunnel, further ranges of its site, and findings as data."""

    own: Address | None
    site_cidrs: list[str]
    findings: list[dict[str, Any]]


class NodeMetadata(TypedDict):
    name: str
    labels: dict[str, str]
    taints: list[str]


@dataclass(frozen=True)
class Request:
    """The role's variables for one node, and its place in its cluster."""

    role: str
    node_name: str
    node_ip: str | None
    ssh_address: str
    api_address: str
    schedulable: bool
    version: Any
    config: Any
    config_extra_keys: Any
    node_labels: Any
    node_taints: Any
    api_allowed_cidrs: Any
    site_cidrs: Any
    proxy: str | None
    no_proxy: Any
    registries: Any
    device: Mapping[str, Any]
    peers: Sequence[str]
    server_states: servers.States
    server_addresses: list[str]
    fixed_address: str | None
    network: FromNetwork
    # Another installer's files, on a node that is or will be adopted.
    originals: Mapping[str, Any] | None = None
    manage_firewall: bool = True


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
    node: NodeMetadata | None = None
    registration_labels: list[str] = field(default_factory=list)
    # What another installer's K3s runs with, until the node is adopted.
    adopts: Config | None = None
    # The options of the module k3s_firewall, if it has anything to change.
    firewall: Openings | None = None


def plan_node(request: Request, facts: NodeFacts, server: Server | None) -> Plan:
    """`server` is None for the leading server itself."""
    findings: list[Finding] = []

    def noting(result: tuple[Any, list[Finding]]) -> Any:
        findings.extend(result[1])
        return result[0]

    server_k3s = server.k3s if server else None
    k3s, given, adopts = noting(_as_if_adopted(request, facts, noting(_user_config(request))))
    node_labels, taints = noting(_labels_and_taints(request, given))
    version = noting(installation.version_for(noting(variables.read_version(request.version)), k3s, server_k3s))
    api_clients = noting(variables.read_cidrs("k3s_api_allowed_cidrs", request.api_allowed_cidrs))
    given_site = noting(variables.read_cidrs("k3s_site_cidrs", request.site_cidrs))
    architecture = noting(_architecture(facts))
    own = noting(_own_address(request, given, facts))
    findings += variables.check_proxy(request.proxy) + variables.check_registries(request.registries)
    findings += installation.conflicts(request.role, given, k3s, server_k3s)
    fixed_address = noting(variables.read_address("k3s_fixed_address", request.fixed_address))
    peers = joining.Peers(request.server_states, request.server_addresses, fixed_address, "datastore-endpoint" in given)
    findings += [Finding(**finding) for finding in request.network.get("findings", [])]
    if own is None or (server and not server.config):
        return Plan(findings, request.role)

    config = {**_host_config(request, own, facts), **given}
    for key in (*config_keys.SECRETS, "node-label", "node-taint"):
        config.pop(key, None)
    running = k3s["config"] if k3s["joined"] else {}
    if running:
        config = noting(keep_what_cannot_change(config, running))
    if server and request.role == "agent":
        config = agent_config(config, server.config, joining.agent_url(running, server.config, peers))
    else:
        lead = server.config if server else None
        config = joining.with_bootstrap(joining.from_lead(lead or {}) | config, running, lead, peers)
        config = server_config(config, own["address"], {request.api_address, fixed_address or ""} - {""})
        findings += _unguarded_api(api_clients, facts["firewall"])
        findings += [] if server else servers.check_count(request.server_states, peers.external_datastore)
    lead_config = server.config if server else config
    site, too_many = _site(request, given_site, own, lead_config["advertise-address"], facts["firewall"])
    findings += too_many
    openings = firewall.openings_due(request.role, lead_config, site, api_clients, facts["firewall"])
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
        api_url=https_url(request.api_address, port) if api_clients else None,
        site_cidrs=list(addresses.keep_spelling(tuple(site), tuple(k3s["no_proxy"]))) if request.proxy else site,
        data_dir=data_dir(config),
        node={"name": request.node_name, "labels": node_labels, "taints": taints},
        registration_labels=labels.for_registration(node_labels),
        adopts=adopts,
        firewall=openings if request.manage_firewall and not too_many else None,
    )


def running_server(k3s: K3sFacts, api_allowed_cidrs: Any, api_address: str) -> Plan:
    """The plan of a server that this run leaves alone is what it runs."""
    config = k3s["config"]
    api_url = https_url(api_address, api_port(config)) if variables.items(api_allowed_cidrs) else None
    return Plan([], "server", version=k3s["version"], config=config, api_url=api_url)


def secret_texts(request: Request, site: list[str]) -> dict[str, str]:
    """The files that may hold passwords, as text, less those that the variables say nothing about."""
    given, _ = _user_config(request)
    secrets = sorted(config_keys.SECRETS & given.keys())
    texts = {
        "secret_config": "".join(f"{key}: {json.dumps(given[key])}\n" for key in secrets),
        "registries": variables.render_registries(request.registries),
        # K3s adds the pod and service ranges itself.
        "environment": variables.render_environment(
            request.proxy, [*site, *variables.items([request.fixed_address or "", *variables.items(request.no_proxy)])]
        ),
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


def _user_config(request: Request) -> tuple[dict[str, Any], list[Finding]]:
    given, faults = variables.read_mapping("k3s_config", request.config)
    config, findings = read_user_config(given or {}, request.role, variables.items(request.config_extra_keys))
    adopted = settings.read(request.originals, request.role).settings if request.originals else {}
    # A key that the user names, with a value or with null, is no longer the other installer's.
    named = {key.removesuffix("+") for key in given or {}}
    return {key: value for key, value in adopted.items() if key not in named} | config, faults + findings


def _as_if_adopted(
    request: Request, facts: NodeFacts, given: dict[str, Any]
) -> tuple[tuple[K3sFacts, dict[str, Any], Config | None], list[Finding]]:
    """The facts about K3s and the settings, as they would be had we installed it; and what it runs with until then."""
    k3s = facts["k3s"]
    if not request.originals:
        return (k3s, given, None), []
    adopted = settings.read(request.originals, request.role)
    implied = settings.implied_addresses(adopted.settings, request.role, k3s["config"], facts["network"])
    if not k3s["foreign_files"]:
        return (k3s, implied | given, None), [finding for finding in adopted.findings if finding.blocking]
    secret_keys = sorted(config_keys.SECRETS & adopted.settings.keys())
    ours: K3sFacts = {**k3s, "foreign_files": [], "config": dict(adopted.running), "secret_config_keys": secret_keys}
    return (ours, implied | given, {**implied, **adopted.running}), adopted.findings


def _labels_and_taints(request: Request, given: Config) -> tuple[tuple[dict[str, str], list[str]], list[Finding]]:
    node_labels = labels.standard_labels(request.device, request.schedulable)
    taints = [] if request.schedulable else [labels.NO_WORKLOADS]
    findings = []
    for variable, value in (("k3s_config", given.get("node-label")), ("k3s_node_labels", request.node_labels)):
        more_labels, faults = labels.read_labels(variable, value)
        node_labels |= more_labels
        findings += faults
    for variable, value in (("k3s_config", given.get("node-taint")), ("k3s_node_taints", request.node_taints)):
        more_taints, faults = labels.read_taints(variable, value)
        taints += more_taints
        findings += faults
    if not is_node_name(request.node_name):
        remedy = "Set k3s_node_name to at most 63 lower-case letters, digits, '-' and '.'."
        findings.append(variables.invalid("k3s_node_name", f"is {request.node_name!r}", remedy))
    return (node_labels, labels.one_per_key_and_effect(taints)), findings


def _architecture(facts: NodeFacts) -> tuple[str | None, list[Finding]]:
    if architecture := ARCHITECTURES.get(facts["machine"]):
        return architecture, []
    remedy = "Use an amd64, arm64 or ARMv7 device."
    return None, [Finding("architecture", f"K3s has no build for {facts['machine']}", remedy)]


def _own_address(request: Request, given: Config, facts: NodeFacts) -> tuple[Address | None, list[Finding]]:
    network = facts["network"]
    if tunnelled := request.network.get("own"):
        return tunnelled, []
    if named := next(iter(given.get("node-ip", [])), request.node_ip):
        own = addresses.entry_for(network, named)
    else:
        through_ssh = [request.ssh_address] if addresses.is_private(request.ssh_address) else []
        own = addresses.own_address(network, [*facts["k3s"]["config"].get("node-ip", []), *through_ssh])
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


def _unguarded_api(api_clients: list[str], firewalls: FirewallFacts) -> list[Finding]:
    if not api_clients or any(firewalls.values()):
        return []
    problem = "neither ufw nor firewalld runs here, so nothing limits the API port to k3s_api_allowed_cidrs"
    return [Finding("firewall", problem, "Turn one on, or filter the port upstream.", blocking=False)]
