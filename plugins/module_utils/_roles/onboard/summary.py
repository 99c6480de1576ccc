"""How a cluster is reached from outside, and what an onboarding run tells its user at the end."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit

from ..._base.names import some_of
from ..addons import rules as addons
from ..addons.model import Result
from ..site.state import ClusterOutcome
from ..verify.summary import remarks
from . import tunnel_ports


class Access(TypedDict):
    api_url: str
    tunnel: str | None
    # The other clusters whose kubeconfigs name the tunnel's port.
    same_port: list[str]


class ClusterResult(TypedDict, total=False):
    """An entry of onboard_clusters. From `version` on, only a cluster that runs has them."""

    ready: list[str]
    failed: dict[str, dict[str, str]]
    # Why a change waits for a later run, and the nodes that were not touched for that reason.
    left: str
    pending: list[str]
    gpus: dict[str, Mapping[str, int]]
    fpgas: dict[str, Mapping[str, Any]]
    backup: str
    addons: Sequence[Result]
    # The nodes in `ready` have registered, and wait for the user's CNI.
    awaits_cni: bool
    version: str
    kubeconfig: str | None
    kubeconfig_secret: str | None
    context: str
    merged: dict[str, str]
    api_url: str
    tunnel: str | None
    same_port: list[str]
    key_in_secret: bool
    registration: Mapping[str, Any]
    not_registered: str


class Summary(TypedDict):
    clusters: dict[str, ClusterResult]
    lines: list[str]


def access(
    cluster: str, notes: Mapping[str, Any], ssh: Sequence[str], port: Any, clusters: Sequence[str], files: Sequence[str]
) -> Access:
    """`ssh` is the way to the server, and empty if that is this machine. `files` are to get the kubeconfig."""
    if notes["api_url"] or not ssh:
        return {"api_url": notes["api_url"] or notes["local_api"], "tunnel": None, "same_port": []}
    folder = Path("~/.kube/accelfleet").expanduser()
    port, others = tunnel_ports.choose(cluster, clusters, int(port or 0), [*map(Path, files)], folder)
    command = [ssh[0], "-N", "-L", f"{port}:{urlsplit(notes['local_api']).netloc}", *ssh[1:]]
    return {"api_url": tunnel_ports.url(port), "tunnel": shlex.join(command), "same_port": others}


def summarise(clusters: Sequence[ClusterOutcome], check_mode: bool) -> Summary:
    results = {cluster["name"]: _result(cluster) for cluster in clusters}
    tunnelled = {each["name"]: it for each in clusters if (it := each["notes"].get("access")) and it["tunnel"]}
    for name, own in tunnelled.items():
        in_run = (other for other, theirs in tunnelled.items() if theirs["api_url"] == own["api_url"])
        if others := sorted({*own["same_port"], *in_run} - {name}):
            results[name]["same_port"] = others
    lines = []
    for it in clusters:
        lines += [*_lines(it, results[it["name"]], check_mode), *addons.remarks(it, check_mode), *remarks(it)]
    return {"clusters": results, "lines": lines}


def _result(cluster: ClusterOutcome) -> ClusterResult:
    hosts, notes = cluster["hosts"], cluster["notes"]
    result: ClusterResult = {
        "ready": [host["name"] for host in hosts if not host["failure"] and not host["notes"].get("left")],
        "failed": {host["name"]: {"msg": it["msg"], "code": it["code"]} for host in hosts if (it := host["failure"])},
        "gpus": {host["name"]: it for host in hosts if (it := host["notes"].get("gpus"))},
        "fpgas": {host["name"]: it for host in hosts if (it := host["notes"].get("fpgas"))},
    }
    if "left" in notes:
        result["left"] = notes["left"]
        result["pending"] = [host["name"] for host in hosts if host["notes"].get("left") and not host["failure"]]
    if "addons" in notes:
        result["addons"] = notes["addons"]
    if "backup" in notes:
        result["backup"] = notes["backup"]
    if notes.get("has_pod_network") is False:
        result["awaits_cni"] = True
    if "access" in notes:
        files, secret = notes["kubeconfigs"], notes["kubeconfig_secret"]
        result |= {
            "version": notes["version"],
            "kubeconfig": None if secret else files[0]["path"],
            "kubeconfig_secret": secret,
            "context": cluster["name"] if secret else files[0]["context"],
            "merged": {file["path"]: file["context"] for file in files[0 if secret else 1 :]},
            "api_url": notes["access"]["api_url"],
            "tunnel": notes["access"]["tunnel"],
            "key_in_secret": notes["key_in_secret"],
        }
    if notes.get("registration"):
        result["registration"] = notes["registration"]
    elif "not_registered" in notes:
        result["not_registered"] = notes["not_registered"]
    return result


def _lines(outcome: ClusterOutcome, cluster: ClusterResult, check_mode: bool) -> list[str]:
    name = outcome["name"]
    blocked = {host["name"] for host in outcome["hosts"] if host["failure"] and host["failure"]["origin"] == "blocked"}
    word = "checked" if check_mode else "registered" if cluster.get("awaits_cni") else "ready"
    total = len(cluster["ready"]) + len(cluster["failed"]) + len(cluster.get("pending", ()))
    version = f" ({cluster['version']})" if cluster.get("version") else ""
    lines = [f"Cluster {name}{version}: {len(cluster['ready'])} of {total} nodes in this run {word}"]
    if pending := cluster.get("pending"):
        lines = lines if cluster["ready"] else [f"Cluster {name}: its changes wait for a later run"]
        lines.append(f"  Not touched: {some_of(pending)}")
    for host in cluster["ready"]:
        fpgas = cluster["fpgas"].get(host, {})
        devices = {**cluster["gpus"].get(host, {}), **fpgas.get("devices", {})}
        lines.append(f"  {host}: {word}" + "".join(f", {count} x {resource}" for resource, count in devices.items()))
        if fpgas.get("problem"):
            lines += ["    Its FPGAs are NOT ready:", *(f"      {line}" for line in fpgas["problem"].splitlines())]
    for host, reason in cluster["failed"].items():
        lines += [
            f"  {host}: {'LEFT AS IT IS' if host in blocked else 'FAILED'}",
            *(f"    {line}" for line in reason["msg"].splitlines()),
        ]
    if check_mode and not (cluster["failed"] or pending):
        lines.append("  Nothing that can be checked beforehand is in the way. Run it without --check.")
    if cluster.get("awaits_cni"):
        lines.append("  No node is Ready before your CNI runs. Install it, and run again to finish GPUs and FPGAs.")
    if backup := cluster.get("backup"):
        lines.append(f"  The backup from before this run: {backup}")
    return lines + _access_lines(cluster, check_mode) + _registration_lines(cluster, check_mode)


def _access_lines(cluster: ClusterResult, check_mode: bool) -> list[str]:
    lines = []
    if cluster.get("tunnel"):
        key = " (add -i with the key from the Secret)" if cluster["key_in_secret"] else ""
        lines += [f"  kubectl needs this tunnel to stay open{key}:", f"    {cluster['tunnel']}"]
    if others := cluster.get("same_port"):
        lines.append(f"  That port is also the one of {', '.join(others)}. Give one its own with onboard_tunnel_port.")
    if check_mode:
        # It has written no kubeconfig.
        return lines
    if path := cluster.get("kubeconfig"):
        command = ["kubectl", "--kubeconfig", path, "--context", cluster["context"], "get", "nodes"]
        lines += ["  To see the nodes:", f"    {shlex.join(command)}"]
    if secret := cluster.get("kubeconfig_secret"):
        lines.append(f"  Its kubeconfig is sealed in the store, as the secret {secret}. fleet_secret_files writes it.")
    for other, context in cluster.get("merged", {}).items():
        lines.append(f"  It is also in {other}, as the context {context}.")
    return lines


def _registration_lines(cluster: ClusterResult, check_mode: bool) -> list[str]:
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
