"""From a plan to the rollout's steps. Each has at most one long wait, so a site can be set aside before its second."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..._node.k3s.binaries import NEXT
from ..site.steps import Step, in_turn
from .plan import Plan


def revival(snapshots: Mapping[str, str | None]) -> list[Step]:
    """For the servers that a killed run left down, which are the keys of `snapshots`."""
    if not (servers := list(snapshots)):
        return []
    return [
        Step("upgrade/revive", servers, details={"snapshots": dict(snapshots)}),
        Step("upgrade/await_revival", servers, if_noted="revived_on_old_binary"),
        Step("upgrade/read_servers", leader=True, needs=servers),
    ]


def upgrade(plan: Plan, hosts: Sequence[str], leader: str, check_mode: bool) -> list[Step]:
    """`hosts` are all of the cluster's in this run, due or not."""
    verify = Step(
        "verify/cluster", [leader], if_noted="to_verify", about=[*plan.nodes] or hosts, details={"only_due": True}
    )
    if not plan.nodes:
        return [] if check_mode else [Step("upgrade/finish", [leader]), verify]
    steps = [*_preparation(plan, hosts, check_mode), *(() if check_mode else (*_turns(plan, leader), verify))]
    return [step for step in steps if step.leader or step.hosts]


def _preparation(plan: Plan, hosts: Sequence[str], check_mode: bool) -> Iterator[Step]:
    if check_mode:
        yield Step("upgrade/preview", list(plan.nodes))
    else:
        lacking = [host for host, node in plan.nodes.items() if node.needs_binary]
        yield Step("upgrade/binary", lacking, details={"dest": NEXT})
    yield Step("upgrade/images", [host for host, node in plan.nodes.items() if node.needs_images])
    if plan.takes_snapshot:
        yield Step("upgrade/snapshot", leader=True, needs=hosts)
    # After the snapshot, so that a cluster that is restored from it knows of no upgrade.
    yield Step("upgrade/begin", leader=True, needs=hosts)


def _turns(plan: Plan, leader: str) -> Iterator[Step]:
    # A node's later steps need only the batch before its own, so the rest of a batch finishes if one node fails.
    for drain in in_turn("upgrade/drain", plan.batches):
        yield from (drain, replace(drain, tasks="upgrade/restart"), replace(drain, tasks="upgrade/release"))
    yield Step("upgrade/await_rollback", list(plan.nodes), always=True, if_noted="rolled_back")
    yield Step("upgrade/put_back", list(plan.nodes), always=True, if_noted="to_put_back")
    yield Step("upgrade/finish", [leader], always=True, if_noted="begun")
