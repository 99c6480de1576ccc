"""What a K3s that another installer set up runs with, as settings that the role can carry on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any

from ..._base.errors import InvalidInput
from ..._base.findings import Finding
from .. import config_keys
from ..config import SERVER_DEFAULTS, read_user_config
from . import arguments

_BINARY = "/usr/local/bin/k3s"
# The device keeps its tokens in K3s's data folder, and the role takes them from there.
_TOKENS = ("token", "token-file", "agent-token", "agent-token-file")
_DEFAULT_PATHS = {
    "config": "/etc/rancher/k3s/config.yaml",
    "write-kubeconfig": "/etc/rancher/k3s/k3s.yaml",
    "private-registry": "/etc/rancher/k3s/registries.yaml",
}


@dataclass(frozen=True)
class Adopted:
    """`settings` lie beneath k3s_config, and may be secret. `running` is what the node ran with, less the secrets."""

    findings: list[Finding]
    node_name: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    running: Mapping[str, Any] = field(default_factory=dict)


def read(found: Mapping[str, Any], role: str) -> Adopted:
    """`found` is what the module k3s_originals_info returns."""
    try:
        ran_with = arguments.effective(found["environment"], found["configs"], _command(found))
    except InvalidInput as error:
        return Adopted([_obstacle(str(error), "Mend that, restart K3s and run again.")])
    shares_token = role == "server" and not ran_with.keys() & {"agent-token", "agent-token-file"}
    name = str(ran_with.pop("node-name", found["hostname"])).lower()
    server = {"server": ran_with.pop("server")} if "server" in ran_with else {}
    kept = {key: value for key, value in ran_with.items() if key not in _TOKENS and _DEFAULT_PATHS.get(key) != value}
    findings = [
        _obstacle(f"it runs with {key}", f"{config_keys.RESERVED[key]} Take it out, restart K3s and run again.")
        for key in sorted(kept.keys() & config_keys.RESERVED.keys())
    ]
    # A key that this collection does not know is good enough for the K3s that runs with it.
    settings, faults = read_user_config({k: v for k, v in kept.items() if k not in config_keys.RESERVED}, role, kept)
    findings += [_obstacle(fault.problem.replace("k3s_config", "its config"), fault.remedy) for fault in faults]
    if shares_token:
        problem = "this cluster has no agent token, so agents hold the servers' password"
        findings.append(Finding("adoption", problem, "It stays so: K3s cannot change it safely.", blocking=False))
    left_out = {*config_keys.SECRETS, "node-label", "node-taint"}
    running = {key: value for key, value in settings.items() if key not in left_out} | server | {"node-name": name}
    return Adopted(findings, name, settings, {**SERVER_DEFAULTS, **running} if role == "server" else running)


def implied_addresses(
    settings: Mapping[str, Any], role: str, ours: Mapping[str, Any], network: Mapping[str, Any]
) -> dict[str, Any]:
    """The addresses that K3s chose itself. They must stay: etcd knows its members by them."""
    interfaces = [settings["flannel-iface"]] if "flannel-iface" in settings else []
    interfaces += [route["interface"] for route in network["routes"] if route["to"] == "default"]
    chosen = [
        entry["address"]
        for interface in interfaces
        for entry in sorted(network["addresses"], key=lambda entry: ip_address(entry["address"]).version)
        if entry["interface"] == interface
    ]
    own = ours.get("node-ip") or chosen[:1]
    implied: dict[str, Any] = {"node-ip": own} if own else {}
    if role == "server" and settings.get("node-external-ip"):
        implied["advertise-address"] = settings["node-external-ip"][0].partition(",")[0]
    return implied


def _command(found: Mapping[str, Any]) -> tuple[str, str]:
    source = f"ExecStart in {found['unit_path']}"
    if found["overrides"]:
        raise InvalidInput(f"{found['overrides'][0]} sets an ExecStart of its own, whose flags belong in config.yaml")
    unit = re.sub(r"^[ \t]*[#;].*\n", "", found["unit"], flags=re.MULTILINE).replace("\\\n", " ")
    command = re.search(r"^ExecStart=(\S+)(.*)", unit, re.MULTILINE)
    if not command or command[1] != _BINARY:
        raise InvalidInput(f"{source} does not run {_BINARY}")
    if re.search(r"\$\{|\s\$\w", command[2]):
        raise InvalidInput(f"{source} uses a variable, whose flags belong in config.yaml")
    return source, command[2].replace("%%", "%")


def _obstacle(problem: str, remedy: str) -> Finding:
    return Finding("adoption", f"this K3s cannot be adopted: {problem}", remedy, code="conflict")
