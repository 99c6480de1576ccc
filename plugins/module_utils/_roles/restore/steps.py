"""From a restore's plan to its steps."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from ..site.steps import Member, Step, batches, in_turn
from .model import Host, Plan


def steps_of(plan: Plan, hosts: Mapping[str, Host], servers: Collection[str], check_mode: bool) -> list[Step]:
    parts = plan["parts"]
    own_servers = [name for name in parts if name in servers]
    agents = [name for name in parts if name not in servers]
    steps = [Step("restore/images", [name for name in parts if parts[name]["architecture"] and hosts[name].has_bundle])]
    if not check_mode:
        if plan["state"] != "done" or agents:
            steps += [*_stopping(plan, own_servers), *_starting(plan, own_servers, agents)]
        # Also by a later run, which takes what a killed one left.
        steps.append(
            Step("restore/replaced", [*hosts] if plan["state"] == "done" else own_servers, if_noted="replaced")
        )
        details = {"only_due": True, "hosts": [*parts]}
        steps.append(Step("verify/cluster", [plan["founder"]], if_noted="to_verify", about=[*parts], details=details))
    return [step for step in steps if step.hosts]


def not_back(plan: Plan, reasons: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """The notes on hosts, from the reasons by Node."""
    nodes = {name: part["node_name"] for name, part in plan["parts"].items()}
    return {name: {"not_back": reasons[node]} for name, node in nodes.items() if node in reasons}


def _stopping(plan: Plan, servers: Sequence[str]) -> Iterator[Step]:
    """Nothing stops unless every server is ready to."""
    stopped = {name: part for name, part in plan["parts"].items() if part["stops"]}
    due = {
        "restore/release": [plan["founder"]] * any(part["architecture"] for part in stopped.values()),
        "restore/firewall": [name for name, part in stopped.items() if part["firewall"] or part["port_filter"]],
        "k3s/selinux": [name for name, part in stopped.items() if part["selinux"]],
        "restore/stage": [name for name, part in stopped.items() if part["new_version"] or part["snapshot_sha256"]],
        "restore/stop": [*stopped],
    }
    return (Step(tasks, hosts, needs=servers) for tasks, hosts in due.items())


def _starting(plan: Plan, servers: Sequence[str], agents: Sequence[str]) -> Iterator[Step]:
    founder = [plan["founder"]]
    joining = [name for name in servers if name not in founder]
    if plan["state"] != "done":
        yield Step("restore/start", founder, needs=servers)
        yield Step("restore/etcd", founder * bool(plan["parts"][plan["founder"]]["etcd_config"]))
    yield Step("restore/readmit", founder)
    yield from in_turn("restore/start", batches(Member(name, server=True, new=True) for name in joining), founder)
    # One server is enough for them, so they do not stay down because another cannot join.
    yield Step("restore/start", agents, needs=founder)
    yield Step("restore/wait", founder)
    yield Step("restore/explain", [*plan["parts"]], needs=founder, if_noted="not_back")
    yield Step("restore/finish", servers, needs=servers)
