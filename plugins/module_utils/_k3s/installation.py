"""Rules about the K3s that a device already has: it keeps its version, its role and its cluster."""

from __future__ import annotations

from .._base.findings import Finding
from .._input.variables import is_release
from .._node.facts.model import K3sFacts
from .._node.k3s import layout
from .config import Config

_START_AFRESH = "To start it afresh, and lose its pods' local data, run remove_nodes or reset for it."


def version_for(requested: str, k3s: K3sFacts, server: K3sFacts | None) -> tuple[str | None, list[Finding]]:
    """A release, or a channel to resolve. None for a node that is to join, which takes whatever its server runs."""
    running = k3s["version"] if k3s["joined"] else None
    if server is not None:
        if running and server["version"] and running != server["version"]:
            return running, [_stays(f"this node runs {running} and its server {server['version']}")]
        return running, []
    if running:
        is_minor = requested.startswith("v") and not is_release(requested)
        differs = (
            not running.startswith(f"{requested}.") if is_minor else is_release(requested) and requested != running
        )
        return running, [_stays(f"k3s_version is {requested}, but the cluster runs {running}")] * differs
    if k3s["joined"] and not is_release(requested):
        problem = f"{k3s['data_dir']} holds a cluster, but there is no working K3s binary to tell its version"
        return requested, [_conflict(problem, "Set k3s_version to the release that it ran.")]
    return requested, []


def conflicts(role: str, config: Config, k3s: K3sFacts, server: K3sFacts | None) -> list[Finding]:
    if k3s["other_units"]:
        return [_other_unit(path, runs, k3s["role"]) for path, runs in k3s["other_units"].items()]
    if k3s["foreign_files"] and k3s["role"] in (None, role):
        problem = f"{' and '.join(k3s['foreign_files'])} came from another installer, but no K3s has run with that"
        return [_conflict(problem, "Move a lone config.yaml into k3s_config. Remove a unit that never ran.")]
    if k3s["role"] not in (None, role):
        problem = f"this device is a K3s {k3s['role']}, but the inventory makes it a {role}"
        return [_conflict(problem, f"Correct the inventory. {_START_AFRESH}")]
    if server is not None and k3s["joined"] and k3s["ca_hash"] not in (None, server["ca_hash"]):
        problem = "this node belongs to another cluster than its server in the inventory"
        return [_conflict(problem, f"Correct the inventory. {_START_AFRESH}")]
    if k3s["joined"] and ("datastore-endpoint" in k3s["secret_config_keys"]) != ("datastore-endpoint" in config):
        problem = "adding or removing datastore-endpoint would start this server on an empty datastore"
        return [_conflict(problem, "Put k3s_config back as it was.")]
    if (
        role == "server"
        and server
        and server["datastore"]
        and ((server["datastore"] == "external") != ("datastore-endpoint" in config))
    ):
        return [_conflict("only some servers have a datastore-endpoint", "Give all servers the same, or none.")]
    return []


def _other_unit(path: str, runs: str, usual: str | None) -> Finding:
    """Other units and scripts may depend on its name, so it is the owner's to rename."""
    name, wanted = path.rpartition("/")[2], layout.unit_path(runs)
    stop = f"systemctl disable --now {name}"
    if usual and path != layout.unit_path(usual):
        problem = f"{path} runs a K3s {runs} beside {layout.unit_path(usual)}"
        return _conflict(problem, f"A device runs one K3s. If this one is not wanted, run `{stop}`.")
    rename = f"{stop} && mv {path} {wanted} && systemctl daemon-reload && systemctl enable --now {layout.UNITS[runs]}"
    remedy = f"Run `{rename}`. Rename its drop-in folder too, and any file that it finds by %N. Then run again."
    return _conflict(f"this K3s cannot be adopted: it runs as {path}, and the role knows only {wanted}", remedy)


def _conflict(problem: str, remedy: str) -> Finding:
    return Finding("k3s", problem, remedy, code="conflict")


def _stays(problem: str) -> Finding:
    return Finding("version", problem, "Onboarding never moves a version: the playbook upgrade does.", blocking=False)
