"""Which nodes a removal means, whether they may go, and in which order."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from .._base.errors import Refused
from .._base.findings import Finding
from .._base.names import is_subdomain, shown, suggestion
from .._input.variables import invalid, items

MAX_NAMES = 1000


@dataclass(frozen=True)
class Host:
    """A host of the inventory. `gateway` is the host through which it is reached."""

    name: str
    cluster: str
    node: str
    is_server: bool
    gateway: str | None = None


@dataclass(frozen=True)
class Request:
    """`targets` has each Node's host, or None. `involved` are the hosts to visit, and `ways` as `gateways_in_use`."""

    findings: list[Finding] = field(default_factory=list)
    cluster: str | None = None
    targets: dict[str, str | None] = field(default_factory=dict)
    hosts: list[str] = field(default_factory=list)
    involved: list[str] = field(default_factory=list)
    ways: dict[str, list[str]] = field(default_factory=dict)
    node_of_server: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Wave:
    """Nodes that go together. `member_first`: etcd cannot spare this server's vote until it is no member."""

    nodes: list[str]
    member_first: bool = False


def hosts_of(rows: Sequence[Sequence[Any]], servers: Collection[str]) -> list[Host]:
    """Each row has a host's name, k3s_cluster, k3s_node_name and gateway."""
    return [
        Host(name, str(cluster or "k3s"), str(node or name).lower(), name in servers, gateway)
        for name, cluster, node, gateway in rows
    ]


def gateways_in_use(hosts: Sequence[Host], leaving: Collection[str]) -> dict[str, list[str]]:
    """Of the hosts that leave, those that are the way to hosts that stay, each with these."""
    ways: dict[str, list[str]] = {}
    for host in hosts:
        if host.gateway and host.gateway in leaving and host.name not in leaving:
            ways.setdefault(host.gateway, []).append(host.name)
    return ways


def request(names: Any, cluster: Any, rows: Sequence[Sequence[Any]], servers: list[str], play: list[str]) -> Request:
    hosts, typed = hosts_of(rows, set(servers)), names_in(names)
    if not 0 < len(typed) <= MAX_NAMES:
        problem = f"has more than {MAX_NAMES:,} names" if typed else "is not set"
        return _refusal(problem, "Name the hosts or Nodes to remove, as in -e remove_nodes_names=edge-3,edge-4.")
    chosen = _cluster(typed, str(cluster or "").strip(), hosts, set(play))
    if isinstance(chosen, Finding):
        return Request([chosen])
    own = [host for host in hosts if host.cluster == chosen]
    by_name = {**{host.node: host for host in own}, **{host.name.lower(): host for host in own}}
    elsewhere = {host.name.lower(): host.cluster for host in hosts}
    for name in (name for name in typed if name not in by_name):
        if name in elsewhere:
            return _refusal(f"holds {name}, of the cluster {elsewhere[name]}", "Remove from one cluster at a time.")
        if not is_subdomain(name):
            return _refusal(f"holds {shown(name)}, which is no host and cannot name a Node", suggestion(name, by_name))
    targets = {by_name[name].node if name in by_name else name: by_name.get(name) for name in typed}
    leaving = [host.name for host in targets.values() if host]
    if outside := [name for name in leaving if name not in play]:
        return _refusal(f"holds {outside[0]}, which --limit leaves out", "Run without --limit.")
    if not any(host.is_server and host.name not in leaving for host in own):
        remedy = f"To end the whole cluster, run the playbook reset with -e reset_confirm={chosen}."
        return Request([Finding("servers", f"{chosen} would lose its last server", remedy)])
    # Any host's config may lead to a server that goes, and a name outside the inventory may be a server's.
    everyone = any(not host or host.is_server for host in targets.values())
    involved = [host.name for host in own if host.name in play and (everyone or host.is_server or host.name in leaving)]
    named = {node: host.name if host else None for node, host in targets.items()}
    node_of_server = {host.name: host.node for host in own if host.is_server}
    return Request([], chosen, named, leaving, involved, gateways_in_use(hosts, leaving), node_of_server)


