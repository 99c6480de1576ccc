"""What `verify` tells of each host, alone and at the end of other playbooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

from ..._base.findings import Finding
from ..._base.names import some_of
from ..site.state import ClusterOutcome
from .devices import Device, completed
from .model import Check, is_failure

_NOTE = "verified"


class Result(TypedDict):
    """One of verify_results. `passed` is None if nothing failed, but something could not be tried."""

    cluster: str
    node: str
    passed: bool | None
    checks: Sequence[Check]


def candidates(nodes: Mapping[str, str], hosts: Sequence[str] | None) -> dict[str, str]:
    return {host: nodes[host] for host in (nodes if hosts is None else hosts) if host in nodes}


def outcomes(
    cluster: str, nodes: Mapping[str, str], checks: Mapping[str, Sequence[Check]], devices: Mapping[str, Device]
) -> dict[str, Any]:
    """The notes and findings for the hosts in `nodes`, whose values are their Nodes' names. `devices` are by host."""
    by_host = {host: completed(checks[node], devices.get(host)) for host, node in nodes.items() if node in checks}
    return {
        "notes": {
            host: {_NOTE: Result(cluster=cluster, node=nodes[host], passed=_passed(own), checks=own)}
            for host, own in by_host.items()
        },
        "findings": {host: _findings(own) for host, own in by_host.items()},
    }


def results_of(clusters: Sequence[ClusterOutcome]) -> dict[str, Result]:
    return {host["name"]: it for cluster in clusters for host in cluster["hosts"] if (it := host["notes"].get(_NOTE))}


def remarks(cluster: ClusterOutcome) -> list[str]:
    """For a playbook's summary, which tells of the failures itself."""
    found = results_of([cluster])
    good = [host for host, result in found.items() if result["passed"]]
    lines = [f"  Verified by running pods: {some_of(good)}"] if good else []
    partly = [host for host, it in found.items() if it["passed"] is None and any(c["passed"] for c in it["checks"])]
    lines += [f"  Passed all that could be tried: {some_of(partly)}"] if partly else []
    sharing: dict[str, list[str]] = {}
    for host, result in found.items():
        for line in _remarks(result["checks"]):
            sharing.setdefault(line, []).append(host)
    return lines + [f"  {some_of(hosts)}: {line}" for line, hosts in sharing.items()]


def summarise(clusters: Sequence[ClusterOutcome]) -> list[str]:
    lines = []
    for cluster in clusters:
        hosts, good = cluster["hosts"], sum(bool(result["passed"]) for result in results_of([cluster]).values())
        lines += [f"Cluster {cluster['name']}: {good} of {len(hosts)} nodes in this run verified", *remarks(cluster)]
        for host in hosts:
            if failure := host["failure"]:
                lines += [f"  {host['name']}: FAILED", *(f"    {line}" for line in failure["msg"].splitlines())]
    return lines


def _passed(checks: Sequence[Check]) -> bool | None:
    if any(map(is_failure, checks)):
        return False
    return None if any(check["passed"] is None for check in checks) else True


def _findings(checks: Sequence[Check]) -> list[Finding]:
    """Checks that failed in the same words are told once."""
    names: dict[tuple[str, str], list[str]] = {}
    for check in filter(is_failure, checks):
        names.setdefault((check["problem"] or "", check["remedy"] or ""), []).append(check["name"])
    return [Finding(f"verify, {', '.join(each)}", *said) for said, each in names.items()]


def _remarks(checks: Sequence[Check]) -> Iterator[str]:
    untried: dict[str, list[str]] = {}
    for check in checks:
        said = f"{check['problem']}. {check['remedy'] or ''}".strip()
        if check["warning"]:
            yield f"WARNING, {check['name']}: {said}"
        elif check["passed"] is None and check["cause"] != "depends":
            untried.setdefault(said, []).append(check["name"])
    yield from (f"NOT TRIED, {', '.join(names)}: {said}" for said, names in untried.items())


RULES: dict[str, Callable[..., Any]] = {
    "verify_candidates": candidates,
    "verify_outcomes": outcomes,
    "verify_results": results_of,
    "verify_summary": summarise,
}
