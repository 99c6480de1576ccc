"""Who does what in a restore, from the backup, the hosts' facts and the servers' records of an earlier run."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._base.findings import Finding
from ..._input import variables
from ..._k3s import skew
from ..._k3s.config import data_dir
from . import config as restore_config
from .config import Host

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "armhf", "armv8l": "armhf"}


@dataclass(frozen=True)
class Task:
    """One host's part. One that `installs` the release has an `architecture` unless an upgrade left it that binary.

    `grown_config` is for a server that starts on the backup's SQLite file and must then move it to etcd.
    """

    node_name: str
    config: Mapping[str, Any]
    data_dir: str
    installs: bool
    architecture: str | None
    grown_config: Mapping[str, Any] | None
    firewall: Mapping[str, Any] | None


@dataclass(frozen=True)
class Plan:
    """`state` is new, unfinished (the data is loaded and may have taken writes) or done. `attempt` is when it began."""

    findings: list[Finding]
    state: str = "new"
    attempt: str = ""
    founder: str = ""
    version: str = ""
    tasks: dict[str, Task] = field(default_factory=dict)
    phases: list[dict[str, Any]] = field(default_factory=list)
    forget_passwords: list[str] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    to_onboard: list[str] = field(default_factory=list)


def confirmed_cluster(confirm: Any, clusters: Collection[str]) -> dict[str, Any]:
    typed = "" if confirm is None else str(confirm).strip().strip("'\"")
    matches = [name for name in clusters if name == typed] or [n for n in clusters if n.lower() == typed.lower()]
    if len(matches) == 1:
        return {"cluster": matches[0], "findings": []}
    problem = f"restore_confirm is {typed!r}, which names no cluster of this run" if typed else "nothing was confirmed"
    remedy = f"A restore replaces all that a cluster holds. Set restore_confirm to {' or '.join(sorted(clusters))}."
    return {"cluster": None, "findings": [vars(Finding("confirm", problem, remedy, code="invalid_input"))]}


def plan_restore(
    manifest: Mapping[str, Any],
    servers: Sequence[str],
    members: Sequence[str],
    reached: Sequence[Mapping[str, Any]],
    without: Any,
    again: bool,
    other_cluster: bool,
    now: str,
) -> Plan:
    """`servers` and `members` are the inventory's, and `reached` the hosts among them that answered."""
    hosts = {each["name"]: _host(each, manifest) for each in reached}
    present = [hosts[name] for name in servers if name in hosts]
    absent = [name for name in servers if name not in hosts]
    state, attempt, record = _progress(manifest, present, again, now)
    findings = _check_absent(absent, servers, variables.items(without), state)
    findings += _check_hosts(manifest, present, hosts.values(), other_cluster)
    if findings:
        return Plan(findings)
    founder = _founder(manifest, present, state, record)
    if founder is None:
        problem = f"this backup was restored at {attempt}, but {_lost(state, record)}"
        remedy = "Mend that, or set restore_again to true to start over and lose what has been written since."
        return Plan([Finding("restore", problem, remedy, code="conflict")])

    # The servers may have been upgraded since the data was loaded.
    version = manifest["version"] if state == "new" else founder.k3s["version"] or manifest["version"]
    owed = [name for name in members if name not in servers and (state != "done" or name in record["pending"])]
    agents = [hosts[name] for name in owed if name in hosts and _is_our_agent(hosts[name])]
    blank = [hosts[name] for name in owed if name in hosts and not _is_our_agent(hosts[name])]
    started = [] if state == "done" else sorted(present, key=lambda host: host is not founder)
    stopped = [*(host for host in started if not _has_data_of(host, attempt)), *agents]

    configs, grown, findings = restore_config.for_hosts(manifest, founder, present, agents, version)
    if findings:
        return Plan(findings)
    tasks = {
        host.name: _task(host, host in stopped, version, configs, grown if host is founder else None)
        for host in (founder, *started[1:], *agents)
    }
    findings = [
        Finding(name, f"K3s has no build for {hosts[name].facts['machine']}", "Use an amd64, arm64 or ARMv7 device.")
        for name, task in tasks.items()
        if task.architecture not in (None, *_ARCHITECTURES.values())
    ]
    strangers = [founder] * (state != "done" and founder.node_name != manifest["node"])
    unclaimed = [host for host in (*stopped, *blank) if host is not founder] + strangers
    return Plan(
        findings,
        state,
        attempt,
        founder.name,
        version,
        tasks,
        _phases(founder.name, _names(started), _names(agents), _names(stopped), tasks),
        forget_passwords=[host.node_name for host in unclaimed],
        pending=[name for name in owed if name not in _names(blank)],
        left_out=absent,
        to_onboard=_names(blank),
    )


