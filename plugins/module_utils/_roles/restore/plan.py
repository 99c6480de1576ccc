"""Who does what in a restore, from the backup, the hosts' facts and the servers' records of an earlier run."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ..._base.findings import Finding
from ..._input import variables
from ..._k3s import skew
from ..._k3s.config import data_dir
from ..._k3s.plan import ARCHITECTURES
from ..backup.model import Manifest
from ..site.steps import Step
from . import firewalls
from .config import for_hosts
from .model import Config, Host, Part, Plan, Record, State
from .steps import steps_of


class Request(TypedDict):
    """`servers` and `members` are the inventory's. `reached` has the fields of a Host for each that answered."""

    servers: Sequence[str]
    members: Sequence[str]
    reached: Sequence[Mapping[str, Any]]
    without: Any
    again: bool
    other_cluster: bool
    check_mode: bool
    now: str


@dataclass(frozen=True)
class Confirmed:
    findings: list[Finding]
    hosts: Sequence[str] = ()


@dataclass(frozen=True)
class Proposal:
    """With findings, there is no plan."""

    findings: list[Finding]
    plan: Plan | None = None
    steps: list[Step] = field(default_factory=list)


def confirmed_cluster(confirm: Any, clusters: Mapping[str, Mapping[str, Any]], playing: Collection[str]) -> Confirmed:
    typed = "" if confirm is None else str(confirm).strip().strip("'\"")
    hosts = {name: [host for host in cluster["hosts"] if host in playing] for name, cluster in clusters.items()}
    names = sorted(name for name in hosts if hosts[name])
    matches = [name for name in names if name == typed] or [name for name in names if name.lower() == typed.lower()]
    if len(matches) == 1:
        return Confirmed([], hosts[matches[0]])
    problem = f"restore_confirm is {typed!r}, which names no cluster of this run" if typed else "nothing was confirmed"
    remedy = f"A restore replaces all that a cluster holds. Set restore_confirm to {' or '.join(names)}."
    return Confirmed([Finding("confirm", problem, remedy, code="invalid_input")])


def propose(manifest: Manifest, request: Request) -> Proposal:
    servers, members = request["servers"], request["members"]
    hosts = {each["name"]: _host(each, manifest) for each in request["reached"]}
    present = [hosts[name] for name in servers if name in hosts]
    absent = [name for name in servers if name not in hosts]
    state, attempt, record = _progress(manifest, present, request["again"], request["now"])
    findings = _check_absent(absent, servers, variables.items(request["without"]), state)
    findings += _check_hosts(manifest, present, hosts.values(), request["other_cluster"])
    if findings:
        return Proposal(findings)
    founder = _founder(manifest, present, state, record)
    if founder is None:
        problem = f"this backup was restored at {attempt}, but {_lost(state, record)}"
        remedy = "Mend that, or set restore_again to true to start over and lose what has been written since."
        return Proposal([Finding("restore", problem, remedy, code="conflict")])

    # The servers may have been upgraded since the data was loaded.
    version = manifest["version"] if state == "new" else founder.k3s["version"] or manifest["version"]
    owed = [name for name in members if name not in servers and (state != "done" or name in record["pending"])]
    agents = [hosts[name] for name in owed if name in hosts and _is_our_agent(hosts[name])]
    blank = [hosts[name] for name in owed if name in hosts and not _is_our_agent(hosts[name])]
    joining = [] if state == "done" else [host for host in present if host is not founder]
    stopped = [*(host for host in (founder, *joining) if state != "done" and not _has_data_of(host, attempt)), *agents]

    configs, etcd_config, findings = for_hosts(manifest, founder, present, agents, version)
    if findings:
        return Proposal(findings)
    parts = {founder.name: _part(founder, founder in stopped, version, configs, etcd_config)}
    parts[founder.name]["snapshot_sha256"] = manifest["sha256"]["snapshot"]
    parts |= {host.name: _part(host, host in stopped, version, configs, None) for host in (*joining, *agents)}
    if findings := _check_builds(parts, hosts):
        return Proposal(findings)

    strangers = [founder] * (state != "done" and founder.node_name != manifest["node"])
    unclaimed = [host for host in (*stopped, *blank) if host is not founder] + strangers
    unseen = {name: manifest["hosts"].get(name, name.lower()) for name in members if name not in hosts}
    plan: Plan = {
        "state": state,
        "record": {"attempt": attempt, "backup": _identity(manifest), "founder": founder.name},
        "founder": founder.name,
        "version": version,
        "parts": parts,
        "forget_passwords": [host.node_name for host in unclaimed],
        "pending": [name for name in owed if hosts.get(name) not in blank],
        "left_out": absent,
        "to_onboard": [host.name for host in blank],
        "node_names": [*(host.node_name for host in hosts.values()), *unseen.values()],
        "guessed": [node for name, node in unseen.items() if name not in servers],
    }
    return Proposal([], plan, steps_of(plan, hosts, servers, request["check_mode"]))


def _identity(manifest: Manifest) -> str:
    return f"{manifest['time']} {manifest['sha256']['snapshot']}"


def _host(given: Mapping[str, Any], manifest: Manifest) -> Host:
    """An adopted node has kept a name that the inventory does not give."""
    name, node_name = given["name"], given["node_name"]
    if node_name == name.lower():
        node_name = manifest["hosts"].get(name, node_name)
    return Host(**{**given, "node_name": given["facts"]["k3s"]["config"].get("node-name", node_name)})


