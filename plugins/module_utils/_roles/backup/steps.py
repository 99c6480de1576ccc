"""A cluster's steps in the role backup."""

from __future__ import annotations

from ..._k3s.servers import States
from ..site.state import ClusterOutcome, HostOutcome
from ..site.steps import Member, Step, batches, in_turn


def plan(cluster: ClusterOutcome, states: States, snapshot: bool) -> list[Step]:
    healthy = {server for server, state in states.items() if state and state["healthy"]}
    # Once no server is healthy, none can be until most have new certificates.
    due = [
        Member(host["name"], host["role"] == "server", up=host["name"] in healthy, awaits_quorum=not healthy)
        for host in cluster["hosts"]
        if _renews(host)
    ]
    return [Step("backup/cluster", leader=True, always=True)] * snapshot + in_turn("backup/renew", batches(due))


def _renews(host: HostOutcome) -> bool:
    notes = host["notes"]
    return not host["failure"] and notes["may_renew"] and any(not each["authority"] for each in notes["expiring"])
