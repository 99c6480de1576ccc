"""The user's k3s_config, checked and joined with what the role decides."""

from __future__ import annotations

import difflib
import ipaddress
from collections.abc import Collection, Mapping
from typing import Any

from .._base.findings import Finding
from .._input.variables import TRUTH, invalid, items
from .._node.k3s.layout import DEFAULT_DATA_DIR
from . import config_keys, steering

# The keys and values of K3s's config.yaml.
Config = Mapping[str, Any]

DEFAULT_API_PORT = 6443
SERVER_DEFAULTS = {"cluster-cidr": ["10.42.0.0/16"], "service-cidr": ["10.43.0.0/16"]}
_RANGE_KEYS = tuple(SERVER_DEFAULTS)
_FIRST_MINOR_REFUSING_CGROUP_V1 = 35


def read_user_config(given: Config, role: str, extra_keys: Collection[str]) -> tuple[dict[str, Any], list[Finding]]:
    """The keys that this role takes. The other role's are left out, so that one k3s_config can serve a cluster."""
    config: dict[str, Any] = {}
    findings = []
    for written, value in given.items():
        key = written.removesuffix("+")
        if key in config_keys.RESERVED:
            findings.append(invalid("k3s_config", f"sets {key}", f"Remove it. {config_keys.RESERVED[key]}"))
        elif key not in config_keys.KNOWN and key not in extra_keys:
            findings.append(_unknown_key(key))
        elif value is not None and (key in config_keys.OF_ROLE[role] or key not in config_keys.KNOWN):
            try:
                cleaned = _clean_value(key, value)
            except ValueError as error:
                findings.append(invalid("k3s_config", f"has a bad value for {key}", str(error)))
            else:
                config[key] = config.get(key, []) + cleaned if key in config_keys.LISTS else cleaned
    return config, findings


def keep_what_cannot_change(wanted: Config, running: Config) -> tuple[dict[str, Any], list[Finding]]:
    """For a node that has joined, whose config is `running`."""
    kept = {key: running[key] for key in config_keys.FIXED | config_keys.STICKY if key in running}
    findings = [
        Finding(
            "config",
            f"{key} is {running.get(key, 'unset')} on this node and cannot become {wanted[key]}",
            "Put it back or leave it out. Changing it takes a new installation.",
            code="conflict",
        )
        for key in sorted(config_keys.FIXED & wanted.keys())
        # K3s can move a lone server from SQLite to etcd, but not back.
        if (wanted[key] or None) != (running.get(key) or None) and not (key == "cluster-init" and wanted[key])
    ]
    return {**kept, **wanted}, findings


def server_config(config: Config, node_ip: str, addresses: Collection[str]) -> dict[str, Any]:
    """Agents are sent to the private side. The public address is only a name in the certificate."""
    names = sorted({*config.get("tls-san", []), *addresses})
    return {**SERVER_DEFAULTS, "advertise-address": node_ip, **config, "tls-san": names}


def agent_config(config: Config, server: Config, url: str) -> dict[str, Any]:
    shared = {key: server[key] for key in config_keys.CLUSTER_WIDE if key in server}
    return {**shared, **config, "server": url}


def for_version(config: Config, version: str, cgroup_version: int) -> dict[str, Any]:
    minor = int(version.split(".")[1])
    return _for_kubelet(steering.for_minor(config, minor), minor, cgroup_version)


def _for_kubelet(config: Config, minor: int, cgroup_version: int) -> dict[str, Any]:
    """From 1.35 the kubelet refuses cgroup v1 unless told otherwise, and JetPack 5 has only that."""
    arguments = config.get("kubelet-arg", [])
    refuses = cgroup_version == 1 and minor >= _FIRST_MINOR_REFUSING_CGROUP_V1
    if not refuses or any("fail-cgroupv1" in argument for argument in arguments):
        return dict(config)
    return {**config, "kubelet-arg": [*arguments, "fail-cgroupv1=false"]}


def api_port(server: Config) -> int:
    return int(server.get("https-listen-port", DEFAULT_API_PORT))


def data_dir(config: Config) -> str:
    return str(config.get("data-dir", DEFAULT_DATA_DIR))


def https_url(address: str, port: int) -> str:
    return f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}"


def _unknown_key(key: str) -> Finding:
    close = difflib.get_close_matches(key.lower().replace("_", "-").lstrip("-"), config_keys.KNOWN, 1, 0.75)
    hint = f"Did you mean {close[0]}?" if close else "Remove it."
    remedy = f"{hint} If a newer K3s has this key, list it in k3s_config_extra_keys."
    return invalid("k3s_config", f"has the unknown key {key}", remedy)


def _clean_value(key: str, value: Any) -> Any:
    members = value if isinstance(value, list) else [value]
    if any(isinstance(member, dict | list) for member in members):
        raise ValueError("K3s takes no nested values: write a list of name=value strings.")
    if key in _RANGE_KEYS:
        return [str(ipaddress.ip_network(member)) for member in items(value)]
    if key == "node-ip":
        return [str(ipaddress.ip_address(member)) for member in items(value)]
    if key in config_keys.LISTS:
        return [str(member) for member in members]
    if isinstance(value, list) and key in config_keys.KNOWN:
        raise ValueError("Give one value, not a list.")
    return _clean_scalar(key, value)


def _clean_scalar(key: str, value: Any) -> Any:
    if key in config_keys.BOOLEANS:
        if str(value).lower() not in TRUTH:
            raise ValueError("Write true or false.")
        return TRUTH[str(value).lower()]
    if key == "write-kubeconfig-mode" and not isinstance(value, str):
        raise ValueError('Quote the mode, as in "0600": YAML may have read it as octal or as decimal.')
    if key == "https-listen-port":
        if not str(value).isdecimal() or not 0 < int(value) < 65535:
            raise ValueError("Give a port number.")
        return int(value)
    return value