def identity(manifest: Mapping[str, Any]) -> str:
    return f"{manifest['time']} {manifest['sha256']['snapshot']}"


def _host(given: Mapping[str, Any], manifest: Mapping[str, Any]) -> Host:
    """An adopted node has kept a name that the inventory does not give."""
    name, node_name = given["name"], given["node_name"]
    if node_name == name.lower():
        node_name = manifest["hosts"].get(name, node_name)
    return Host(**{**given, "node_name": given["facts"]["k3s"]["config"].get("node-name", node_name)})


def _progress(
    manifest: Mapping[str, Any], servers: Sequence[Host], again: bool, now: str
) -> tuple[str, str, Mapping[str, Any]]:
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
    if again or not ours or record["backup"] != identity(manifest):
        return "new", _after(attempt, now), {}
    return "done" if record["stage"] == "done" else "unfinished", attempt, record


def _after(attempt: str, now: str) -> str:
    """Attempts must sort in order and never repeat, whatever the controller's clock says."""
    return now if now > attempt else f"{attempt}-2"


def _has_data_of(host: Host, attempt: str) -> bool:
    return host.record.get("attempt") == attempt and host.record["stage"] in ("loaded", "done")


def _founder(
    manifest: Mapping[str, Any], servers: Sequence[Host], state: str, record: Mapping[str, Any]
) -> Host | None:
    """The server that gets the snapshot or, once that is loaded, one to work through."""
    if state == "done":
        return next((host for host in servers if host.k3s["healthy"]), None)
    if state == "unfinished":
        named = (host for host in servers if host.name == record["founder"])
        return next((host for host in named if _has_data_of(host, record["attempt"])), None)
    # The backup has the node password of the server that it came from.
    return min(servers, key=lambda host: host.node_name != manifest["node"])


def _lost(state: str, record: Mapping[str, Any]) -> str:
    return "no server is healthy now" if state == "done" else f"{record['founder']}, which took it, is gone"


def _phases(
    founder: str, servers: list[str], agents: list[str], stopped: list[str], tasks: Mapping[str, Task]
) -> list[dict[str, Any]]:
    """Each names a task file of the role, its hosts, and those that must not have failed.

    `servers` are those to start. All that can fail from afar comes before anything stops.
    """
    if not servers and not agents:
        return []
    everyone = [*servers, *agents]
    vital = servers or [founder]
    phases = [
        ("release", [founder] * any(task.architecture for task in tasks.values()), vital),
        ("stage", [name for name in stopped if tasks[name].installs or tasks[name].firewall or name == founder], vital),
        ("stop", stopped, vital),
        ("start", servers[:1], vital),
        ("readmit", [founder], vital),
        *(("start", [name], vital) for name in servers[1:]),
        # One server is enough for them, so they do not stay down because another cannot join.
        ("start", agents, [founder]),
        ("wait", [founder], [founder]),
        ("verdict", everyone, [founder]),
        ("finish", vital, vital),
    ]
    return [{"name": name, "hosts": hosts, "needs": needs} for name, hosts, needs in phases if hosts]


def _check_absent(absent: list[str], servers: Sequence[str], without: list[str], state: str) -> list[Finding]:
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
    manifest: Mapping[str, Any], servers: Sequence[Host], hosts: Collection[Host], other_cluster: bool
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


def _task(
    host: Host,
    is_stopped: bool,
    version: str,
    configs: Mapping[str, Mapping[str, Any]],
    grown: Mapping[str, Any] | None,
) -> Task:
    config, has = configs.get(host.name, {}), skew.parse(host.k3s["version"])
    # An agent may stay behind its servers, but not ahead.
    fits = has and (has <= skew.release(version) if host.k3s["role"] == "agent" else str(has) == version)
    installs, machine = is_stopped and not fits, host.facts["machine"]
    architecture = _ARCHITECTURES.get(machine, machine) if installs and host.previous != version else None
    firewall = restore_config.firewall_openings(host, grown or config, configs.values())
    return Task(host.node_name, config, data_dir(config), installs, architecture, grown, firewall)


def _names(hosts: Sequence[Host]) -> list[str]:
    return [host.name for host in hosts]
