"""The order in which nodes leave, as the steps of a rollout."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import partial

from ..._k3s.removal import member_first
from ..site.steps import Member, Step, batches
from .devices import cleaning
from .request import Request


@dataclass(frozen=True)
class Plan:
    """What the cluster and the store say to a request."""

    waves: list[list[str]] = field(default_factory=list)
    # The targets that are Nodes, those of them that are etcd's members, and the addresses of those that are servers.
    found: list[str] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
    server_addresses: list[str] = field(default_factory=list)
    members_left: int = 0
    # Those that leave the serving pool.
    released: list[str] = field(default_factory=list)
    # By Node, the claims that are bound to it.
    volumes: dict[str, list[str]] = field(default_factory=dict)
    # The store reaches the cluster through a server that goes.
    repoint: bool = False
    notes: list[str] = field(default_factory=list)


def waves(nodes: Sequence[str], servers: Set[str], members: Set[str], healthy: Set[str]) -> list[list[str]]:
    """Agents together, then servers singly and the dead first. Refuses if etcd would lose its quorum at any point."""
    leaving = (Member(node, node in servers or node in members, node in healthy) for node in sorted(nodes))
    ordered, left = batches(leaving, agents_first=True), set(members)
    for node in (node for wave in ordered for node in wave):
        member_first(node, left, healthy)
        left.discard(node)
    return ordered


def steps(request: Request, plan: Plan, check_mode: bool) -> list[Step]:
    """Devices are cleaned last: until then, each can still show which cluster it belongs to."""
    clean = cleaning("remove_nodes/uninstall", request.reached, request.gateways)
    if check_mode:
        return clean
    return [
        *[Step("remove_nodes/repoint", leader=True)] * plan.repoint,
        *(step for wave in plan.waves for step in _wave(wave, request, plan) if step.leader or step.hosts),
        Step("remove_nodes/discover", leader=True),
        *clean,
    ]


def _wave(nodes: list[str], request: Request, plan: Plan) -> Iterator[Step]:
    """A leader's failure is every host's, and a deletion needs its hosts. So nothing goes past a failure."""
    hosts = [host for node in nodes if (host := request.targets[node]) and host in request.reached]
    on_cluster = partial(Step, leader=True, about=nodes, details={"nodes": nodes})
    yield on_cluster("remove_nodes/drain")
    if nodes[0] in plan.members:
        # Of two members, say, neither may stop while it still counts. The drain judges that last.
        yield Step("remove_nodes/retire", hosts, if_noted="member_first")
        yield on_cluster("remove_nodes/delete", needs=hosts, if_noted="member_first")
    yield Step("remove_nodes/stop", hosts)
    yield on_cluster("remove_nodes/delete", needs=hosts)