def _progress(manifest: Manifest, servers: Sequence[Host], again: bool, now: str) -> tuple[State, str, Record]:
    """The state, the attempt that this run belongs to, and the furthest record of it."""
    attempt = max((host.record["attempt"] for host in servers if host.record), default="")
    loaded = [host.record for host in servers if _has_data_of(host, attempt)]
    if not loaded:
        # Half of the old data may be aside already, and the rest belongs with it.
        begun = [host.record["stage"] for host in servers if host.record.get("attempt") == attempt]
        return "new", attempt if begun and {*begun} <= {"stopped", "emptied"} else _after(attempt, now), {}
    record = min(loaded, key=lambda each: (each["stage"] != "done", len(each.get("pending", []))))
    # A record outlives the data if someone has wiped that, or put another cluster there.
    ours = any(host.k3s["ca_hash"] == manifest["ca_hash"] for host in servers)
    if again or not ours or record["backup"] != _identity(manifest):
        return "new", _after(attempt, now), {}
    return "done" if record["stage"] == "done" else "unfinished", attempt, record


def _after(attempt: str, now: str) -> str:
    """Attempts must sort in order and never repeat, whatever the controller's clock says."""
    return now if now > attempt else f"{attempt}-2"


def _has_data_of(host: Host, attempt: str) -> bool:
    return host.record.get("attempt") == attempt and host.record["stage"] in ("loaded", "done")


def _founder(manifest: Manifest, servers: Sequence[Host], state: State, record: Record) -> Host | None:
    """The server that gets the snapshot or, once that is loaded, one to work through."""
    if state == "done":
        return next((host for host in servers if host.k3s["healthy"]), None)
    if state == "unfinished":
        named = (host for host in servers if host.name == record["founder"])
        return next((host for host in named if _has_data_of(host, record["attempt"])), None)
    # The backup has the node password of the server that it came from.
    return min(servers, key=lambda host: host.node_name != manifest["node"])


def _lost(state: State, record: Record) -> str:
    return "no server is healthy now" if state == "done" else f"{record['founder']}, which took it, is gone"


def _check_absent(absent: list[str], servers: Sequence[str], without: list[str], state: State) -> list[Finding]:
    if unknown := [name for name in without if name not in servers]:
        return [variables.invalid("restore_without", f"names {unknown[0]}", f"The servers are {', '.join(servers)}.")]
    if len(absent) == len(servers):
        problem = f"no server ({', '.join(servers)}) is both in this run and reachable"
        remedy = "Check --limit, and that one is on. A re-imaged device has a new SSH host key."
        return [Finding("server", problem, remedy, code="unreachable")]
    risky = [name for name in absent if name not in without]
    if not risky or state == "done":
        return []
    problem = f"{', '.join(risky)} cannot be reached or is outside --limit, and could come back with the old data"
    remedy = f"Bring it into the run. Or see that it stays off, and set restore_without to {','.join(absent)}."
    return [Finding("server", problem, remedy, code="unreachable")]


def _check_hosts(
    manifest: Manifest, servers: Sequence[Host], hosts: Collection[Host], other_cluster: bool
) -> list[Finding]:
    faults = []
    for host in servers:
        if host.k3s["foreign_files"]:
            faults.append(
                (host, "its K3s came from another installer", "Run onboard, which adopts it, or re-image it.")
            )
        elif host.k3s["role"] == "agent":
            faults.append((host, "it is an agent, but the inventory makes it a server", "Correct the inventory."))
        elif host.k3s["datastore"] == "external":
            faults.append((host, "it uses an external datastore", "Restore that with the database's own tools."))
    remedy = "Check the inventory and restore_from. To replace that cluster, set restore_other_cluster to true."
    for host in () if other_cluster else hosts:
        if host.k3s["ca_hash"] not in (None, manifest["ca_hash"]):
            faults.append((host, "its cluster has another certificate authority than the backup's", remedy))
    return [Finding(host.name, problem, remedy, code="conflict") for host, problem, remedy in faults]


def _is_our_agent(host: Host) -> bool:
    return host.k3s["role"] == "agent" and bool(host.k3s["config"]) and not host.k3s["foreign_files"]


def _check_builds(parts: Mapping[str, Part], hosts: Mapping[str, Host]) -> list[Finding]:
    return [
        Finding(name, f"K3s has no build for {hosts[name].facts['machine']}", "Use an amd64, arm64 or ARMv7 device.")
        for name, part in parts.items()
        if part["architecture"] not in (None, *ARCHITECTURES.values())
    ]


def _part(host: Host, stops: bool, version: str, configs: Mapping[str, Config], etcd_config: Config | None) -> Part:
    config, has, facts = configs[host.name], skew.parse(host.k3s["version"]), host.facts
    # An agent may stay behind its servers, but not ahead.
    fits = has and (has <= skew.release(version) if host.k3s["role"] == "agent" else str(has) == version)
    installs, machine = stops and not fits, facts["machine"]
    lacks_policy = facts["os"]["family"] == "rhel" and "k3s-selinux" not in facts["packages"]
    return {
        "node_name": host.node_name,
        "config": config,
        "data_dir": data_dir(config),
        "stops": stops,
        "new_version": version * installs,
        "architecture": ARCHITECTURES.get(machine, machine) if installs and host.previous != version else None,
        "snapshot_sha256": "",
        "etcd_config": etcd_config,
        "firewall": firewalls.openings(host, etcd_config or config, configs.values()) if stops else None,
        "port_filter": firewalls.port_filter(host, config, configs.values()) if stops else None,
        "selinux": stops and lacks_policy and bool(config.get("selinux")),
    }