def with_real_names(
    earlier: Mapping[str, Any], real: Mapping[str, str], rows: Sequence[Sequence[Any]], **arguments: Any
) -> dict[str, Any]:
    """The request again, once the devices have said what their Nodes are called: an adopted one kept its own name."""
    renamed = [(name, cluster, real.get(name) or node, gateway) for name, cluster, node, gateway in rows]
    found = asdict(request(cluster=earlier["cluster"], rows=renamed, **arguments))
    return (
        {**earlier, "findings": found["findings"]} if found["findings"] else found | {"involved": earlier["involved"]}
    )


def check_hosts(
    server: str, states: Mapping[str, Any], leaving: Mapping[str, Any], failures: Mapping[str, Any], force: bool
) -> list[Finding]:
    """`states` has each server's K3s, and `leaving` that of each host to remove, or None if it gave no facts."""
    if server in leaving or not (states[server] or {}).get("healthy"):
        remedy = "Mend one, or bring the cluster back with the playbook restore. reset ends it."
        return [Finding("servers", "none of those that are to stay is healthy", remedy, code="unreachable")]
    findings = []
    for host, k3s in leaving.items():
        if not k3s:
            if (failure := failures[host])["code"] != "unreachable":
                findings.append(Finding(host, failure["msg"], "", code=failure["code"]))
        elif units := [path for path in k3s["foreign_files"] if path.endswith(".service")]:
            remedy = "Adopt the cluster with onboard first."
            findings.append(Finding(host, f"{units[0]} came from another installer", remedy, code="conflict"))
        elif k3s["ca_hash"] not in (None, states[server]["ca_hash"]) and not force:
            remedy = "Correct the inventory, or set remove_nodes_force to uninstall it all the same."
            findings.append(Finding(host, f"it belongs to another cluster than {server}", remedy, code="conflict"))
    return findings


def waves(nodes: Sequence[str], members: Collection[str], healthy: Collection[str]) -> list[Wave]:
    """Nodes with no etcd member go together. Then members, singly and the dead first: each lowers the quorum."""
    others = [node for node in nodes if node not in members]
    result, left = [Wave(others)] * bool(others), set(members)
    for node in sorted(left.intersection(nodes), key=lambda node: (node in healthy, node)):
        before = _quorum(len(left))
        left.remove(node)
        votes = len(left.intersection(healthy))
        if votes < _quorum(len(left)):
            down = ", ".join(sorted(left.difference(healthy)))
            remedy = f"Mend {down} first, or remove that too." if down else "To end the cluster, run reset."
            raise Refused(
                f"Without {node}, etcd would have {votes} healthy of {len(left)} members, and lose its quorum of "
                f"{_quorum(len(left))}. {remedy}",
                quorum=True,
            )
        result.append(Wave([node], member_first=votes < before))
    return result


def _quorum(members: int) -> int:
    return members // 2 + 1


def names_in(value: Any) -> list[str]:
    parts = (part.strip("\ufeff'\"").lower() for item in items(value) for part in item.split(";"))
    return list(dict.fromkeys(filter(None, parts)))


def _cluster(typed: Sequence[str], given: str, hosts: Sequence[Host], play: Collection[str]) -> str | Finding:
    in_play = sorted({host.cluster for host in hosts if host.name in play})
    if given:
        named = [name for name in in_play if name == given] or [
            name for name in in_play if name.lower() == given.lower()
        ]
        return named[0] if named else invalid("remove_nodes_cluster", f"is {shown(given)}", suggestion(given, in_play))
    wanted = set(typed)
    possible = sorted({host.cluster for host in hosts if wanted & {host.name.lower(), host.node}}) or in_play
    if len(possible) > 1:
        problem = f"may mean nodes of {' or '.join(possible[:10])}"
        return invalid("remove_nodes_names", problem, "Remove from one at a time, and name it in remove_nodes_cluster.")
    return possible[0]


def _refusal(problem: str, remedy: str) -> Request:
    return Request([invalid("remove_nodes_names", problem, remedy)])
