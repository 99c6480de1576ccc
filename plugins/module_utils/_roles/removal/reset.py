"""Whether a reset may go ahead, and what it says at its end."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._base.findings import Finding
from ..._base.names import shown
from ..._input.variables import invalid, read_mapping
from ..._k3s.config import read_user_config, server_config
from ..._k3s.removal import gateways_in_use, hosts_of, names_in

_SHOWN = 10


@dataclass(frozen=True)
class Outcome:
    """Of one host. `unseen` is why it gave no facts, `result` that of k3s_uninstall, `server_url` from its config."""

    host: str
    unseen: Mapping[str, Any] = field(default_factory=dict)
    failure: Mapping[str, Any] = field(default_factory=dict)
    result: Mapping[str, Any] = field(default_factory=dict)
    server_url: str | None = None

    @property
    def state(self) -> str:
        if self.unseen.get("code") == "unreachable":
            return "unreachable"
        if self.unseen or self.failure:
            return "failed"
        return "cleaned" if self.result.get("removed") else "clean"

    @property
    def kept(self) -> list[str]:
        return list(self.result.get("kept", ()))

    def details(self) -> Iterator[str]:
        if why := self.unseen or self.failure:
            yield from f"{'FAILED: ' * (self.state == 'failed')}{why['msg']}".splitlines()
        yield from (f"Kept: {what}" for what in self.kept[: 2 * _SHOWN])


def listed(names: Collection[str]) -> str:
    return ", ".join(list(names)[:_SHOWN]) + (f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else "")


def request(confirm: Any, rows: Sequence[Sequence[Any]], servers: list[str], play: list[str]) -> dict[str, Any]:
    hosts, leaving, confirmed = hosts_of(rows, servers), set(play), names_in(confirm)
    clusters = sorted({host.cluster for host in hosts if host.name in leaving})
    findings = []
    if missing := [name for name in clusters if name.lower() not in confirmed]:
        remedy = (
            f"This destroys {listed(clusters)}, with every pod and local volume. "
            f"To go ahead, pass -e reset_confirm={','.join(clusters)}. --limit can leave a cluster out."
        )
        findings.append(invalid("reset_confirm", f"does not name {listed(missing)}", remedy))
    elif extra := [name for name in confirmed if name not in map(str.lower, clusters)]:
        problem = f"names {shown(extra[0])}, which has no host in this run"
        findings.append(invalid("reset_confirm", problem, "Check the inventory and --limit."))
    return {"findings": [vars(each) for each in findings], "ways": gateways_in_use(hosts, leaving)}


def check_cluster(cluster: str, hosts: list[str], play: list[str], states: Mapping[str, Any]) -> list[Finding]:
    """A part of a cluster can be reset only once the cluster has ended. `states` has each server's K3s, or None."""
    left_out = [host for host in hosts if host not in play]
    holding = [name for name, k3s in states.items() if (k3s["role"] == "server" if k3s else name not in play)]
    if not (left_out and holding):
        return []
    problem = f"--limit leaves out {listed(left_out)}, and {cluster} may still run on {listed(holding)}"
    return [Finding("limit", problem, "To take nodes out of a cluster, run remove_nodes. To end it, reset all of it.")]


def pod_ranges(states: Mapping[str, Any], config: Any) -> list[str]:
    """Only a server's config has them. With no server left, k3s_config says what they were."""
    running = next((k3s["config"] for k3s in states.values() if k3s and "cluster-cidr" in k3s["config"]), None)
    given = read_user_config(read_mapping("k3s_config", config)[0] or {}, "server", ())[0]
    settings = server_config(running or given, "", "")
    return [*settings["cluster-cidr"], *settings["service-cidr"]]


def summarise(
    clusters: list[str],
    hosts: Sequence[Sequence[Any]],
    records: Sequence[Mapping[str, Any]],
    ways: Mapping[str, list[str]],
    check_mode: bool,
) -> dict[str, Any]:
    """`clusters` and `records` have an entry for each row of `hosts`: its cluster, and what cluster_forget did."""
    lines, results = [], {}
    for cluster in dict.fromkeys(clusters):
        own = [index for index, name in enumerate(clusters) if name == cluster]
        outcomes = [Outcome(*hosts[index]) for index in own]
        removed, kept = ([each for index in own for each in records[index].get(key, ())] for key in ("removed", "kept"))
        states = ("cleaned", "clean", "unreachable", "failed")
        by_state = {state: [each.host for each in outcomes if each.state == state] for state in states}
        results[cluster] = {**by_state, "removed": removed, "kept": kept}
        done = "would be reset" if check_mode else "reset"
        lines.append(f"Cluster {cluster}: {len(by_state['cleaned'])} of {len(outcomes)} hosts {done}")
        if shared := next((each.failure for each in outcomes if each.failure.get("of_cluster")), None):
            lines += ["  REFUSED; no device was changed", *(f"    {line}" for line in shared["msg"].splitlines())]
            continue
        verdicts = {"cleaned": done, "clean": "nothing to remove", "unreachable": "NOT REACHED", "failed": "NOT RESET"}
        for each in outcomes:
            lines += [f"  {each.host}: {verdicts[each.state]}", *(f"    {line}" for line in each.details())]
            if each.host in ways:
                lines.append(f"    Kept: its routes and tunnel, since it is the way to {listed(ways[each.host])}")
        if by_state["unreachable"]:
            lines.append(
                f"  All is still on {listed(by_state['unreachable'])}. Run again when that is up, or re-image it."
            )
        lines += [f"  {'Would remove' if check_mode else 'Removed'} {what}" for what in removed]
        lines += [f"  Kept {what}" for what in kept]
    return {"lines": lines, "clusters": results}
