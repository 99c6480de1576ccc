"""What an onboarding run tells its user at the end."""

from __future__ import annotations

import shlex
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

_FIRST_TUNNEL_PORT, _TUNNEL_PORTS = 16443, 4000
_LOST = {"msg": "The connection was lost during the run. Run again when it is back.", "code": "unreachable"}


@dataclass(frozen=True)
class HostOutcome:
    """`access` says how to reach the cluster, and `registered` how that went. Only one of its hosts has them."""

    name: str
    cluster: str
    done: bool
    failure: Mapping[str, str]
    gpus: Mapping[str, int]
    access: Mapping[str, Any]
    registered: Mapping[str, Any] = field(default_factory=dict)
    fpgas: Mapping[str, Any] = field(default_factory=dict)


def tunnel_port(cluster: str) -> int:
    """The same on every run and controller, and unlike other clusters', so that tunnels can stay open together."""
    return _FIRST_TUNNEL_PORT + zlib.crc32(cluster.encode()) % _TUNNEL_PORTS


def tunnel_command(ssh: Sequence[str], local_port: int, target: str) -> str:
    """`target` is the API's URL as the server sees it."""
    return shlex.join([ssh[0], "-N", "-L", f"{local_port}:{urlsplit(target).netloc}", *ssh[1:]])


def summarise(hosts: Sequence[HostOutcome], check_mode: bool) -> dict[str, Any]:
    clusters: dict[str, dict[str, Any]] = {}
    for host in hosts:
        cluster = clusters.setdefault(host.cluster, {"ready": [], "failed": {}, "gpus": {}, "fpgas": {}})
        cluster |= {**host.access, **host.registered}
        if host.done:
            cluster["ready"].append(host.name)
        else:
            cluster["failed"][host.name] = host.failure or _LOST
        if host.gpus:
            cluster["gpus"][host.name] = host.gpus
        if host.fpgas:
            cluster["fpgas"][host.name] = host.fpgas
    lines = [line for name, cluster in sorted(clusters.items()) for line in _lines(name, cluster, check_mode)]
    return {"clusters": clusters, "lines": lines}


def _lines(name: str, cluster: Mapping[str, Any], check_mode: bool) -> list[str]:
    word = "checked" if check_mode else "ready"
    total = len(cluster["ready"]) + len(cluster["failed"])
    version = f" ({cluster['version']})" if cluster.get("version") else ""
    lines = [f"Cluster {name}{version}: {len(cluster['ready'])} of {total} nodes in this run {word}"]
    for host in cluster["ready"]:
        fpgas = cluster["fpgas"].get(host, {})
        devices = {**cluster["gpus"].get(host, {}), **fpgas.get("devices", {})}
        lines.append(f"  {host}: {word}" + "".join(f", {count} x {resource}" for resource, count in devices.items()))
        if fpgas.get("problem"):
            lines += ["    Its FPGAs are NOT ready:", *(f"      {line}" for line in fpgas["problem"].splitlines())]
    for host, reason in cluster["failed"].items():
        lines += [f"  {host}: FAILED", *(f"    {line}" for line in reason["msg"].splitlines())]
    if cluster.get("tunnel"):
        key = " (add -i with the key from the Secret)" if cluster["key_in_secret"] else ""
        lines += [f"  kubectl needs this tunnel to stay open{key}:", f"    {cluster['tunnel']}"]
    if cluster.get("kubeconfig"):
        command = ["kubectl", "--kubeconfig", cluster["kubeconfig"], "--context", cluster["context"], "get", "nodes"]
        lines += ["  To see the nodes:", f"    {shlex.join(command)}"]
    if secret := cluster.get("kubeconfig_secret"):
        lines.append(f"  Its kubeconfig is sealed in the store, as the secret {secret}. fleet_secret_files writes it.")
    for path, context in cluster.get("merged", {}).items():
        lines.append(f"  It is also in {path}, as the context {context}.")
    return lines + _registration_lines(cluster, check_mode)


def _registration_lines(cluster: Mapping[str, Any], check_mode: bool) -> list[str]:
    if "not_registered" in cluster:
        return [
            "  It is NOT registered in the store:",
            *(f"    {line}" for line in cluster["not_registered"].splitlines()),
        ]
    if check_mode or "registration" not in cluster:
        return []
    entry = cluster["registration"]
    lines = [f"  It is registered as {entry['name']} in {entry['store']}, with the status {entry['status']}."]
    if not entry["grantable"]:
        lines.append("  Another store grants its capacity. onboard_take_over=true would move that here.")
    if entry["new_key_file"]:
        lines.append(f"  The store's new master key is in {entry['new_key_file']}. Back it up.")
    return lines
