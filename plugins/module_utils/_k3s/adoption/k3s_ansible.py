"""The variables of a k3s-ansible inventory, as ours."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from ..._base.errors import InvalidInput
from ..._base.findings import Finding
from ..._input.variables import read_mapping
from . import arguments

_NOT_HONOURED = {
    "airgap_dir": "Make a bundle with the playbook bundle, and set k3s_bundle.",
    "extra_install_envs": "No install script runs. k3s_release_url and k3s_channel_url name a mirror.",
    "extra_manifests": "Files that are already on the servers stay. Apply new ones with kubernetes.core.k8s.",
    "extra_service_envs": "An adopted node keeps its environment file. For a proxy, set k3s_proxy.",
    "systemd_dir": "Units go to /etc/systemd/system.",
    "user_kubectl": "Use `sudo kubectl` on a server, or the kubeconfig that onboard delivers.",
}
# With these values they ask for nothing.
_HARMLESS = {"systemd_dir": "/etc/systemd/system", "user_kubectl": False}
_HONOURED = """
    agent_config_yaml api_endpoint api_port extra_agent_args extra_server_args k3s_server_location kubeconfig
    manage_firewall registries_config_yaml server_config_yaml token
"""
VARIABLES = sorted([*_HONOURED.split(), *_NOT_HONOURED])


@dataclass(frozen=True)
class Translation:
    variables: dict[str, Any]
    findings: list[Finding]


def translate(theirs: Mapping[str, Any], role: str, server_addresses: list[str]) -> Translation:
    """`theirs` has those of VARIABLES that the host has."""
    findings = [
        Finding("k3s-ansible", f"{name} is not honoured", _NOT_HONOURED[name], blocking=False)
        for name in sorted(theirs.keys() & _NOT_HONOURED.keys())
        if theirs[name] and theirs[name] != _HARMLESS.get(name)
    ]
    try:
        config = _config(theirs, role)
        registries = _registries(theirs.get("registries_config_yaml"))
    except InvalidInput as error:
        return Translation({}, [Finding("k3s-ansible", str(error), "Mend it.", code=error.code)])
    config.pop("server", None)
    if [config.pop(key) for key in ("agent-token", "agent-token-file", "token-file") if key in config]:
        remedy = "An adopted cluster keeps its tokens, and a new one gets an agent token of its own."
        findings.append(Finding("k3s-ansible", "agent-token and token files are not honoured", remedy, blocking=False))
    endpoint = theirs.get("api_endpoint")
    variables = {
        "k3s_token": config.pop("token", theirs.get("token")),
        "k3s_node_name": config.pop("node-name", None),
        "k3s_config": config,
        "k3s_fixed_address": None if endpoint in server_addresses else endpoint,
        "k3s_api_address": endpoint,
        "k3s_registries": registries,
        "k3s_manage_firewall": theirs.get("manage_firewall"),
        "onboard_kubeconfig": theirs.get("kubeconfig"),
    }
    given = {name: value for name, value in variables.items() if value is not None}
    return Translation(given, findings)


def beneath(translated: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """Our own variables win where they are set, and k3s_config key by key."""
    config, faults = read_mapping("k3s_config", ours.get("k3s_config"))
    chosen = {name: value for name, value in translated.items() if ours.get(name) in (None, "", {})}
    return chosen if faults else chosen | {"k3s_config": {**translated.get("k3s_config", {}), **(config or {})}}


def _config(theirs: Mapping[str, Any], role: str) -> dict[str, Any]:
    base = {}
    if theirs.get("k3s_server_location", "/var/lib/rancher/k3s") != "/var/lib/rancher/k3s":
        base["data-dir"] = theirs["k3s_server_location"]
    if role == "server" and str(theirs.get("api_port", 6443)) != "6443":
        base["https-listen-port"] = theirs["api_port"]
    file, flags = f"{role}_config_yaml", f"extra_{role}_args"
    text = theirs.get(file) or ""
    config = arguments.merged(base, text if isinstance(text, dict) else arguments.from_yaml(file, str(text)))
    return arguments.merged(config, arguments.from_command(flags, str(theirs.get(flags) or "")), lists_append=True)


def _registries(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # Checked first for its message. Read as strings, `insecure_skip_verify: true` would lose its type.
    arguments.from_yaml("registries_config_yaml", value)
    return next(filter(None, yaml.safe_load_all(value)), None)
